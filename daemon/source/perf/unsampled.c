#include "daemon/source/perf/unsampled.h"

#include "daemon/source/perf/losses.h"
#include "libop/base/clock.h"

/* Beyond this they are forgotten, each with less than a period that it was owed. */
enum { MAX_APPLICATIONS = 4096 };

/* Amounts are in the event's own unit, which for a timer is the nanosecond. */
struct event_usage {
	const struct opd_spec *spec;
	bool counts_all_time; /* it is a timer, and both modes were asked for */
	int64_t sampled, charged;
	uint64_t exit_value, exit_running_ns; /* the sums of the threads' totals */
	uint64_t missed; /* samples, as tallied */
};

struct thread_usage {
	uint64_t key; /* its id, and the event */
	int64_t sampled;
	UT_hash_handle hh;
};

struct opd_member_usage {
	struct thread_usage *threads;
	struct opd_task_label label;
	char *application; /* the label's */
	struct {
		int64_t sampled, charged;
		int64_t left_by_exits;
	} events[];
};

struct application {
	const char *name;
	struct opd_task_label last; /* the task that its next samples are counted under */
	uint64_t exits; /* of its processes, since the family's time was last settled */
	int64_t owed[OP_MAX_EVENTS];
};

struct opd_unsampled {
	struct opd_unsampled_options options;
	size_t event_count;
	struct event_usage events[OP_MAX_EVENTS];
	OP_TABLE(struct application) applications;
	struct op_interner names;
	uint64_t cgroup_id; /* of the last sample */
	uint64_t tallied_cpu_ns;
};

static bool follows_tasks(const struct opd_unsampled *unsampled)
{
	return !unsampled->options.plan->watches_cpus;
}

static struct opd_member_usage *usage_of(const struct opd_unsampled *unsampled,
					 struct opd_member *member)
{
	if (!member->usage)
		member->usage = op_calloc(1, sizeof(*member->usage) +
						     unsampled->event_count *
							     sizeof(*member->usage->events));
	return member->usage;
}

static uint64_t thread_key(int32_t tid, uint32_t event)
{
	return (uint64_t)event << 32 | (uint32_t)tid;
}

static struct thread_usage *find_thread(const struct opd_member_usage *usage, uint64_t key)
{
	struct thread_usage *thread;

	HASH_FIND(hh, usage->threads, &key, sizeof(key), thread);
	return thread;
}

static void drop_thread(struct opd_member_usage *usage, struct thread_usage *thread)
{
	HASH_DEL(usage->threads, thread);
	free(thread);
}

/*
 * The last that is heard of an exec that makes the kernel drop a task's events is its new name. Of
 * a process that was out of reach from the start, nothing is heard.
 */
static void find_label(struct opd_unsampled *unsampled, struct opd_member *member)
{
	struct opd_member_usage *usage = usage_of(unsampled, member);
	struct opd_task_label *label = &usage->label;
	char buffer[OPD_COMM_SIZE + 2];

	label->pid = member->pid;

	const struct opd_host *host = unsampled->options.family->host;
	bool has_program = opd_pipeline_label(unsampled->options.pipeline, label, buffer);
	OP_AUTO_FREE char *comm =
		*label->comm ? NULL : host->process_name(host->context, member->pid);

	if (comm)
		snprintf(label->comm, sizeof(label->comm), "%s", comm);
	free(usage->application);
	label->application = usage->application =
		comm || (!has_program && member->main_thread_left && *label->comm) ?
			op_asprintf("[%s]", label->comm) :
			op_strdup(label->application);
}

static struct application *application_of(struct opd_unsampled *unsampled,
					  struct opd_member *member)
{
	const struct opd_member_usage *usage = usage_of(unsampled, member);

	if (!usage->application || !member->main_thread_left)
		find_label(unsampled, member);

	const char *name = op_intern(&unsampled->names, usage->application);
	struct application *application =
		op_table_row(&unsampled->applications, last, { .name = name });

	application->last = usage->label;
	application->last.application = name;
	application->last.cgroup_id = usage->label.cgroup_id ?: unsampled->cgroup_id;
	return application;
}

/* At a frequency, this is the period that the kernel would have settled on. 0 if not known. */
static int64_t period_of(const struct event_usage *event)
{
	const struct perf_event_attr *attr = &event->spec->attr;
	uint64_t period = opd_attr_fixed_period(attr);

	if (!period && event->exit_running_ns && attr->sample_freq)
		period = OP_MAX((uint64_t)((double)event->exit_value * OP_SECOND /
					   (double)event->exit_running_ns /
					   (double)attr->sample_freq),
				1);
	return (int64_t)period;
}

static void charge(struct opd_unsampled *unsampled, struct application *application, size_t id,
		   int64_t amount)
{
	struct event_usage *event = &unsampled->events[id];
	int64_t period = period_of(event);

	event->charged += amount;
	application->owed[id] += amount;
	if (!period || application->owed[id] < period)
		return;

	int64_t samples = application->owed[id] / period;

	application->owed[id] -= samples * period;
	opd_pipeline_count_unsampled(unsampled->options.pipeline, event->spec->pipeline_event,
				     &application->last, (uint64_t)samples, (uint64_t)period);
}

/*
 * What it is owed and has not been charged. The two measures overlap, so the greater stands. But a
 * timer's total also has the time that a hypervisor took, which the process's clock leaves out.
 */
static int64_t still_owed(const struct opd_unsampled *unsampled, struct opd_member *member,
			  size_t id)
{
	const struct opd_member_usage *usage = usage_of(unsampled, member);
	int64_t owed = usage->events[id].left_by_exits;

	if (unsampled->events[id].counts_all_time) {
		int64_t sampled = usage->events[id].sampled;
		uint64_t most = op_excess(opd_member_most_cpu_ns(member), (uint64_t)sampled);

		if (owed > 0 && (uint64_t)owed > most)
			owed = (int64_t)most;
		owed = OP_MAX(owed, (int64_t)(member->cpu_ns - member->first_cpu_ns) - sampled);
	}
	return owed - usage->events[id].charged;
}

static void charge_member(struct opd_unsampled *unsampled, struct opd_member *member)
{
	for (size_t id = 0; id < unsampled->event_count; id++) {
		int64_t amount = still_owed(unsampled, member, id);

		/* A sample that came of another task's period is paid back only at the end. */
		if (!amount || (amount < 0 && !member->has_gone))
			continue;
		member->usage->events[id].charged += amount;
		charge(unsampled, application_of(unsampled, member), id, amount);
	}
}

static void member_leaves(void *context, struct opd_member *member)
{
	struct opd_unsampled *unsampled = context;
	struct thread_usage *thread, *next;

	if (!member->usage)
		return;
	if (member->has_gone)
		application_of(unsampled, member)->exits++;
	HASH_ITER (hh, member->usage->threads, thread, next)
		drop_thread(member->usage, thread);
	free(member->usage->application);
	free(member->usage);
}

struct opd_unsampled *opd_unsampled_create(const struct opd_unsampled_options *options)
{
	struct opd_unsampled *unsampled = op_new(struct opd_unsampled);

	unsampled->options = *options;
	unsampled->event_count = options->events->events.count;
	op_for_each (spec, &options->plan->specs) {
		if (spec->event == OP_NONE)
			continue;

		bool has_kernel = !spec->attr.exclude_kernel ||
				  options->events->events.items[spec->event].kernel_forbidden;

		unsampled->events[spec->event] =
			(struct event_usage){ spec, opd_attr_is_clock(&spec->attr) && has_kernel &&
							    !spec->attr.exclude_user };
	}
	options->family->member_leaves = member_leaves;
	options->family->context = unsampled;
	return unsampled;
}

void opd_unsampled_destroy(struct opd_unsampled *unsampled)
{
	if (!unsampled)
		return;
	op_table_deinit(&unsampled->applications);
	op_interner_deinit(&unsampled->names);
	free(unsampled);
}

static uint32_t event_of_stream(const struct opd_plan *plan, uint32_t stream)
{
	op_for_each (spec, &plan->specs)
		if (spec->stream == stream)
			return spec->event;
	return OP_NONE;
}

static void follow_sample(struct opd_unsampled *unsampled, struct opd_member *member,
			  const struct opd_record *record)
{
	uint32_t id = event_of_stream(unsampled->options.plan, record->stream);
	int64_t period = (int64_t)record->sample.weight;

	if (id == OP_NONE)
		return;
	unsampled->events[id].sampled += period;
	if (!member || !follows_tasks(unsampled))
		return;

	struct opd_member_usage *usage = usage_of(unsampled, member);
	struct thread_usage *thread = find_thread(usage, thread_key(record->tid, id));

	if (!thread) {
		thread = op_new(struct thread_usage);
		thread->key = thread_key(record->tid, id);
		HASH_ADD(hh, usage->threads, key, sizeof(thread->key), thread);
	}
	thread->sampled += period;
	usage->events[id].sampled += period;
	usage->label.cgroup_id = unsampled->cgroup_id = record->sample.cgroup_id;
}

void opd_unsampled_follow(struct opd_unsampled *unsampled, const struct opd_record *record)
{
	struct opd_member *member = opd_family_find(unsampled->options.family, record->pid);

	if (record->type == PERF_RECORD_SAMPLE)
		follow_sample(unsampled, member, record);
	/* In a storm of processes, the tracker forgets this one before it is charged. */
	else if (record->type == PERF_RECORD_EXIT && record->pid == record->tid && member &&
		 follows_tasks(unsampled))
		find_label(unsampled, member);
}

void opd_unsampled_exit(struct opd_unsampled *unsampled, const struct opd_exit_total *total)
{
	struct opd_member *member = opd_family_find(unsampled->options.family, total->pid);
	struct event_usage *event = &unsampled->events[total->event];

	if (!member)
		return;

	struct opd_member_usage *usage = usage_of(unsampled, member);
	struct thread_usage *thread = find_thread(usage, thread_key(total->tid, total->event));
	int64_t period = period_of(event);
	int64_t left = (int64_t)total->value - (thread ? thread->sampled : 0);

	if (thread)
		drop_thread(usage, thread);
	event->exit_value += total->value;
	event->exit_running_ns += total->running_ns;
	/*
	 * A timer counts in both modes, so beyond its last period it has time that was not wanted.
	 */
	if (period && opd_attr_is_clock(&event->spec->attr) && !event->counts_all_time)
		left = (int64_t)total->value % period;
	usage->events[total->event].left_by_exits += left;
}

void opd_unsampled_charge(struct opd_unsampled *unsampled)
{
	if (!follows_tasks(unsampled))
		return;
	for (struct opd_member *member = unsampled->options.family->members; member;
	     member = member->hh.next)
		charge_member(unsampled, member);
}

static void share_among_exits(struct opd_unsampled *unsampled, size_t id)
{
	const struct event_usage *event = &unsampled->events[id];
	int64_t rest = (int64_t)unsampled->options.family->cpu_ns - event->sampled - event->charged;
	uint64_t exits = 0;

	op_for_each (application, &unsampled->applications)
		exits += application->exits;
	if (rest <= 0 || !exits)
		return;
	op_for_each (application, &unsampled->applications)
		charge(unsampled, application, id,
		       rest / (int64_t)exits * (int64_t)application->exits);
}

static void tally_missed(struct opd_unsampled *unsampled, struct event_usage *event, uint64_t lost)
{
	int64_t period = period_of(event);
	struct opd_stretch stretch = {
		.counted = { .value = unsampled->options.family->cpu_ns, .lost = lost },
		.taken = period ? (uint64_t)(event->sampled / period) : 0,
	};
	uint64_t missed = opd_stretch_missed(&stretch, &event->spec->attr);

	if (missed <= event->missed)
		return;
	opd_pipeline_tally(unsampled->options.pipeline, event->spec->pipeline_event,
			   OP_KERNEL_MISSED, missed - event->missed);
	event->missed = missed;
}

void opd_unsampled_settle(struct opd_unsampled *unsampled, const uint64_t lost[OP_MAX_EVENTS])
{
	uint64_t cpu_ns = unsampled->options.family->cpu_ns;

	for (size_t id = 0; id < unsampled->event_count; id++) {
		struct event_usage *event = &unsampled->events[id];

		if (!event->spec)
			continue;
		opd_pipeline_tally(unsampled->options.pipeline, event->spec->pipeline_event,
				   OP_TIME_CPU_NS, cpu_ns - unsampled->tallied_cpu_ns);
		if (event->counts_all_time && follows_tasks(unsampled))
			share_among_exits(unsampled, id);
		else if (event->counts_all_time)
			tally_missed(unsampled, event, lost[id]);
	}
	unsampled->tallied_cpu_ns = cpu_ns;
	op_for_each (application, &unsampled->applications)
		application->exits = 0;
	if (unsampled->applications.count >= MAX_APPLICATIONS) {
		op_table_deinit(&unsampled->applications);
		op_interner_deinit(&unsampled->names);
	}
}
