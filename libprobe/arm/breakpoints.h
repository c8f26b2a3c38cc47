/*
 * Sites as hardware breakpoints, which any user may set on their own threads. They change no code,
 * but the CPU has few of them, and they go by runtime address: each is set on each thread, once
 * its image has been mapped.
 */
#ifndef PR_BREAKPOINTS_H
#define PR_BREAKPOINTS_H

#include "libprobe/arm/closer.h"
#include "libprobe/arm/rings.h"

struct pr_breakpoint {
	struct pr_site *site;
	uint64_t runtime_addr;
	int32_t tid;
	struct pr_fd_vec fds; /* one for each CPU */
};

struct pr_breakpoint_vec OP_VEC_BODY(struct pr_breakpoint);

struct pr_breakpoint_id {
	uint64_t id;
	struct pr_site *site;
};

/* Starts as { rings }. */
struct pr_breakpoints {
	const struct pr_rings *rings;
	OP_TABLE(struct pr_breakpoint_id) ids;
};

void pr_breakpoints_deinit(struct pr_breakpoints *breakpoints);

/* Makes `set` hold those of `wanted`, whose descriptors are ignored, and no others. */
OP_MUST_CHECK struct op_error *pr_breakpoints_update(struct pr_breakpoints *breakpoints,
						     struct pr_breakpoint_vec *set,
						     const struct pr_breakpoint_vec *wanted);
/* Removes them, adds their losses to their sites, and releases the vector. */
void pr_breakpoints_clear(struct pr_breakpoint_vec *set);

/* The site of a sample's id, or NULL. */
struct pr_site *pr_breakpoints_site(const struct pr_breakpoints *breakpoints, uint64_t id);

#endif
