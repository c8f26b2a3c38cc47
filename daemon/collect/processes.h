/*
 * Which processes get contexts of their own, and the load by the second.
 *
 * Whether a process took a noticeable part of a flush is known only at its end. Until then counts
 * and load refer to a *runner*, which is a context of the pack as one process ran it. Closing the
 * pack makes each runner a context of that process, or the shared one again. A process that has
 * been noticeable once stays so for the rest of its life.
 */
#ifndef OPD_COLLECT_PROCESSES_H
#define OPD_COLLECT_PROCESSES_H

#include "daemon/collect/timeline.h"
#include "daemon/track/tasks.h"

/* A process with fewer samples in a flush is never noticeable, and is not looked at. */
#define OPD_FEW_SAMPLES 3

/* One program's time in one process. */
struct opd_sampled_process {
	uint64_t exec_id;

	int32_t pid;
	bool is_noticeable;
	bool is_asked_about; /* it is among the `inquiries`, or has been */
	uint64_t began_ns, started_wall_ns; /* either is 0 if it is not known */
	char *main;
	const char *v1_cgroup; /* in the current pack; NULL until it has been asked for */
};

struct opd_runner {
	uint32_t process; /* or OP_NONE */
	uint32_t context;

	uint32_t hits;
	/* What has yet to be added to the load. */
	uint32_t event;
	uint64_t wall_second, samples, period;
};

/* A process whose main script is still sought. */
struct opd_inquiry {
	uint64_t exec_id;
	uint64_t due_ns, pause_ns;
};

struct opd_processes {
	const struct opd_host *host;
	const struct opd_tasks *tasks;
	OP_TABLE(struct opd_sampled_process) sampled; /* in this pack, or earlier and still alive */
	OP_TABLE(struct opd_runner) runners;
	OP_VEC(struct opd_inquiry) inquiries;
	uint64_t wall_second, second_end_ns;
};

void opd_processes_deinit(struct opd_processes *processes);

/* With a NULL process, the runner stays the shared context. */
uint32_t opd_processes_runner(struct opd_processes *processes, const struct opd_process *process,
			      uint32_t context);

/* These two are for opd_processes_count(). */
void opd_runner_turn(struct opd_processes *processes, struct op_pack *pack,
		     const struct op_count *count);
void opd_runner_ask(struct opd_processes *processes, const struct opd_runner *runner);

/* Adds a count, whose context is a runner, to the load. What comes late goes in the open second. */
static inline void opd_processes_count(struct opd_processes *processes, struct op_pack *pack,
				       const struct opd_timeline *timeline, uint64_t time_ns,
				       const struct op_count *count)
{
	struct opd_runner *runner = &processes->runners.items[count->context];

	if (time_ns >= processes->second_end_ns)
		processes->wall_second =
			opd_timeline_second(timeline, time_ns, &processes->second_end_ns);
	if (runner->wall_second != processes->wall_second || runner->event != count->event)
		opd_runner_turn(processes, pack, count);
	runner->samples += count->samples;
	runner->period += count->period;
	if (++runner->hits == OPD_FEW_SAMPLES)
		opd_runner_ask(processes, runner);
}

/* Its path in the hierarchies of cgroup v1, as an interned string of the pack; or "". */
const char *opd_processes_v1_cgroup(struct opd_processes *processes, struct op_pack *pack,
				    const struct opd_process *process);

/* Gives a process's main script, class or jar, or NULL if none is known yet. `find` may be NULL. */
struct opd_main_finder {
	const char *(*find)(void *context, const struct opd_process *process);
	void *context;
};

/* Learns, at the end of a round, what only a living process can tell. */
void opd_processes_ask(struct opd_processes *processes, struct opd_main_finder finder,
		       uint64_t time_ns);

bool opd_processes_is_full(const struct opd_processes *processes, const struct op_pack *pack);
/*
 * Gives a pack whose windows have ended its true contexts. Its counts and its load may then have
 * equal rows, and their indexes are stale.
 */
void opd_processes_close(struct opd_processes *processes, struct op_pack *pack,
			 int64_t wall_offset_ns);

#endif
