#include "daemon/source/perf/grant.h"

#include <errno.h>
#include <sched.h>
#include <sys/stat.h>

#include "daemon/frames/native/regs.h"
#include "daemon/host/linux.h"
#include "daemon/source/perf/plan.h"
#include "libop/base/proc.h"
#include "libop/event/open.h"
#include "libop/event/waits.h"

/* Returns 0 or an errno value. */
static int try_scope(struct op_perf_scope scope)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1,
					.exclude_kernel = 1,
					.exclude_hv = 1 };
	OP_AUTO_CLOSE int fd = op_perf_open(&attr, scope);

	return fd < 0 ? errno : 0;
}

static bool may_watch_cpus(const struct opd_grant_options *options, struct opd_filter **ret_filter)
{
	/* Members are found through /proc, and another user's process is refused either way. */
	if (!opd_events_suit_cpus(options->events) ||
	    !opd_linux_host_from_here(NULL).has_processes ||
	    try_scope((struct op_perf_scope){ .pid = -1, .cpu = sched_getcpu() }) ||
	    try_scope((struct op_perf_scope){ .pid = options->target.pid, .cpu = -1 }) == EACCES)
		return false;

	OP_AUTO(op_error) *error = opd_filter_create(&options->target, ret_filter);

	if (error)
		op_notify(options->notifier, OP_DEBUG, "no filter in the kernel: %s",
			  error->message);
	return !error || !options->has_stacks;
}

/* A register that the kernel or the CPU lacks gives EINVAL; one that only this event does, not. */
static uint64_t probe_extended_regs(void)
{
	struct perf_event_attr attr = opd_tracking_attr(&(struct opd_features){ 0 });

	attr.sample_type |= PERF_SAMPLE_REGS_USER;
	attr.sample_regs_user = opd_unwind_extended_regs_mask();
	if (!attr.sample_regs_user)
		return 0;

	OP_AUTO_CLOSE int fd = op_perf_open(&attr, (struct op_perf_scope){ .cpu = -1 });

	return fd >= 0 || errno == EOPNOTSUPP ? attr.sample_regs_user : 0;
}

static void load_bpf_source(struct opd_grant *grant, const struct opd_grant_options *options)
{
	uint32_t size = (options->stack_size + 7) & ~7U;
	struct opd_bpf_source_options wanted = {
		.filter = grant->filter ? opd_filter_object(grant->filter) : NULL,
		.notifier = options->notifier,
	};

	if (!options->takes_only_chains) {
		wanted.whole_size = size ?: OPD_BPF_WHOLE_STACK_SIZE;
		wanted.part_size = size ?: OPD_DEFAULT_STACK_SIZE;
	}

	OP_AUTO(op_error) *error = opd_bpf_source_create(&wanted, &grant->bpf);

	if (error)
		op_notify(options->notifier, OP_DEBUG, "stacks are taken without BPF: %s",
			  error->message);
	else
		grant->opener.bpf = opd_bpf_source_offer(grant->bpf);
}

static struct op_error *hook_waits(struct opd_grant *grant, const struct opd_target *target,
				   const struct op_event *event)
{
	struct opd_wait_settings settings = { op_wait_period_ns(event) };
	struct stat cgroup;

	if (!grant->bpf)
		return op_error_new(ENOTSUP, "BPF cannot be used");
	if (opd_target_is_tasks(target)) {
		/* The programs ask no permission, so perf's is asked for them. */
		if (try_scope((struct op_perf_scope){ .pid = target->pid, .cpu = -1 }) == EACCES)
			return op_error_new(EACCES, "process %d may not be traced", target->pid);
		settings.family_pid = (uint32_t)target->pid;
		settings.recorder_pid = (uint32_t)getpid();
	} else if (!grant->has_idle_task) {
		if (fstat(grant->opener.cgroup_fd, &cgroup))
			return op_error_errno("cannot identify the cgroup %s", target->cgroup);
		settings.cgroup_id = cgroup.st_ino;
	}
	OP_TRY(opd_wait_hooks_create(grant->bpf, &settings, &grant->wait_hooks));
	grant->opener.waits = opd_wait_hooks_offer(grant->wait_hooks);
	return NULL;
}

static struct op_error *grant_waits(struct opd_grant *grant,
				    const struct opd_grant_options *options)
{
	const struct op_event *event = op_wait_event_find(options->events);
	OP_AUTO(op_error) *error = event ? hook_waits(grant, &options->target, event) : NULL;

	if (!error)
		return NULL;
	if (!opd_target_is_tasks(&options->target))
		return op_error_advise(
			op_error_prefix(op_steal(error),
					"cannot record the waits of a whole machine or cgroup"),
			"that takes root and BPF, on Linux 5.15 or later; a command or --pid needs neither");
	op_notify(options->notifier, OP_DEBUG, "waits are recorded without BPF: %s",
		  error->message);
	grant->opener.locates_threads = true;
	return NULL;
}

struct op_error *opd_grant_create(const struct opd_grant_options *options, struct opd_grant **ret)
{
	OP_AUTO(opd_grant) *grant = op_new(struct opd_grant);
	struct opd_opener *opener = &grant->opener;

	opener->events = options->events;
	opener->reader = options->reader;
	opener->samples_machine = options->target.kind == OPD_TARGET_SYSTEM;
	opener->cgroup_fd = opener->filter_fd = -1;
	if (options->target.kind == OPD_TARGET_CGROUP)
		OP_TRY(opd_cgroup_open(options->target.cgroup, &opener->cgroup_fd));
	grant->cgroup_path = opd_linux_cgroup_path_of(opener->cgroup_fd);
	grant->features = opd_features_probe();
	grant->extended_regs_mask = probe_extended_regs();
	grant->has_idle_task = opd_target_has_idle_task(&options->target, opener->cgroup_fd);
	grant->may_watch_cpus =
		opd_target_is_tasks(&options->target) && may_watch_cpus(options, &grant->filter);
	if (grant->filter)
		opener->filter_fd = opd_bpf_object_program(opd_filter_object(grant->filter));
	/* The programs write through events that watch whole CPUs. */
	if (options->has_stacks &&
	    !try_scope((struct op_perf_scope){ .pid = -1, .cpu = sched_getcpu() }))
		load_bpf_source(grant, options);
	if (grant->filter || grant->bpf)
		grant->skips = opd_skips_create(grant->filter ? opd_filter_object(grant->filter) :
								opd_bpf_source_object(grant->bpf));
	OP_TRY(grant_waits(grant, options));
	*ret = op_steal(grant);
	return NULL;
}

bool opd_grant_is_outdated(const struct opd_grant *grant, const struct opd_target *target)
{
	OP_AUTO_CLOSE int fd = -1;

	if (!op_cgroup_has_gone(grant->opener.cgroup_fd))
		return false;

	OP_AUTO(op_error) *error = opd_cgroup_open(target->cgroup, &fd);

	return !error;
}

void opd_grant_destroy(struct opd_grant *grant)
{
	if (!grant)
		return;
	opd_skips_destroy(grant->skips);
	opd_filter_destroy(grant->filter);
	op_cleanup_close(&grant->opener.cgroup_fd);
	free(grant->cgroup_path);
	/* A thread that hangs in a request may yet wake, and look at the opener. */
	if (opd_opener_is_busy(&grant->opener))
		return;
	opd_wait_hooks_destroy(grant->wait_hooks);
	opd_bpf_source_destroy(grant->bpf);
	free(grant);
}
