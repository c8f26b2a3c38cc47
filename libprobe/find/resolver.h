/* From a probe's text to the places in one image where it fires. */
#ifndef PR_RESOLVER_H
#define PR_RESOLVER_H

#include "libprobe/find/place.h"

/* Starts zeroed, but for `events_fd`, which is -1, and those before it. */
struct pr_resolver {
	size_t max_places; /* for one probe in one image */
	struct op_notifier notifier;
	bool allows_uretprobes; /* which replace a return address */
	int events_fd;
	OP_VEC(struct pr_tracepoint *) tracepoints;
};

void pr_resolver_deinit(struct pr_resolver *resolver);

/* Fills an empty `ret`. Fails with ESRCH if the image has nothing of that name. */
OP_MUST_CHECK struct op_error *pr_resolve(struct pr_resolver *resolver, const struct pr_spec *spec,
					  struct pr_image *image, struct pr_place_vec *ret);
/* Reads the fields of a tracepoint's place; does nothing for any other. */
OP_MUST_CHECK struct op_error *pr_resolver_load(struct pr_resolver *resolver,
						struct pr_place *place);

/* The copies of one function's source, which a name may have several of. */
struct pr_source_function {
	struct pr_instance_refs copies;
	struct pr_line_vec lines;
};

struct pr_source_functions OP_VEC_BODY(struct pr_source_function);

OP_MUST_CHECK struct op_error *pr_source_functions_find(struct pr_image *image, const char *pattern,
							struct pr_source_functions *ret);
void pr_source_functions_deinit(struct pr_source_functions *functions);

#endif
