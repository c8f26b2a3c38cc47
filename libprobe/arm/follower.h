/*
 * Keeps the probes in files armed as the target forks, execs and loads libraries. It hears of these
 * from the tracking records, straight from their rings and in no order, and then looks at each
 * process that has changed as it is now.
 *
 * A command's or a process's probes are put in each of its processes by itself, so that no other
 * that runs the same file is touched. A cgroup's, like the whole machine's, are put in the file.
 */
#ifndef PR_FOLLOWER_H
#define PR_FOLLOWER_H

#include "libprobe/arm/breakpoints.h"
#include "libprobe/arm/traps.h"

struct pr_follower_options {
	struct pr_plan *plan;
	struct pr_traps *traps; /* or else: */
	struct pr_breakpoints *breakpoints;
	struct opd_target target;
	int cgroup_fd; /* borrowed; or -1 */
	pid_t supervisor_pid;
	/* Its ptrace stops the processes when they change, so probes can wait for their images. */
	bool is_held;
};

struct pr_follower;

struct pr_follower *pr_follower_create(const struct pr_follower_options *options);
/* Returns once everything is disarmed. */
void pr_follower_destroy(struct pr_follower *follower);
OP_DEFINE_AUTO(pr_follower)

/* Arms what can be armed now, the kernel's sites too. */
OP_MUST_CHECK struct op_error *pr_follower_start(struct pr_follower *follower);

void pr_follower_take_record(struct pr_follower *follower, const struct opd_record *record);
/*
 * For a process that is held at its exec: whether ptrace would harm its new program, so that it
 * must be let go. All of its probes are then due.
 */
bool pr_follower_lets_go(struct pr_follower *follower, int32_t pid);
/* Says that records were lost. */
void pr_follower_note_loss(struct pr_follower *follower);
/* Acts on all that it has heard. It goes on after an error, and returns the first. */
OP_MUST_CHECK struct op_error *pr_follower_act(struct pr_follower *follower);

/* How many processes and libraries were armed only once they could have run. */
uint64_t pr_follower_late_count(const struct pr_follower *follower);

#endif
