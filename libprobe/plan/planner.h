/* Fills a plan: which images each probe is meant for, and its places in them. */
#ifndef PR_PLANNER_H
#define PR_PLANNER_H

#include "libprobe/plan/plan.h"

/* Plans every image that is known now. Whatever is wrong with a probe there is an error. */
OP_MUST_CHECK struct op_error *pr_plan_init(struct pr_plan *plan);

/* Whether a probe is meant for a file of this name, should it be loaded. */
bool pr_plan_wants_file(const struct pr_plan *plan, const char *path);
/* Plans an image that has been loaded since, once. What is wrong there is only a warning. */
void pr_plan_add_image(struct pr_plan *plan, struct pr_image *image);
/* Warns of each probe that never had a place in anything that the target loaded. */
void pr_plan_report_unmatched(const struct pr_plan *plan);

#endif
