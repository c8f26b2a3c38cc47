#include "daemon/source/perf/attach.h"

#include <errno.h>

#include "libop/base/file.h"
#include "libop/event/cpu.h"
#include "libop/event/open.h"

struct following {
	struct opd_attachment *attachment;
	const struct op_u32_vec *online;
};

/* A PMU lists only those of its CPUs that were online, so each is tried on one that none lists. */
static bool is_listed(const struct opd_plan *plan, uint32_t event, uint32_t cpu)
{
	op_for_each (spec, &plan->specs)
		if (spec->event == event && (!spec->cpus || op_cpu_list_has(spec->cpus, cpu)))
			return true;
	return false;
}

static struct op_error *open_spec(struct opd_attachment *attachment, struct opd_percpu *percpu,
				  const struct opd_spec *spec, pid_t task)
{
	bool tracks = spec->event == OP_NONE;
	/* Tracking watches every process, since any may move into the cgroup. */
	bool in_cgroup = attachment->target.kind == OPD_TARGET_CGROUP && !tracks;
	struct opd_counter_request request = {
		.spec = spec,
		.name = attachment->events->events.items[tracks ? 0 : spec->event].info.name,
		.pid = task,
		.cgroup = in_cgroup,
		.door = attachment->door,
		.ring_size = attachment->plan.ring_sizes[spec->ring],
		.epoll_fd = tracks ? attachment->wakeup.fd : attachment->epoll_fd,
	};

	OP_TRY(opd_percpu_open(percpu, &request));
	if (!spec->has_notes || percpu->notes_spec)
		return NULL;

	OP_AUTO(op_error) *error = opd_percpu_open_notes(percpu, spec, attachment->door);

	/* A task has counters on CPUs that are offline too. */
	return error && (error->code != ENODEV || task < 0) ? op_steal(error) : NULL;
}

static struct op_error *open_specs(struct opd_attachment *attachment, struct opd_percpu *percpu,
				   pid_t task)
{
	op_for_each (spec, &attachment->plan.specs)
		if (!spec->cpus || op_cpu_list_has(spec->cpus, percpu->cpu))
			OP_TRY(open_spec(attachment, percpu, spec, task));
	return NULL;
}

static struct op_error *watch_cpu(struct opd_attachment *attachment, uint32_t cpu)
{
	struct opd_percpu percpu = { .cpu = cpu };
	struct op_error *error = open_specs(attachment, &percpu, -1);

	if (error)
		opd_percpu_deinit(&percpu);
	else
		op_vec_push(&attachment->percpus, percpu);
	return error;
}

struct op_error *opd_attach_cpu(struct opd_attachment *attachment, uint32_t cpu)
{
	OP_TRY(watch_cpu(attachment, cpu));

	struct opd_percpu *percpu = &attachment->percpus.items[attachment->percpus.count - 1];

	op_for_each (spec, &attachment->plan.specs)
		if (spec->cpus && attachment->events->events.items[spec->event].targets.count > 1 &&
		    !is_listed(&attachment->plan, spec->event, cpu))
			op_error_destroy(open_spec(attachment, percpu, spec, -1));
	return NULL;
}

static struct op_error *watch_cpus(struct opd_attachment *attachment,
				   const struct op_u32_vec *online)
{
	op_for_each (cpu, online) {
		OP_AUTO(op_error) *error = watch_cpu(attachment, *cpu);

		/* ENODEV: it has just gone offline. */
		if (error && (error->code != ENODEV || online->count == 1))
			return op_steal(error);
	}
	if (!attachment->percpus.count)
		return op_error_new(ENODEV, "no CPU that is online takes these events");
	return NULL;
}

/* A task's counters outlast hotplug, so it is given them even on CPUs that are offline. */
static void add_task_percpus(struct opd_attachment *attachment, const struct op_u32_vec *online)
{
	OP_AUTO_FREE char *text = op_file_read_value(AT_FDCWD, "/sys/devices/system/cpu/present");
	OP_AUTO_FREE struct op_u32_vec present = { 0 };
	OP_AUTO(op_error) *error = op_cpu_list_parse(text ? text : "", &present);
	const struct op_u32_vec *cpus = error || present.count < online->count ? online : &present;

	op_for_each (cpu, cpus)
		op_vec_push(&attachment->percpus, { .cpu = *cpu });
}

static struct op_error *follow_task(struct opd_attachment *attachment, pid_t task,
				    const struct op_u32_vec *online)
{
	op_for_each (percpu, &attachment->percpus) {
		OP_AUTO(op_error) *error = open_specs(attachment, percpu, task);

		if (error && (error->code == ENOBUFS || op_cpu_list_has(online, percpu->cpu)))
			return op_steal(error);
	}
	attachment->task_count++;
	return NULL;
}

/* A descendant may be another user's, or have privileges that put it out of reach. */
static struct op_error *follow_thread(void *context, uint32_t tid)
{
	const struct following *following = context;
	struct opd_attachment *attachment = following->attachment;
	OP_AUTO(op_error) *error = follow_task(attachment, (pid_t)tid, following->online);

	if (!error || error->code == ESRCH ||
	    (attachment->task_count && (error->code == EACCES || error->code == EPERM)))
		return NULL;
	return op_steal(error);
}

/*
 * A thread that starts meanwhile has inherited all, some or none of its parent's counters, and
 * nothing says which. So it is given its own, and each CPU keeps the samples of just one set.
 */
static struct op_error *follow_process(struct opd_attachment *attachment,
				       const struct op_u32_vec *online)
{
	bool grew;

	OP_TRY(opd_target_visit(&attachment->target, follow_thread,
				&(struct following){ attachment, online }, &grew));
	if (!attachment->task_count)
		return op_error_new(ESRCH, "process %d has ended", attachment->target.pid);
	op_for_each (percpu, &attachment->percpus)
		percpu->may_overlap = grew;
	return NULL;
}

static struct op_error *attach_once(struct opd_attachment *attachment,
				    const struct op_u32_vec *online)
{
	if (attachment->plan.watches_cpus || !opd_target_is_tasks(&attachment->target))
		return watch_cpus(attachment, online);
	add_task_percpus(attachment, online);
	if (attachment->target.kind == OPD_TARGET_PROCESS)
		return follow_process(attachment, online);
	return follow_task(attachment, attachment->target.pid, online);
}

struct op_error *opd_attach_all(struct opd_attachment *attachment)
{
	OP_AUTO_FREE struct op_u32_vec online = { 0 };

	OP_TRY(op_cpu_list_online(NULL, &online));
	for (;;) {
		OP_AUTO(op_error) *error = attach_once(attachment, &online);

		if (!error)
			return NULL;
		opd_detach_all(attachment);
		if (error->code != ENOBUFS || !opd_plan_shrink(&attachment->plan))
			return op_steal(error);
	}
}

void opd_detach_all(struct opd_attachment *attachment)
{
	op_for_each (percpu, &attachment->percpus)
		opd_percpu_deinit(percpu);
	op_vec_deinit(&attachment->percpus);
	attachment->task_count = 0;
}
