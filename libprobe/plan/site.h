/* Making the site for a place, with the values that optrace itself needs there. */
#ifndef PR_SITE_H
#define PR_SITE_H

#include "libprobe/plan/plan.h"

#define PR_PRIVILEGE "root, or CAP_SYS_ADMIN"

enum pr_site_kind pr_site_kind_of(const struct pr_place *place);
/* Adds a site to the plan, which owns it. */
OP_MUST_CHECK struct op_error *pr_plan_add_site(struct pr_plan *plan, const struct pr_place *place,
						struct pr_site **ret);

#endif
