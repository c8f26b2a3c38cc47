/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Runs at each sample of an event with stacks, in the task that was interrupted. It sends that
 * task's stack, and then hands over to the capture program of its runtime, if it has one. The
 * kernel writes the sample itself afterwards, unless this returns 0.
 */
#include "daemon/source/bpf/skips.bpf.h"
#include "daemon/source/bpf/task.bpf.h"

OPD_INLINE void read_user_registers(const volatile uint64_t *context, struct task_struct *task,
				    struct opd_state *state)
{
#ifdef __TARGET_ARCH_x86
	bool is_in_user = context[OPD_CS] & 3;
#else
	bool is_in_user = !(context[OPD_PSTATE] & 0xf);
#endif
	if (is_in_user) {
#pragma unroll
		for (int i = 0; i < OPD_REGS; i++)
			state->regs[i] = context[i];
	} else {
		bpf_probe_read_kernel(state->regs, sizeof(state->regs),
				      (void *)bpf_task_pt_regs(task));
	}
}

SEC("perf_event") int oplens_sample(void *context)
{
	bool is_wanted = !settings.has_filter || current_is_member();

	count_skips(context, is_wanted);
	if (!is_wanted)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct opd_state *state = opd_only_value(&states);

	if (!state || !has_user_mode(task))
		return 1;
	read_user_registers(context, task, state);
	send_user_state(context, task, state);
	return 1;
}

static long check_mapping(struct task_struct *task, struct vm_area_struct *mapping, void *unused)
{
	struct lineage_key key = key_of(task->mm);
	struct lineage *lineage = bpf_map_lookup_elem(&lineages, &key);
	const struct opd_bpf_table *shared = opd_only_value(&table);
	const struct file *file = mapping->vm_file;

	if (!lineage || !shared || !file)
		return 0;

	uint32_t index = lineage->likely_plan % OPD_BPF_PLANS;
	const struct opd_bpf_plan *plan = &shared->plans[index];

	if (is_plan_for(plan, file->f_inode->i_ino, file->f_inode->i_size)) {
		lineage->load_bias = mapping->vm_start + plan->bias_from_text;
		lineage->plan = index;
	}
	return 0;
}

/*
 * A library lies somewhere else in each run of a program, so it is found when a sample first lands
 * in it. This is a program of its own because it needs Linux 5.17.
 */
SEC("perf_event") int oplens_library(void *context)
{
	const struct opd_state *state = opd_only_value(&states);

	if (state)
		bpf_find_vma(bpf_get_current_task_btf(), state->regs[OPD_PC], check_mapping, NULL,
			     0);
	return 1;
}
