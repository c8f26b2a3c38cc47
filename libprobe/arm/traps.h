/*
 * Sites as the kernel's own probes: uprobes, kprobes and tracepoints, each running a BPF program.
 * They exist only as descriptors, never as entries in tracefs. This is the worker's half, which
 * asks the armer for them.
 */
#ifndef PR_TRAPS_H
#define PR_TRAPS_H

#include "libprobe/arm/closer.h"
#include "libprobe/arm/rings.h"

struct pr_traps_options {
	struct pr_plan *plan;
	const struct pr_terms *terms;
	int socket_fd; /* for pr_ask() */
	bool only_counts; /* nothing but the number of hits is wanted */
};

struct pr_traps;

struct pr_traps *pr_traps_create(const struct pr_traps_options *options);
void pr_traps_destroy(struct pr_traps *traps);
OP_DEFINE_AUTO(pr_traps)

/*
 * Arms the sites of an image in one process, or with 0 in all, and appends the descriptors that
 * keep them so. A site that the kernel refuses is a warning, and an error if it refuses every one.
 */
OP_MUST_CHECK struct op_error *pr_traps_arm(struct pr_traps *traps, struct pr_image *image,
					    int32_t pid, struct pr_fd_vec *ret);
/* If the image is a dynamic loader, has it stop the process whenever it has mapped libraries. */
void pr_traps_arm_loader(struct pr_traps *traps, struct pr_image *image, int32_t pid,
			 struct pr_fd_vec *ret);

/* Says that a process of the target has ended, so that its number may go to a stranger. */
void pr_traps_forget(struct pr_traps *traps, int32_t pid);

/* Once all is disarmed: sets each site's `lost`, and adds what was only counted to its bindings. */
void pr_traps_settle(struct pr_traps *traps);

#endif
