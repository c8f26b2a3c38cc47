/*
 * The kernel's tracepoints and their fields. Where tracefs is not mounted, it is given a mount that
 * no other process can see, and that ends with its descriptor. Nothing is ever written to it.
 */
#ifndef PR_TRACEPOINT_H
#define PR_TRACEPOINT_H

#include "libop/base/error.h"
#include "libop/base/intern.h"
#include "libprobe/find/fetch.h"

struct pr_field {
	const char *name;
	const char *type;
	struct pr_fetch fetch;
};

struct pr_tracepoint {
	uint64_t id;
	OP_VEC(struct pr_field) fields;
	struct op_interner strings;
};

/* Opens the folder of events. */
OP_MUST_CHECK struct op_error *pr_tracefs_open(int *ret_fd);
/* Appends "SYSTEM:NAME" for each that matches the two globs, in order. */
void pr_tracefs_list(int events_fd, const char *system, const char *name,
		     struct op_string_vec *ret);

OP_MUST_CHECK struct op_error *pr_tracepoint_create(int events_fd, const char *system_and_name,
						    struct pr_tracepoint **ret);
void pr_tracepoint_destroy(struct pr_tracepoint *tracepoint);
OP_DEFINE_AUTO(pr_tracepoint)

#endif
