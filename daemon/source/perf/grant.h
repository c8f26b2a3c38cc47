/*
 * What is settled with privilege, once, before any worker samples a target: what the kernel offers,
 * the target's cgroup or filter, the BPF source, and so which events the opener will grant.
 */
#ifndef OPD_SOURCE_PERF_GRANT_H
#define OPD_SOURCE_PERF_GRANT_H

#include "daemon/host/opener.h"
#include "daemon/source/bpf/hooks.h"
#include "daemon/source/perf/filter.h"
#include "daemon/source/perf/skips.h"
#include "daemon/source/perf/tracking.h"

struct opd_grant {
	struct opd_opener opener;
	struct opd_features features;
	uint64_t extended_regs_mask; /* those of the unwinder's that this kernel and CPU have */
	bool has_idle_task;
	char *cgroup_path; /* of a target that is a cgroup, as /proc shows it; or NULL */
	/* A command or a process may be sampled by watching whole CPUs, and is better so. */
	bool may_watch_cpus;
	/*
	 * Leaves strangers out of those; stacks are never taken without one. NULL if there is none.
	 */
	struct opd_filter *filter;
	struct opd_bpf_source *bpf; /* NULL without stacks, or if BPF cannot be had */
	struct opd_skips *skips; /* NULL with neither of those two */
	struct opd_wait_hooks *wait_hooks; /* NULL without off-cpu, or if they cannot be had */
};

struct opd_grant_options {
	struct opd_target target;
	const struct op_event_list *events; /* outlives the grant */
	bool has_stacks;
	struct op_notifier notifier;
	bool takes_only_chains; /* and no copy of the stack */
	uint32_t stack_size; /* as the sampler has it */
	uid_t reader; /* as the opener has it */
};

OP_MUST_CHECK struct op_error *opd_grant_create(const struct opd_grant_options *options,
						struct opd_grant **ret);
/* Whether the target's cgroup has been removed and made again, as a service's is at a restart. */
bool opd_grant_is_outdated(const struct opd_grant *grant, const struct opd_target *target);
/* Every door to its opener has been closed. */
void opd_grant_destroy(struct opd_grant *grant);
OP_DEFINE_AUTO(opd_grant)

#endif
