#include "opcontrol/ocount/counters.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "libop/event/cpu.h"
#include "opcontrol/ocount/tasks.h"

/* Counters of one task on several CPUs are not read at one instant, so their times differ a bit. */
#define UNSCALED_SHARE 0.999

struct value {
	uint64_t count, enabled_ns, running_ns;
};

struct counter {
	int fd;
	uint32_t row_id;
	struct value last, change;
};

/* Counters that share one stretch of time between them: a task's on each CPU, or a single one. */
struct bundle {
	const struct op_event *event;
	OP_VEC(struct counter) counters;
};

struct ocount_counters {
	const struct ocount_plan *plan;
	struct op_u32_vec online;
	OP_VEC(struct bundle) bundles; /* by event */
};

static void add_bundle(struct ocount_counters *counters, const struct op_event *event)
{
	op_vec_push(&counters->bundles, { .event = event });
}

/* Adds to the last bundle. */
static struct op_error *open_counter(struct ocount_counters *counters,
				     const struct op_event_target *target,
				     struct op_perf_scope scope)
{
	const struct ocount_plan *plan = counters->plan;
	struct bundle *bundle = &counters->bundles.items[counters->bundles.count - 1];
	struct perf_event_attr attr = target->attr;

	attr.disabled = 1;
	attr.enable_on_exec = plan->target == OCOUNT_COMMAND;
	attr.inherit = plan->target == OCOUNT_COMMAND || plan->target == OCOUNT_PROCESSES;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	struct counter counter = { .fd = op_perf_open(&attr, scope) };

	/* A thread may end after it was listed. */
	if (counter.fd < 0 && errno == ESRCH && plan->target == OCOUNT_PROCESSES)
		return NULL;
	if (counter.fd < 0)
		return op_perf_error(errno, bundle->event->info.name, &attr, scope);
	if (plan->rows != OCOUNT_TOTAL)
		counter.row_id = (uint32_t)(plan->rows == OCOUNT_BY_CPU ? scope.cpu : scope.pid);
	op_vec_push(&bundle->counters, counter);
	return NULL;
}

static struct op_error *open_on_task(struct ocount_counters *counters, const struct op_event *event,
				     pid_t tid)
{
	add_bundle(counters, event);
	op_for_each (target, &event->targets) {
		const struct op_u32_vec *cpus =
			target->cpus.count ? &target->cpus : &counters->online;

		if (!target->cpus.count && counters->plan->rows != OCOUNT_BY_CPU) {
			OP_TRY(open_counter(counters, target,
					    (struct op_perf_scope){ .pid = tid, .cpu = -1 }));
			continue;
		}
		op_for_each (cpu, cpus)
			OP_TRY(open_counter(
				counters, target,
				(struct op_perf_scope){ .pid = tid, .cpu = (int)*cpu }));
	}
	return NULL;
}

static struct op_error *open_on_cpus(struct ocount_counters *counters, const struct op_event *event)
{
	const struct ocount_plan *plan = counters->plan;
	const struct op_u32_vec *cpus =
		plan->target == OCOUNT_CPUS ? &plan->ids : &counters->online;
	size_t before = counters->bundles.count;

	op_for_each (cpu, cpus) {
		if (!op_cpu_list_has(&counters->online, *cpu))
			return op_error_new(ENODEV,
					    "CPU %u is not online; /sys/devices/system/cpu/online "
					    "lists those that are",
					    *cpu);
		op_for_each (target, &event->targets) {
			if (target->cpus.count && !op_cpu_list_has(&target->cpus, *cpu))
				continue;
			add_bundle(counters, event);
			OP_TRY(open_counter(counters, target,
					    (struct op_perf_scope){ .pid = -1, .cpu = (int)*cpu }));
		}
	}
	if (counters->bundles.count == before)
		return op_error_new(ENODEV, "none of those CPUs counts %s; use --system-wide",
				    event->info.name);
	return NULL;
}

struct op_error *ocount_counters_create(const struct ocount_plan *plan,
					const struct op_event_list *events,
					struct ocount_counters **ret)
{
	OP_AUTO(ocount_counters) *counters = op_new(struct ocount_counters);
	OP_AUTO_FREE struct op_u32_vec tids = { 0 };

	counters->plan = plan;
	OP_TRY(op_cpu_list_online(NULL, &counters->online));
	OP_TRY(ocount_list_threads(plan, &tids));
	op_for_each (event, &events->events) {
		if (ocount_counts_cpus(plan))
			OP_TRY(open_on_cpus(counters, event));
		op_for_each (tid, &tids)
			OP_TRY(open_on_task(counters, event, (pid_t)*tid));
	}
	op_for_each (bundle, &counters->bundles)
		op_for_each (counter, &bundle->counters)
			if (plan->target != OCOUNT_COMMAND &&
			    ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
				return op_error_errno("cannot start %s", bundle->event->info.name);
	*ret = op_steal(counters);
	return NULL;
}

void ocount_counters_destroy(struct ocount_counters *counters)
{
	if (!counters)
		return;
	op_for_each (bundle, &counters->bundles) {
		op_for_each (counter, &bundle->counters)
			close(counter->fd);
		op_vec_deinit(&bundle->counters);
	}
	op_vec_deinit(&counters->bundles);
	op_vec_deinit(&counters->online);
	free(counters);
}

static uint64_t growth(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

/* The times of the result are the whole bundle's. */
static struct op_error *read_bundle(struct bundle *bundle, struct value *ret)
{
	op_for_each (counter, &bundle->counters) {
		struct value now, last = counter->last;

		if (read(counter->fd, &now, sizeof(now)) != sizeof(now))
			return op_error_errno("cannot read %s", bundle->event->info.name);
		counter->last = now;
		counter->change = (struct value){ growth(last.count, now.count),
						  growth(last.enabled_ns, now.enabled_ns),
						  growth(last.running_ns, now.running_ns) };
		ret->enabled_ns = OP_MAX(ret->enabled_ns, counter->change.enabled_ns);
		ret->running_ns += counter->change.running_ns;
	}
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct ocount_row *a = left, *b = right;

	return OP_COMPARE(a->event, b->event) ?: OP_COMPARE(a->id, b->id);
}

static void merge_rows(struct ocount_reading *reading)
{
	size_t count = 0;

	op_vec_sort(&reading->rows, compare_rows);
	op_for_each (row, &reading->rows) {
		if (!count || compare_rows(&reading->rows.items[count - 1], row) != 0) {
			reading->rows.items[count++] = *row;
			continue;
		}
		struct ocount_row *sum = &reading->rows.items[count - 1];

		sum->count += row->count;
		sum->enabled_ns += row->enabled_ns;
		sum->running_ns += row->running_ns;
	}
	reading->rows.count = count;
}

static void add_rows(const struct bundle *bundle, struct value times, bool on_cpus,
		     struct ocount_reading *reading)
{
	const struct op_event *event = bundle->event;
	bool takes_turns = event->on_cores || event->shared;
	bool missed =
		takes_turns && (double)times.running_ns < UNSCALED_SHARE * (double)times.enabled_ns;
	/* Time on a kind of core that lacks the event tells nothing of what it would have been. */
	bool scale = missed && times.running_ns && (on_cpus || !event->partial);

	reading->scaled |= scale;
	op_for_each (counter, &bundle->counters) {
		uint64_t count = counter->change.count;

		if (scale)
			count = (uint64_t)((long double)count * times.enabled_ns /
					   times.running_ns);
		op_vec_push(&reading->rows, { event, counter->row_id, count, times.enabled_ns,
					      missed ? times.running_ns : times.enabled_ns });
	}
}

struct op_error *ocount_counters_read(struct ocount_counters *counters, struct ocount_reading *ret)
{
	bool on_cpus = ocount_counts_cpus(counters->plan);

	op_for_each (bundle, &counters->bundles) {
		struct value times = { 0 };

		OP_TRY(read_bundle(bundle, &times));
		add_rows(bundle, times, on_cpus, ret);
		if (on_cpus)
			ret->active_ns = OP_MAX(ret->active_ns, times.enabled_ns);
		else if (bundle->event == counters->bundles.items[0].event)
			ret->active_ns += times.enabled_ns;
	}
	merge_rows(ret);
	return NULL;
}
