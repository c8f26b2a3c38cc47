/* Makes a list of events: each is resolved, given its rate and tried, or replaced by a fallback. */
#include "libop/event/event.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/base/buf.h"
#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/event/cpu.h"
#include "libop/event/names.h"
#include "libop/event/trial.h"
#include "libop/event/waits.h"

/* OProfile's RTC_INTERRUPTS takes a rate where every other event takes a count. */
#define RTC_EVENT "RTC_INTERRUPTS"
#define RTC_MAX_HZ 8192

void op_event_deinit(struct op_event *event)
{
	op_for_each (target, &event->targets)
		op_vec_deinit(&target->cpus);
	op_vec_deinit(&event->targets);
	*event = (struct op_event){ 0 };
}

uint64_t op_event_cycles_per_second(const struct op_event_options *options)
{
	enum { USUAL_MHZ = 2500 };
	double mhz = options->cpu_mhz > 0 ? options->cpu_mhz : op_cpu_mhz();

	return (uint64_t)((mhz >= 1 ? mhz : (double)USUAL_MHZ) * 1e6);
}

/* The kernel lowers its limit by itself when interrupts are slow, even below our default. */
static struct op_error *choose_frequency(const struct op_event_options *options, const char *name,
					 uint32_t *frequency_hz)
{
	long limit = op_perf_setting("max_sample_rate", INT32_MAX);

	*frequency_hz = *frequency_hz ?: OP_DEFAULT_FREQUENCY_HZ;
	if (limit < 1 || *frequency_hz <= (uint64_t)limit)
		return NULL;
	if (*frequency_hz > OP_DEFAULT_FREQUENCY_HZ)
		return op_error_new(ERANGE,
				    "cannot sample %s at %u Hz, as the kernel allows %ld; ask for "
				    "less, or raise kernel.perf_event_max_sample_rate",
				    name, *frequency_hz, limit);
	*frequency_hz = (uint32_t)limit;
	op_notify(options->notifier, OP_INFO, "the kernel allows %s only %ld samples a second",
		  name, limit);
	return NULL;
}

static struct op_error *set_rate(const struct op_event_options *options,
				 const struct op_event_spec *spec, uint32_t frequency_hz,
				 struct op_event *event)
{
	uint64_t least = op_event_min_count(event->traits);

	if (options->counting)
		return NULL;
	if (spec->count && spec->count < least)
		return op_error_new(
			ERANGE, "the count of %s must be at least %" PRIu64 "%s, not %" PRIu64,
			spec->name, least, event->traits & OP_TRAIT_CLOCK ? " nanoseconds" : "",
			spec->count);
	if (!spec->count)
		OP_TRY(choose_frequency(options, spec->name, &frequency_hz));
	event->info.count = spec->count;
	event->info.frequency_hz = spec->count ? 0 : frequency_hz;
	op_for_each (target, &event->targets) {
		target->attr.freq = !spec->count;
		target->attr.sample_period = spec->count ?: frequency_hz;
	}
	return NULL;
}

static struct op_error *build(struct op_resolver *resolver, struct op_event_spec *spec,
			      uint32_t frequency_hz, struct op_event *event)
{
	OP_TRY(op_resolve(resolver, spec, event));
	OP_TRY(set_rate(resolver->options, spec, frequency_hz, event));
	return op_event_try(resolver, spec, event);
}

/* Turns `spec`, which asks for cycles, into the timer at the like rate. */
static struct op_error *build_timer(struct op_resolver *resolver, struct op_event_spec *spec,
				    uint32_t frequency_hz, struct op_event *event)
{
	double cycles_per_ns = (double)op_event_cycles_per_second(resolver->options) / OP_SECOND;
	double period_ns = OP_MIN((double)spec->count / cycles_per_ns, (double)OP_DAY);

	*spec = (struct op_event_spec){
		.name = "cpu-clock",
		.unit_mask = "",
		.count = spec->count ? OP_MAX((uint64_t)period_ns, OP_SECOND / OP_MAX_FALLBACK_HZ) :
				       0,
		.kernel = spec->kernel,
		.user = spec->user,
	};
	op_event_deinit(event);
	return build(resolver, spec, frequency_hz, event);
}

static void announce_timer(const struct op_event_options *options, const char *requested,
			   const struct op_event *event)
{
	const struct op_event_info *info = &event->info;
	double rate_hz = info->count ? (double)OP_SECOND / (double)info->count : info->frequency_hz;

	if (options->counting)
		op_notify(options->notifier, OP_WARNING,
			  "this machine has no hardware counter for %s; counting cpu-clock "
			  "(nanoseconds) instead",
			  requested);
	else
		op_notify(options->notifier, OP_WARNING,
			  "this machine has no hardware counter for %s; sampling cpu-clock at "
			  "%.4g Hz instead",
			  requested, rate_hz);
}

static struct op_error *convert_rtc(struct op_event_spec *spec)
{
	if (spec->count > RTC_MAX_HZ)
		return op_error_new(ERANGE,
				    "the count of " RTC_EVENT " is samples a second, at most %d; "
				    "or write cpu-clock:NANOSECONDS",
				    RTC_MAX_HZ);
	spec->name = "cpu-clock";
	spec->count = spec->count ? OP_SECOND / spec->count : 0;
	return NULL;
}

/* NAME[:COUNT[:MASK]], by which reports can still choose an event that was replaced. */
static const char *describe_request(struct op_resolver *resolver, const char *name,
				    const struct op_event_spec *spec)
{
	OP_AUTO_BUF text = { 0 };
	uint64_t mask;

	op_buf_puts(&text, name);
	if (spec->count)
		op_buf_printf(&text, ":%" PRIu64, spec->count);
	if (spec->count && op_parse_u64(spec->unit_mask, &mask) && mask)
		op_buf_printf(&text, ":0x%" PRIx64, mask);
	return op_intern(resolver->strings, op_buf_text(&text));
}

static struct op_error *build_with_fallback(struct op_resolver *resolver,
					    struct op_event_spec *spec, struct op_event *event)
{
	const struct op_event_options *options = resolver->options;
	bool is_default = strcasecmp(spec->name, "default") == 0;
	bool is_rtc = strcasecmp(spec->name, RTC_EVENT) == 0;
	const struct op_event_spec asked = *spec;

	if (!strcasecmp(spec->name, OP_WAIT_EVENT))
		return op_wait_event_create(options, spec, event);
	if (is_default)
		spec->name = options->wall ? "cpu-clock" : "cycles";
	if (is_rtc)
		OP_TRY(convert_rtc(spec));
	OP_AUTO(op_error) *error = build(resolver, spec, options->frequency_hz, event);
	const char *requested = spec->name;

	if (is_rtc)
		event->info.requested = describe_request(resolver, RTC_EVENT, &asked);
	if (!error || error->code != ENODEV || !(event->traits & OP_TRAIT_CYCLES))
		return op_steal(error);
	if (is_default)
		return build_timer(resolver, spec, options->frequency_hz, event);
	OP_TRY(build_timer(resolver, spec, OP_MIN(options->frequency_hz, OP_MAX_FALLBACK_HZ),
			   event));
	event->info.requested = describe_request(resolver, requested, &asked);
	announce_timer(options, requested, event);
	return NULL;
}

/* The clocks heed the modes when they sample, but count all time alike. */
static void settle_clock_modes(const struct op_event_options *options,
			       const struct op_event_spec *spec, struct op_event *event)
{
	if (!options->counting || !(event->traits & OP_TRAIT_CLOCK))
		return;
	event->info.flags |= OP_EVENT_KERNEL | OP_EVENT_USER;
	if (!spec->kernel || !spec->user)
		op_notify(options->notifier, OP_WARNING,
			  "%s counts time in the kernel and in user space alike", spec->name);
}

static void announce_partial(struct op_notifier notifier, const struct op_event *event)
{
	OP_AUTO_BUF kinds = { 0 };

	op_for_each (target, &event->targets)
		op_buf_printf(&kinds, "%s%s", kinds.count ? " and " : "", target->pmu);
	op_notify(notifier, OP_WARNING, "%s is counted only on the %s cores", event->info.name,
		  op_buf_text(&kinds));
}

/* Two such would be stored as one, with twice the samples. */
static bool is_listed(const struct op_event_list *list, const struct op_event_info *info)
{
	op_for_each (event, &list->events) {
		const struct op_event_info *other = &event->info;

		if (strcmp(other->name, info->name) == 0 && other->count == info->count &&
		    other->frequency_hz == info->frequency_hz && other->flags == info->flags &&
		    other->unit_mask == info->unit_mask &&
		    strcmp(other->description, info->description) == 0 &&
		    strcmp(other->unit_mask_description, info->unit_mask_description) == 0)
			return true;
	}
	return false;
}

static struct op_error *add_event(struct op_resolver *resolver, const char *text,
				  struct op_event_list *list, bool *lost_kernel)
{
	const struct op_event_options *options = resolver->options;
	struct op_event_spec spec;
	OP_AUTO_EVENT event = { 0 };

	OP_TRY(op_event_spec_parse(text, options->counting, &list->strings, &spec));
	OP_TRY(build_with_fallback(resolver, &spec, &event));
	if (event.info.flags & OP_EVENT_WAIT && op_wait_event_find(list))
		return op_error_new(EINVAL, OP_WAIT_EVENT " can be given only once");
	settle_clock_modes(options, &spec, &event);
	*lost_kernel |= spec.kernel && !(event.info.flags & OP_EVENT_KERNEL);
	if (event.partial)
		announce_partial(options->notifier, &event);
	if (!options->counting && is_listed(list, &event.info)) {
		op_notify(options->notifier, OP_WARNING, "%s comes twice, and is sampled once",
			  event.info.name);
		return NULL;
	}
	spec.kernel = event.info.flags & OP_EVENT_KERNEL;
	spec.user = event.info.flags & OP_EVENT_USER;
	OP_AUTO_FREE char *canonical = op_event_spec_format(&spec, options->counting);

	event.spec = op_intern(&list->strings, canonical);
	op_vec_push(&list->events, event);
	event = (struct op_event){ 0 };
	return NULL;
}

static struct op_error *split_specs(const struct op_event_options *options,
				    struct op_string_vec *ret)
{
	for (size_t i = 0; i < options->spec_count; i++) {
		size_t before = ret->count;

		op_event_spec_split(options->specs[i], ret);
		if (ret->count == before)
			return op_error_new(EINVAL,
					    "the list of events is empty; `ophelp` lists them");
	}
	if (!ret->count)
		op_vec_push(ret, op_strdup("default"));

	bool lacks_waits = options->wall;

	op_for_each (text, ret)
		lacks_waits &= !op_wait_is_named(*text);
	if (lacks_waits)
		op_vec_push(ret, op_strdup(OP_WAIT_EVENT));
	if (ret->count > OP_MAX_EVENTS)
		return op_error_new(E2BIG, "%zu events are too many; at most %d can be had at once",
				    ret->count, OP_MAX_EVENTS);
	return NULL;
}

struct op_error *op_event_list_create(const struct op_event_options *options,
				      struct op_event_list **ret)
{
	OP_AUTO(op_event_list) *list = op_new(struct op_event_list);
	OP_AUTO(op_resolver) *resolver = NULL;
	OP_AUTO_STRINGS texts = { 0 };
	bool lost_kernel = false;

	OP_TRY(split_specs(options, &texts));
	OP_TRY(op_resolver_create(options, &list->strings, &resolver));
	op_for_each (text, &texts)
		OP_TRY(add_event(resolver, *text, list, &lost_kernel));
	if (lost_kernel)
		op_notify(options->notifier, OP_WARNING,
			  "%s user space only, as perf_event_paranoid is %ld; the kernel needs "
			  "root, or `sysctl kernel.perf_event_paranoid=1`",
			  options->counting ? "counting" : "profiling",
			  op_perf_setting("paranoid", 2));
	*ret = op_steal(list);
	return NULL;
}

void op_event_list_destroy(struct op_event_list *list)
{
	if (!list)
		return;
	op_for_each (event, &list->events)
		op_event_deinit(event);
	op_vec_deinit(&list->events);
	op_interner_deinit(&list->strings);
	free(list);
}

char *op_event_format(const struct op_event *event)
{
	return op_strdup(event->spec);
}
