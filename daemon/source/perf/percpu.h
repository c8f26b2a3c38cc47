/*
 * All that the sampler has open on one CPU: a ring of each kind, and the counters that
 * write to them. A counter is one spec of the plan, opened on the CPU or on one task there.
 */
#ifndef OPD_SOURCE_PERF_PERCPU_H
#define OPD_SOURCE_PERF_PERCPU_H

#include "daemon/host/door.h"
#include "daemon/source/perf/plan.h"

struct opd_counter {
	uint64_t id; /* what its samples carry, and those of the tasks that inherited it */
	const struct opd_spec *spec;
	int fd;
	pid_t task; /* the one that it was opened on */
	struct opd_totals last; /* as the account has it */
};

/* The counter whose samples of a thread are kept, if it may have two. */
struct opd_owner {
	uint32_t tid, event;
	pid_t task; /* or 0, for whichever samples it next */
};

struct opd_percpu {
	uint32_t cpu;
	struct opd_ring rings[OPD_RING_KINDS];
	int ring_fds[OPD_RING_KINDS]; /* of the counter that each was mapped from */
	OP_TABLE(struct opd_counter) counters; /* by id; tracking comes first */
	/* The event through which the BPF source writes to the ring of stacks. */
	const struct opd_spec *notes_spec; /* whose stream its own records have; NULL if unopened */
	int notes_fd;
	uint64_t notes_id;
	struct opd_notes notes;
	bool lacks_notes; /* a sample has come with none */
	/* Some threads may have both inherited a counter and been given one. */
	bool may_overlap;
	OP_TABLE(struct opd_owner) owners;
	uint64_t taken[OP_MAX_EVENTS]; /* samples read since the last account */
	uint64_t taken_idle[OP_MAX_EVENTS]; /* those of them that have the pid 0 */
	size_t most_used[OPD_RING_KINDS]; /* of each ring of samples, since then */
	bool is_prompt; /* its stacks are taken by the twins that wake a reader */
	bool throttled_idle; /* see opd_percpu_unthrottle() */
	uint64_t idle_ns; /* as the account has it */
	uint64_t alive_written, alive_running_ns; /* what last showed it to be alive */
	uint64_t shed_until_ns; /* 0 while stacks are taken */
	uint64_t shed_span_ns, shed_end_ns; /* of the last spell without them */
};

struct opd_percpu_vec OP_VEC_BODY(struct opd_percpu);

void opd_percpu_deinit(struct opd_percpu *percpu);

/*
 * Opens a spec, disabled, for `pid` (a task, or -1) or the target's `cgroup`. The first on each
 * ring maps it and adds it to `epoll_fd`. Fails with ENOBUFS if the ring cannot be locked in
 * memory.
 */
struct opd_counter_request {
	const struct opd_spec *spec;
	const char *name;
	pid_t pid;
	bool cgroup;
	struct opd_door *door;
	size_t ring_size;
	int epoll_fd;
};

OP_MUST_CHECK struct op_error *opd_percpu_open(struct opd_percpu *percpu,
					       const struct opd_counter_request *request);

/* Opens that event, in place of any earlier one, once a spec that has notes is open. */
OP_MUST_CHECK struct op_error *opd_percpu_open_notes(struct opd_percpu *percpu,
						     const struct opd_spec *spec,
						     struct opd_door *door);

/* Enables or disables the counters that write to one ring. */
void opd_percpu_switch(struct opd_percpu *percpu, enum opd_ring_kind ring, bool on);

/* Queues what the sample rings hold. */
void opd_percpu_take_samples(struct opd_percpu *percpu, struct opd_streams *streams);
/* Gives their space back. Returns how many bytes the ring of stacks held by then. */
size_t opd_percpu_give_back_samples(struct opd_percpu *percpu);
/* Says that a new thread has this number. */
void opd_percpu_forget_thread(struct opd_percpu *percpu, uint32_t tid);

/*
 * After a round in which the ring of stacks held `used` bytes: swaps in the stackless twins if it
 * nearly overflowed, for longer each time that this recurs, and swaps them out when that is over.
 */
void opd_percpu_regulate(struct opd_percpu *percpu, size_t used, uint64_t now_ns);

/*
 * The kernel allows an event so many samples between two ticks, and an idle CPU may have none. Its
 * timer would then stay throttled through any number of interrupts. This starts it again.
 */
void opd_percpu_unthrottle(struct opd_percpu *percpu, enum opd_ring_kind ring);

/*
 * For counters that watch a whole CPU and are enabled. A CPU that goes offline takes its events
 * with it, in silence and for good; this sees that their time has stopped.
 */
bool opd_percpu_is_alive(struct opd_percpu *percpu);

#endif
