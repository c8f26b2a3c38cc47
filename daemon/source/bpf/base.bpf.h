/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What every BPF program begins with. */
#ifndef OPD_SOURCE_BPF_BASE_BPF_H
#define OPD_SOURCE_BPF_BASE_BPF_H

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "daemon/source/bpf/shared.h"

#define OPD_INLINE static inline __attribute__((always_inline))

#define OPD_MAP(name, map_type, key_type, value_type, count) \
	struct {                                             \
		__uint(type, map_type);                      \
		__uint(max_entries, count);                  \
		__uint(key_size, sizeof(key_type));          \
		__uint(value_size, sizeof(value_type));      \
	} name SEC(".maps")

/* One value, which the recorder maps. */
#define OPD_SHARED_ARRAY(name, value_type)              \
	struct {                                        \
		__uint(type, BPF_MAP_TYPE_ARRAY);       \
		__uint(max_entries, 1);                 \
		__uint(map_flags, BPF_F_MMAPABLE);      \
		__uint(key_size, sizeof(uint32_t));     \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

char licence[] SEC("license") = "GPL";

OPD_INLINE void *opd_only_value(void *map)
{
	return bpf_map_lookup_elem(map, &(uint32_t){ 0 });
}

#endif
