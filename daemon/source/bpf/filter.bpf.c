/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The programs of filter.h. They read no structure of the kernel's, and so need no BTF. */
#include "daemon/source/bpf/members.bpf.h"
#include "daemon/source/bpf/skips.bpf.h"

/* The kernel discards a sample for which this returns 0. */
SEC("perf_event") int oplens_filter(void *context)
{
	bool is_member = current_is_member();

	count_skips(context, is_member);
	return is_member;
}

/* A timer does not sample an idle CPU, and that is no skip. */
SEC("raw_tracepoint/cpu_idle") int oplens_idle(void *event)
{
	struct opd_bpf_cpu_gaps *cpu = own_gaps();

	if (cpu)
		cpu->idlings++;
	return 0;
}

SEC("raw_tracepoint/sched_process_free") int oplens_free(struct bpf_raw_tracepoint_args *event)
{
	bpf_map_delete_elem(&members, &(uint64_t){ event->args[0] });
	return 0;
}

/* A member that is known by an id that it is giving up is known by its address from now on. */
OPD_INLINE void exchange_keys(uint64_t tid)
{
	uint64_t task = bpf_get_current_task();

	if (!bpf_map_delete_elem(&members, &tid))
		bpf_map_update_elem(&members, &task, &task, BPF_ANY);
}

SEC("raw_tracepoint/sched_process_exit") int oplens_exit(void *event)
{
	exchange_keys(current_tid());
	return 0;
}

/* A thread that calls exec takes the id of the main one. Its old id is of the first namespace. */
SEC("raw_tracepoint/sched_process_exec") int oplens_exec(struct bpf_raw_tracepoint_args *event)
{
	if (!settings.namespace_inode)
		exchange_keys((uint32_t)event->args[1]);
	return 0;
}

/* A stranger's child is deleted, in case its address was a member's whose end went unseen. */
SEC("raw_tracepoint/task_newtask") int oplens_new_task(struct bpf_raw_tracepoint_args *event)
{
	uint64_t child = event->args[0];

	if (current_is_member())
		bpf_map_update_elem(&members, &child, &child, BPF_ANY);
	else
		bpf_map_delete_elem(&members, &child);
	return 0;
}
