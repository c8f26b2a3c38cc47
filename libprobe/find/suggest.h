/* What to say when a name matches nothing. Each error's code is ESRCH. */
#ifndef PR_SUGGEST_H
#define PR_SUGGEST_H

#include "libprobe/find/image.h"

OP_ALLOCATES struct op_error *pr_no_such_function(struct pr_image *image, const char *pattern);
/* `known` are the SYSTEM:NAME, or PROVIDER:NAME, of all that there are. */
OP_ALLOCATES struct op_error *pr_no_such_event(const char *what, const char *group,
					       const char *name, const struct op_string_vec *known);

#endif
