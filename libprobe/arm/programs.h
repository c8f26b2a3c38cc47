/*
 * The BPF programs that run at sites, and the record that they write to a channel's ring:
 *
 *	u64 cookie	the site's id, and above it the process that the probe was put in, or 0
 *	u64 known	a bit for each value that could be read
 *	u64 values[]	for a string, its address
 *	the strings that could be read, each with its NUL
 */
#ifndef PR_PROGRAMS_H
#define PR_PROGRAMS_H

#include "libprobe/arm/bpf.h"
#include "libprobe/plan/plan.h"

#define PR_MAX_RECORD_SIZE (16 + 8 * PR_MAX_VALUES + PR_MAX_STRINGS * PR_STRING_SIZE)

/* A process as BPF can recognise it: by its number in its own pid namespace. */
struct pr_process_name {
	uint64_t namespace_device, namespace_inode;
	int32_t pid;
};

struct pr_site_counters {
	uint64_t lost, counted;
};

/* What the programs refer to. A map that is not there is -1. */
struct pr_bpf_env {
	struct pr_process_name self, worker, target;
	int cgroup_map; /* of one cgroup */
	int family_map; /* the tasks that descend from the target, and began while it was traced */
	/* The target and its older descendants, by pr_ancestor_key(), and their pid namespaces. */
	int ancestor_map;
	OP_VEC(struct pr_process_name) namespaces;
	int counter_map; /* of struct pr_site_counters, by site */
	/* Room for a record with strings, by task and stack; and one such room, empty. */
	int scratch_map, blank_map;
	/* For a pr_terms that has `slow_call_ns`: when each call began, by process and frame. */
	uint64_t slow_call_ns;
	int call_map, brief_ring_map;
};

/* A pid has at most 22 bits. */
static inline uint32_t pr_ancestor_key(size_t namespace_index, int32_t pid)
{
	return (uint32_t)namespace_index << 22 | (uint32_t)pid;
}

enum pr_program_role {
	PR_PROGRAM_RECORDS,
	PR_PROGRAM_COUNTS, /* only in `counted` */
	/* A program that records cannot wait for a page, so one that can reads the same first. */
	PR_PROGRAM_PREFAULTS,
	PR_PROGRAM_STOPS_LOADER, /* see ptracer.h */
};

/* All that a program needs to know of its site. Its values are sound. */
struct pr_capture {
	enum pr_site_kind kind;
	bool in_kernel;
	const struct pr_fetch *values;
	size_t value_count;
};

/* How many of its values are strings. */
size_t pr_capture_strings(const struct pr_capture *capture);

/* `ring_map` holds the rings of the site's first channel. */
void pr_program_for_site(const struct pr_bpf_env *env, const struct pr_capture *capture,
			 enum pr_program_role role, int ring_map, struct pr_bpf_code *ret);
/* For the tracepoints sched_process_fork and sched_process_free, raw. */
void pr_program_for_fork(const struct pr_bpf_env *env, struct pr_bpf_code *ret);
void pr_program_for_free(const struct pr_bpf_env *env, struct pr_bpf_code *ret);

/* Fills a slot for each of the site's values. A string that is not known has its address. */
void pr_record_read(const struct pr_site *site, struct op_cursor record, struct pr_value *slots);

#endif
