#include "libop/event/trial.h"

#include <errno.h>

#include "libop/base/text.h"
#include "libop/event/cpu.h"
#include "libop/event/names.h"

struct trial {
	const struct op_resolver *resolver;
	const struct op_event_spec *spec;
	const struct op_event *event;
	const char *pmu;
	struct op_perf_scope scope;
	int code; /* of the attempt that stands */
};

static bool is_forbidden(int code)
{
	return code == EACCES || code == EPERM;
}

static bool is_unsupported(int code)
{
	return code == ENOENT || code == EOPNOTSUPP || code == EINVAL || code == ENODEV ||
	       code == ENXIO;
}

static int try_open(const struct trial *trial, struct perf_event_attr attr)
{
	const struct op_event_options *options = trial->resolver->options;

	attr.disabled = 1;
	if (options->cpu_type)
		return 0;
	if (options->try_open)
		return options->try_open(&attr, trial->scope);
	OP_AUTO_CLOSE int fd = op_perf_open(&attr, trial->scope);

	return fd < 0 ? errno : 0;
}

/*
 * Before Linux 6.6, Arm took no PMU in a generic event's config, and went by the CPU. Intel's
 * cpu_core and cpu_atom have always taken one.
 */
static bool may_omit_pmu(const struct trial *trial, const struct perf_event_attr *attr)
{
	return (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE) &&
	       attr->config > PERF_HW_EVENT_MASK && !op_starts_with(trial->pmu, "cpu_");
}

/*
 * Changes `attr` only to a form that opens. Guests are left out if the PMU can do that: their code
 * cannot be named, KVM lends no PMU to a guest while an event counts in guests, and Apple's PMUs
 * insist on it. AMD's IBS is one that cannot.
 */
static int try_forms(const struct trial *trial, struct perf_event_attr *attr)
{
	enum { WITH_GUESTS = 1, WITHOUT_PMU = 2 };
	unsigned last = !trial->event->on_cores	  ? 0 :
			may_omit_pmu(trial, attr) ? WITHOUT_PMU | WITH_GUESTS :
						    WITH_GUESTS;
	int first_code = 0;

	for (unsigned fallbacks = 0; fallbacks <= last; fallbacks++) {
		struct perf_event_attr form = *attr;

		form.exclude_guest = trial->event->on_cores && !(fallbacks & WITH_GUESTS);
		if (fallbacks & WITHOUT_PMU)
			form.config &= PERF_HW_EVENT_MASK;

		int code = try_open(trial, form);

		if (!code)
			*attr = form;
		if (!is_unsupported(code))
			return code;
		first_code = first_code ?: code;
	}
	return first_code;
}

static int try_modes(const struct trial *trial, struct perf_event_attr *attr)
{
	int code = try_forms(trial, attr);

	if (!is_forbidden(code) || attr->exclude_kernel || attr->exclude_user ||
	    trial->scope.pid == -1 || trial->event->traits & OP_TRAIT_KERNEL_ONLY)
		return code;
	struct perf_event_attr user_only = *attr;

	user_only.exclude_kernel = user_only.exclude_hv = 1;
	int user_code = try_forms(trial, &user_only);

	/* A PMU that cannot tell the modes apart is only forbidden, not missing. */
	if (user_code == EINVAL && !trial->event->on_cores)
		return code;
	*attr = user_only;
	return user_code;
}

static uint32_t first_online_cpu(const char *sysfs)
{
	OP_AUTO_FREE struct op_u32_vec cpus = { 0 };

	op_error_destroy(op_cpu_list_online(sysfs, &cpus));
	return cpus.count ? cpus.items[0] : 0;
}

static struct op_perf_scope trial_scope(const struct op_event_options *options,
					const struct op_event_target *target)
{
	struct op_perf_scope scope = { .pid = options->whole_cpus ? -1 : 0, .cpu = -1 };

	if (target->cpus.count)
		scope.cpu = (int)target->cpus.items[0];
	else if (options->whole_cpus)
		scope.cpu = (int)first_online_cpu(options->sysfs);
	return scope;
}

/* The event is tried without precision first, so that a refusal can say which it was. */
static struct op_error *try_precision(const struct trial *trial, struct op_event_target *target)
{
	const struct op_event_spec *spec = trial->spec;
	unsigned most = trial->resolver->options->cpu_type ?
				OP_MAX_PRECISION :
				OP_MIN(target->max_precision, OP_MAX_PRECISION);

	if (trial->resolver->options->counting)
		return NULL;
	if (!spec->best_precision)
		most = OP_MIN(most, spec->precision);
	for (unsigned level = most; level >= OP_MAX(spec->precision, 1); level--) {
		struct perf_event_attr attr = target->attr;

		attr.precise_ip = level & OP_MAX_PRECISION;
		if (try_forms(trial, &attr) == 0) {
			target->attr = attr;
			return NULL;
		}
	}
	if (!spec->precision)
		return NULL;
	return op_error_new(ENOTSUP,
			    "this machine cannot sample %s as precisely as :%.*s asks; "
			    "write :P for the best that it has",
			    spec->name, (int)spec->precision, "ppp");
}

static struct op_error *refusal(const struct trial *trial, const struct perf_event_attr *attr)
{
	const char *name = trial->spec->name;
	struct perf_event_attr counter = *attr;

	if (!is_unsupported(trial->code))
		return op_perf_error(trial->code, name, attr, trial->scope);
	if (trial->event->on_cores && !trial->resolver->pmus.core_count)
		return op_error_new(ENODEV,
				    "this machine cannot count %s, as it has no hardware counters "
				    "(a virtual machine needs its PMU turned on); use cpu-clock, "
				    "or another event that `ophelp` lists",
				    name);
	counter.freq = 0;
	counter.sample_period = 0;
	if (attr->sample_period && try_forms(trial, &counter) == 0)
		return op_error_new(
			ENODEV, "this machine can count %s but not sample it; use ocount", name);
	counter.exclude_kernel = counter.exclude_user = counter.exclude_hv = 0;
	if ((attr->exclude_kernel || attr->exclude_user) && try_forms(trial, &counter) == 0)
		return op_error_new(ENOTSUP,
				    "%s cannot tell the kernel from user space; leave out KERNEL "
				    "and USER",
				    name);
	return op_error_new(ENODEV,
			    "this machine cannot count %s; `ophelp` lists the events that it can",
			    name);
}

static struct op_error *try_target(struct trial *trial, struct op_event_target *target)
{
	target->attr.exclude_kernel = !trial->spec->kernel;
	target->attr.exclude_user = !trial->spec->user;
	target->attr.exclude_hv = !trial->spec->kernel || !trial->spec->user;
	trial->pmu = target->pmu;
	trial->scope = trial_scope(trial->resolver->options, target);
	trial->code = try_modes(trial, &target->attr);
	return trial->code ? refusal(trial, &target->attr) : try_precision(trial, target);
}

static uint32_t flags_of(const struct op_event *event)
{
	uint32_t flags = OP_EVENT_PRECISE | (event->traits & OP_TRAIT_CLOCK ? OP_EVENT_CLOCK : 0);

	op_for_each (target, &event->targets) {
		flags |= target->attr.exclude_kernel ? 0 : OP_EVENT_KERNEL;
		flags |= target->attr.exclude_user ? 0 : OP_EVENT_USER;
		if (!target->attr.precise_ip)
			flags &= ~(uint32_t)OP_EVENT_PRECISE;
	}
	return flags;
}

struct op_error *op_event_try(const struct op_resolver *resolver, const struct op_event_spec *spec,
			      struct op_event *event)
{
	struct trial trial = { .resolver = resolver, .spec = spec, .event = event };
	OP_AUTO(op_error) *lacking = NULL;

	if (event->shared && !resolver->options->whole_cpus)
		return op_error_new(ENOTSUP,
				    "%s is counted for the whole machine and not for a task; use "
				    "--system-wide",
				    spec->name);
	if (event->traits & OP_TRAIT_KERNEL_ONLY && !spec->kernel)
		return op_error_new(ENOTSUP, "%s counts only in the kernel, so KERNEL must be 1",
				    spec->name);
	for (size_t i = 0; i < event->targets.count;) {
		struct op_error *error = try_target(&trial, &event->targets.items[i]);

		if (!error) {
			i++;
			continue;
		}
		if (error->code != ENODEV)
			return error;
		op_error_destroy(lacking);
		lacking = error;
		op_vec_deinit(&event->targets.items[i].cpus);
		op_vec_splice(&event->targets, i, 1, 0);
	}
	if (!event->targets.count)
		return op_steal(lacking);
	event->partial = event->on_cores && event->targets.count < resolver->pmus.core_count;
	event->info.flags = flags_of(event);
	event->kernel_forbidden = spec->kernel && !(event->info.flags & OP_EVENT_KERNEL);
	return NULL;
}
