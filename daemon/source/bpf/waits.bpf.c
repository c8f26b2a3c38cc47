/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Samples the time that threads spend off the CPU.
 *
 * A wait's length is known only when it ends, and a stack can be copied only by its own thread. So
 * leaving a CPU just notes the time, and the sample is taken when the thread is back on one, still
 * in the scheduler, with the stack that it left with. A wait that has not ended by a flush is
 * reported by the sweep, and the recorder reads its stack from outside.
 *
 * The target's threads are those that have a clock. Of any other task nothing is kept or read.
 */
#include "daemon/source/bpf/waits.h"
#include "daemon/source/bpf/task.bpf.h"

#include <bpf/bpf_core_read.h>

enum {
	MAX_ANCESTORS = 32,
	MAX_CGROUP_LEVELS = 32,
	/* See current_shift(). */
	MAX_SHIFT = 12,
	PERIODS_A_SHIFT = 16,
	/* See time_of_switch(). */
	MAX_READING_AGE_NS = 100000,
};

const volatile struct opd_wait_settings wait_settings SEC(".rodata.wait_settings") = { 1 };

struct thread_clock {
	uint64_t left_ns; /* when it left its CPU; 0 while it has one */
	uint64_t arrived_ns, run_delay_ns; /* as of its last arrival on one */
	int64_t blocked_credit, runnable_credit; /* see draw() */
	uint32_t kind;
};

struct cpu_clock {
	uint64_t switched_ns; /* of the switch that is under way; 0 if the clock was not read */
	uint64_t busy_until_ns;
	uint64_t read_ns, read_rq_ns; /* the last reading of our clock, and the scheduler's then */
};

struct wait_note {
	struct opd_bpf_note note;
	struct opd_wait_sample sample;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_clock);
} thread_clocks SEC(".maps");

OPD_SHARED_ARRAY(control, struct opd_wait_control);

OPD_MAP(cpu_clocks, BPF_MAP_TYPE_PERCPU_ARRAY, uint32_t, struct cpu_clock, 1);
OPD_MAP(wait_notes, BPF_MAP_TYPE_PERCPU_ARRAY, uint32_t, struct wait_note, 1);
/* Not by CPU, as the sweep can be preempted. Only one runs at a time. */
OPD_MAP(swept, BPF_MAP_TYPE_ARRAY, uint32_t, struct opd_wait_sample, 1);

OPD_INLINE struct thread_clock *clock_of(struct task_struct *task)
{
	return bpf_task_storage_get(&thread_clocks, task, NULL, 0);
}

OPD_INLINE uint32_t kind_of(const struct task_struct *task)
{
	uint32_t state = task->__state;

	if (!state || state & TASK_WAKING)
		return OPD_WAIT_RUNNABLE;
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ?
		       OPD_WAIT_UNINTERRUPTIBLE :
		       OPD_WAIT_SLEEPING;
}

/* The size of this field differs between kernels. */
OPD_INLINE bool is_on_cpu(const struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* The scheduler's own sum of the task's time on run queues, which includes being throttled. */
OPD_INLINE uint64_t run_delay_of(const struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

/* The id that perf's samples have. False if the task is outside the target's cgroup. */
OPD_INLINE bool find_cgroup(const struct task_struct *task, uint64_t *ret_id)
{
	const struct cgroup_subsys_state *group = NULL;

	if (bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
		bpf_probe_read_kernel(&group, sizeof(group),
				      (const char *)task->cgroups->subsys +
					      sizeof(group) *
						      bpf_core_enum_value(enum cgroup_subsys_id,
									  perf_event_cgrp_id));
	*ret_id = BPF_CORE_READ(group, cgroup, kn, id);
	if (!wait_settings.cgroup_id)
		return true;
	for (int level = 0; level < MAX_CGROUP_LEVELS && group; level++) {
		if (BPF_CORE_READ(group, cgroup, kn, id) == wait_settings.cgroup_id)
			return true;
		group = BPF_CORE_READ(group, parent);
	}
	return false;
}

/* For a target that is the machine or a cgroup. */
OPD_INLINE bool is_in_target(const struct task_struct *task)
{
	return !(task->flags & PF_KTHREAD) && find_cgroup(task, &(uint64_t){ 0 });
}

OPD_INLINE int64_t random_credit(void)
{
	return (int64_t)((((uint64_t)bpf_get_prandom_u32() >> 20) + 1) * wait_settings.period_ns);
}

/* Never within a switch, where memory cannot safely be allocated. */
OPD_INLINE struct thread_clock *adopt(struct task_struct *task, bool is_waiting, uint32_t kind)
{
	struct thread_clock first = { .left_ns = is_waiting ? bpf_ktime_get_ns() : 0,
				      .run_delay_ns = run_delay_of(task),
				      .blocked_credit = random_credit(),
				      .runnable_credit = random_credit(),
				      .kind = kind };

	return bpf_task_storage_get(&thread_clocks, task, &first, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

SEC("tp_btf/task_newtask") int oplens_wait_new(uint64_t *arguments)
{
	struct task_struct *child = (struct task_struct *)arguments[0];

	if (wait_settings.family_pid ? !!clock_of(bpf_get_current_task_btf()) : is_in_target(child))
		adopt(child, true, OPD_WAIT_RUNNABLE);
	return 0;
}

/* Of a process that moves with several threads, the next sweep finds the others. */
SEC("tp_btf/cgroup_attach_task") int oplens_wait_move(uint64_t *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[2];

	if (wait_settings.cgroup_id && is_in_target(task))
		adopt(task, !is_on_cpu(task), kind_of(task));
	return 0;
}

/*
 * Reading the clock would be the dearest part of a switch, and the scheduler has just read its own.
 * Over a short time the two keep step, so while switches come fast, ours is seldom read.
 */
OPD_INLINE uint64_t time_of_switch(struct cpu_clock *cpu, const struct task_struct *task)
{
	uint64_t rq_ns = bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq->rq->clock : 0;
	uint64_t age_ns = rq_ns - cpu->read_rq_ns;

	if (age_ns && age_ns < MAX_READING_AGE_NS)
		return cpu->read_ns + age_ns;
	cpu->read_rq_ns = rq_ns;
	return cpu->read_ns = bpf_ktime_get_ns();
}

SEC("tp_btf/sched_switch") int oplens_wait_leave(uint64_t *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[1];
	struct thread_clock *clock = clock_of(task);
	struct cpu_clock *cpu = opd_only_value(&cpu_clocks);
	bool is_preempted = arguments[0];

	if (!cpu)
		return 0;
	if (!clock) {
		cpu->switched_ns = 0;
		return 0;
	}
	clock->kind = is_preempted ? OPD_WAIT_RUNNABLE : kind_of(task);
	clock->left_ns = cpu->switched_ns = time_of_switch(cpu, task);
	return 0;
}

/* Says who it is. False if it is not to be reported. */
OPD_INLINE bool identify(const struct task_struct *task, struct opd_wait *ret)
{
	ret->pid = (int32_t)find_pid(task);
	ret->tid = settings.namespace_inode ? (int32_t)find_number(task->thread_pid) : task->pid;
	ret->cpu = (int32_t)bpf_get_smp_processor_id();
	ret->cpu_time_ns = task->se.sum_exec_runtime;
	return ret->pid && ret->tid && find_cgroup(task, &ret->cgroup_id);
}

OPD_INLINE void measure(const struct thread_clock *clock, uint64_t length_ns, uint64_t queued_ns,
			struct opd_wait *ret)
{
	if (clock->kind == OPD_WAIT_RUNNABLE || queued_ns > length_ns)
		queued_ns = length_ns;
	ret->began_ns = clock->left_ns;
	ret->kind = (uint8_t)clock->kind;
	ret->blocked_ns = length_ns - queued_ns;
	ret->runnable_ns = queued_ns;
}

OPD_INLINE uint64_t length_of(const struct thread_clock *clock, uint64_t since_ns, uint64_t now_ns)
{
	uint64_t began_ns = clock->left_ns > since_ns ? clock->left_ns : since_ns;

	return now_ns > began_ns ? now_ns - began_ns : 0;
}

/*
 * Many threads can wait at once, so a fixed period would bound no rate. Each sample keeps its CPU
 * "busy" for half a period, and the period doubles as that runs ahead of the clock. This depends
 * only on earlier samples, and so favours no wait.
 */
OPD_INLINE uint32_t current_shift(const struct cpu_clock *cpu, uint64_t now_ns)
{
	if (cpu->busy_until_ns <= now_ns)
		return 0;

	uint64_t shift =
		(cpu->busy_until_ns - now_ns) / (PERIODS_A_SHIFT * wait_settings.period_ns);

	return shift < MAX_SHIFT ? (uint32_t)shift : MAX_SHIFT;
}

/*
 * The time that a wait's sample stands for, or 0 if it gets none. A wait of a period or more stands
 * for itself. Shorter ones use up the thread's credit, and the one that exhausts it stands for a
 * whole period. Credit is counted in the longest period, whichever is in force.
 */
OPD_INLINE uint64_t draw(int64_t *credit, uint64_t length_ns, uint32_t shift)
{
	uint64_t period_ns = wait_settings.period_ns << shift;

	if (length_ns >= period_ns)
		return length_ns;
	*credit -= (int64_t)(length_ns << (MAX_SHIFT - shift));
	if (*credit > 0)
		return 0;
	*credit += (int64_t)(wait_settings.period_ns << MAX_SHIFT);
	return period_ns;
}

OPD_INLINE void count_lost(struct opd_wait_control *shared, uint32_t kind, uint64_t length_ns,
			   uint64_t time_ns)
{
	uint64_t unswept_ns = time_ns > shared->swept_ns ? time_ns - shared->swept_ns : 0;

	if (kind < OPD_WAIT_KINDS)
		__atomic_fetch_add(&shared->lost_ns[kind],
				   length_ns < unswept_ns ? length_ns : unswept_ns,
				   __ATOMIC_RELAXED);
}

/* This note comes last, as a sample's own record does. */
OPD_INLINE void send_wait(void *context)
{
	struct wait_note *made = opd_only_value(&wait_notes);
	struct opd_wait_control *shared = opd_only_value(&control);

	if (!made || !shared)
		return;

	const struct opd_wait *wait = &made->sample.wait;

	made->note.kind = OPD_BPF_NOTE_WAIT;
	if (opd_send(context, &made->note, sizeof(made->sample)))
		return;
	count_lost(shared, wait->kind, wait->blocked_ns, wait->time_ns);
	count_lost(shared, OPD_WAIT_RUNNABLE, wait->runnable_ns, wait->time_ns);
}

OPD_INLINE bool read_registers(struct task_struct *task, struct opd_wait_sample *ret)
{
	ret->has_regs = has_user_mode(task) &&
			!bpf_probe_read_kernel(ret->regs, OPD_REGS * sizeof(uint64_t),
					       (void *)bpf_task_pt_regs(task));
	return ret->has_regs;
}

OPD_INLINE void take_sample(void *context, struct task_struct *task, struct opd_wait_sample *sample)
{
	struct opd_state *state = opd_only_value(&states);

	bpf_get_stack(context, sample->kernel_chain, sizeof(sample->kernel_chain), 0);
	if (read_registers(task, sample) && state) {
		bpf_get_stack(context, sample->user_chain, sizeof(sample->user_chain),
			      BPF_F_USER_STACK);
		bpf_probe_read_kernel(state->regs, sizeof(state->regs), sample->regs);
		send_user_state(context, task, state);
	}
	send_wait(context);
}

/* Before Linux 6.16 there is no such tracepoint, and the loader makes kprobes of these two. */
SEC("raw_tracepoint/sched_exit_tp") int oplens_sample_wait(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_clock *clock = clock_of(task);

	if (!clock || !clock->left_ns)
		return 0;

	struct cpu_clock *cpu = opd_only_value(&cpu_clocks);
	const struct opd_wait_control *shared = opd_only_value(&control);

	if (!cpu || !shared)
		return 0;

	uint64_t now_ns = cpu->switched_ns ?: bpf_ktime_get_ns(), since_ns = shared->since_ns;
	uint64_t run_delay_ns = run_delay_of(task);
	uint32_t shift = current_shift(cpu, now_ns);
	struct opd_wait wait;

	measure(clock, since_ns ? length_of(clock, since_ns, now_ns) : 0,
		run_delay_ns - clock->run_delay_ns, &wait);
	clock->left_ns = 0;
	clock->arrived_ns = now_ns;
	clock->run_delay_ns = run_delay_ns;
	wait.blocked_ns = draw(&clock->blocked_credit, wait.blocked_ns, shift);
	wait.runnable_ns = draw(&clock->runnable_credit, wait.runnable_ns, shift);
	if (!(wait.blocked_ns | wait.runnable_ns))
		return 0;

	struct wait_note *made = opd_only_value(&wait_notes);

	if (!made)
		return 0;
	made->sample.wait = (struct opd_wait){ now_ns, wait.began_ns, wait.blocked_ns,
					       wait.runnable_ns, .kind = wait.kind };
	if (!identify(task, &made->sample.wait))
		return 0;
	if (cpu->busy_until_ns < now_ns)
		cpu->busy_until_ns = now_ns;
	if (shift < MAX_SHIFT)
		cpu->busy_until_ns += wait_settings.period_ns / 2;
	take_sample(context, task, &made->sample);
	return 0;
}

/* A capture program never returns, and hands over to this one. */
SEC("raw_tracepoint/sched_exit_tp") int oplens_sample_finish(void *context)
{
	send_wait(context);
	return 0;
}

/* Tells how much work the thread did since its last sample. */
SEC("raw_tracepoint/sched_process_exit") int oplens_wait_exit(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct opd_wait_control *shared = opd_only_value(&control);
	struct {
		struct opd_bpf_note note;
		struct opd_wait wait;
	} made;

	__builtin_memset(&made, 0, sizeof(made));
	made.note.kind = OPD_BPF_NOTE_WAIT;
	made.wait.phase = OPD_WAIT_EXITED;
	if (shared && shared->since_ns && clock_of(task) && identify(task, &made.wait))
		opd_send(context, &made.note, sizeof(made.wait));
	return 0;
}

OPD_INLINE bool is_of_target(const struct task_struct *task)
{
	if (!wait_settings.family_pid)
		return is_in_target(task);
	for (int i = 0; i < MAX_ANCESTORS; i++, task = task->real_parent) {
		uint32_t pid = find_pid(task);

		if (pid == wait_settings.family_pid)
			return true;
		if (pid <= 1 || pid == wait_settings.recorder_pid)
			break;
	}
	return false;
}

/* For a task that is off its CPU. The scheduler has a clock of its own, which arrivals relate. */
OPD_INLINE uint64_t queued_time(const struct task_struct *task, const struct thread_clock *clock,
				uint64_t now_ns)
{
	if (task->__state || !bpf_core_field_exists(task->sched_info))
		return 0;

	uint64_t queued_ns = run_delay_of(task) - clock->run_delay_ns;
	uint64_t last_queued = task->sched_info.last_queued;
	uint64_t woken_ns = clock->arrived_ns + (last_queued - task->sched_info.last_arrival);

	return queued_ns +
	       (last_queued && clock->arrived_ns && woken_ns < now_ns ? now_ns - woken_ns : 0);
}

/* The sweep, which the recorder runs over all tasks. It also adopts those that were there first. */
SEC("iter/task") int oplens_wait_sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	const struct opd_wait_control *shared = opd_only_value(&control);
	struct opd_wait_sample *sample = opd_only_value(&swept);

	if (!task || !shared || !sample || task->exit_state)
		return 0;

	struct thread_clock *clock = clock_of(task);

	if (!clock && is_of_target(task))
		clock = adopt(task, !is_on_cpu(task), kind_of(task));
	sample->wait = (struct opd_wait){ shared->swept_ns, .phase = OPD_WAIT_NONE };
	if (!clock || !identify(task, &sample->wait))
		return 0;

	struct thread_clock seen = *clock;
	uint64_t now_ns = sample->wait.time_ns;
	uint64_t length_ns = length_of(&seen, shared->since_ns, now_ns);

	if (!seen.left_ns || is_on_cpu(task) || !shared->since_ns ||
	    length_ns < wait_settings.period_ns) {
		bpf_seq_write(context->meta->seq, &sample->wait, sizeof(sample->wait));
		return 0;
	}
	measure(&seen, length_ns, queued_time(task, &seen, now_ns), &sample->wait);
	sample->wait.phase = OPD_WAIT_GOES_ON;
	bpf_get_task_stack(task, sample->kernel_chain, sizeof(sample->kernel_chain), 0);
	sample->thread_pointer = thread_pointer_of(task);
	if (read_registers(task, sample))
		sample->stack_top = find_top(task, sample->regs[OPD_SP], sample->thread_pointer);
	bpf_seq_write(context->meta->seq, sample, sizeof(*sample));
	return 0;
}
