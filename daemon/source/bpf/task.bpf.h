/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sends what a sample needs of the current task: its stack, and the capture of its runtime. */
#ifndef OPD_SOURCE_BPF_TASK_BPF_H
#define OPD_SOURCE_BPF_TASK_BPF_H

#include "daemon/source/bpf/stack.bpf.h"

enum {
	MAX_NAMESPACE_LEVELS = 8,
	/* By this many samples the worker has seen the library, if there is one. */
	MAX_LIBRARY_LOOKS = 128,
};

/* Made by an exec, and shared by the forks that follow it. */
struct lineage_key {
	uint64_t start_stack, exe_file, inode;
};

struct lineage {
	uint64_t load_bias;
	uint32_t plan; /* OPD_BPF_PLANS for none */
	uint16_t likely_plan; /* for a library that it has yet to load */
	uint16_t looks_left; /* for that library */
	struct go_search go;
};

OPD_MAP(lineages, BPF_MAP_TYPE_LRU_HASH, struct lineage_key, struct lineage, 4096);

OPD_INLINE bool has_user_mode(const struct task_struct *task)
{
	return task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER));
}

OPD_INLINE uint64_t thread_pointer_of(const struct task_struct *task)
{
#ifdef __TARGET_ARCH_x86
	return task->thread.fsbase;
#else
	return task->thread.uw.tp_value;
#endif
}

/* The id in our namespace, which is not the kernel's first; or 0. */
OPD_INLINE uint32_t find_number(const struct pid *pid)
{
	const char *numbers = (const char *)pid->numbers;

	for (uint32_t level = 0; level < MAX_NAMESPACE_LEVELS && level <= pid->level; level++) {
		struct {
			uint32_t nr;
			const struct pid_namespace *ns;
		} number;
		uint32_t inode;

		bpf_probe_read_kernel(&number, sizeof(number), numbers + level * sizeof(number));
		bpf_probe_read_kernel(&inode, sizeof(inode), &number.ns->ns.inum);
		if (inode == settings.namespace_inode)
			return number.nr;
	}
	return 0;
}

OPD_INLINE uint32_t find_pid(const struct task_struct *task)
{
	return settings.namespace_inode ? find_number(task->group_leader->thread_pid) : task->tgid;
}

OPD_INLINE struct lineage_key key_of(const struct mm_struct *mm)
{
	return (struct lineage_key){ mm->start_stack, (uint64_t)mm->exe_file,
				     mm->exe_file->f_inode->i_ino };
}

OPD_INLINE bool is_plan_for(const struct opd_bpf_plan *plan, uint64_t inode, uint64_t size)
{
	return !((plan->plan.file_size ^ size) | (plan->inode ^ (uint32_t)inode));
}

/* A program that was planned for before needs no word from the worker. */
OPD_INLINE struct lineage *find_lineage(const struct mm_struct *mm,
					const struct opd_bpf_table *shared)
{
	struct lineage_key key = key_of(mm);
	struct lineage *known = bpf_map_lookup_elem(&lineages, &key);
	uint64_t size = mm->exe_file->f_inode->i_size;
	struct lineage fresh = { .plan = OPD_BPF_PLANS };

	/* The kernel sets start_code last, so until then the exec is under way. */
	if (known || !mm->start_code)
		return known;
	for (uint32_t i = 0; i < OPD_BPF_PLANS; i++) {
		const struct opd_bpf_plan *plan = &shared->plans[i];

		if (is_plan_for(plan, key.inode, size)) {
			fresh.plan = i;
			fresh.load_bias = mm->start_code - mm->start_code % settings.page_size +
					  plan->bias_from_text;
			break;
		}
		if (shared->users[i] == (uint32_t)key.inode) {
			fresh.likely_plan = (uint16_t)i;
			fresh.looks_left = MAX_LIBRARY_LOOKS;
			break;
		}
	}
	bpf_map_update_elem(&lineages, &key, &fresh, BPF_NOEXIST);
	return bpf_map_lookup_elem(&lineages, &key);
}

/* What the worker has said of this process, unless that was before it began or called exec. */
OPD_INLINE struct opd_bpf_process *find_process(const struct task_struct *task,
						struct opd_bpf_table *shared, uint64_t space)
{
	uint32_t pid = find_pid(task);

	for (uint32_t i = 0; pid && i < OPD_BPF_PROBES; i++) {
		uint64_t slot = pid + i;

		barrier_var(slot);

		struct opd_bpf_process *process = &shared->processes[slot % OPD_BPF_PROCESSES];

		if (process->pid == pid && process->planned_ns >= task->group_leader->start_time &&
		    (!process->space || process->space == space))
			return process;
	}
	return NULL;
}

/* A process may have gone before the worker can ask whether its paths are this machine's. */
OPD_INLINE bool has_our_root(const struct task_struct *task)
{
	const struct inode *root = task->fs->root.dentry->d_inode;

	return !((root->i_ino ^ settings.root_inode) | (root->i_sb->s_dev ^ settings.root_device));
}

OPD_INLINE void start_capture(void *context, const struct task_struct *task,
			      struct opd_state *state, struct opd_bpf_table *shared,
			      struct lineage *lineage)
{
	state->space = task->group_leader->start_time ^ task->self_exec_id << 56 ^
		       (uint64_t)task->tgid << 34;

	struct opd_bpf_process *process = find_process(task, shared, state->space);

	if (process && !process->space) {
		process->space = state->space;
		lineage->plan = process->plan;
		lineage->load_bias = process->load_bias;
		shared->users[lineage->plan % OPD_BPF_PLANS] = task->mm->exe_file->f_inode->i_ino;
	}
	/* One fork may have loaded a runtime that another has not, or has elsewhere. */
	state->turn = process ? process->plan : lineage->plan;
	state->capture.load_bias = process ? process->load_bias : lineage->load_bias;

	uint64_t index = *(volatile uint32_t *)&state->turn;

	barrier_var(index);
	if (index >= OPD_BPF_PLANS) {
		if (lineage->looks_left) {
			lineage->looks_left--;
			bpf_tail_call(context, &programs, OPD_CAPTURE_NONE);
		}
		return;
	}

	const struct opd_capture_plan *plan = &shared->plans[index].plan;

	bpf_probe_read_kernel(state->layout, sizeof(state->layout), plan->layout);
	state->capture.tag = (uint16_t)plan->tag;
	state->capture.has_our_root = has_our_root(task);
	state->capture.program = (uint8_t)plan->program;
	state->capture.size = state->capture.is_cut = state->turn = 0;
	state->note.kind = OPD_BPF_NOTE_CAPTURE;
	state->name_epoch = shared->name_epoch;
	state->time_ns = bpf_ktime_get_ns();
	bpf_tail_call(context, &programs, plan->program);
}

/* `state` has the user's registers. It does not return if there is a capture program. */
OPD_INLINE void send_user_state(void *context, const struct task_struct *task,
				struct opd_state *state)
{
	struct opd_bpf_table *shared = opd_only_value(&table);
	struct lineage *lineage = shared ? find_lineage(task->mm, shared) : NULL;

	if (!lineage)
		return;
	state->thread_pointer = thread_pointer_of(task);
	state->note.index =
		settings.part_size ? send_stacks(context, task, state, &lineage->go) : 0;
	if (shared->plan_count)
		start_capture(context, task, state, shared, lineage);
}

#endif
