/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The family of tasks that filter.h describes, as the programs that ask about it see it. */
#ifndef OPD_SOURCE_BPF_MEMBERS_BPF_H
#define OPD_SOURCE_BPF_MEMBERS_BPF_H

#include "daemon/source/bpf/base.bpf.h"

/* The loader replaces these. If it did not, no stranger would be let through. */
const volatile struct opd_bpf_settings settings SEC(".rodata.settings") = { .has_filter = true,
									    .page_size = 4096 };

/* A key is a thread's id or the address of its task_struct. Only keys matter. */
OPD_MAP(members, BPF_MAP_TYPE_HASH, uint64_t, uint64_t, OPD_BPF_MEMBERS);

/* In another namespace than ours it is 0, which is never in the map. */
OPD_INLINE uint64_t current_tid(void)
{
	struct bpf_pidns_info ids;

	if (!settings.namespace_inode)
		return (uint32_t)bpf_get_current_pid_tgid();
	bpf_get_ns_current_pid_tgid(settings.namespace_device, settings.namespace_inode, &ids,
				    sizeof(ids));
	return ids.pid;
}

OPD_INLINE bool current_is_member(void)
{
	return bpf_map_lookup_elem(&members, &(uint64_t){ bpf_get_current_task() }) ||
	       bpf_map_lookup_elem(&members, &(uint64_t){ current_tid() });
}

#endif
