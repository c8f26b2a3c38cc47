#include "libop/event/resolve.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "libop/base/text.h"
#include "libop/event/cpu.h"
#include "libop/event/names.h"
#include "libop/event/suggest.h"

struct op_error *op_resolver_create(const struct op_event_options *options,
				    struct op_interner *strings, struct op_resolver **ret)
{
	OP_AUTO(op_resolver) *resolver = op_new(struct op_resolver);

	resolver->options = options;
	resolver->strings = strings;
	if (!options->cpu_type)
		op_pmus_init(&resolver->pmus, options->sysfs);
	else if (!op_resolver_model(resolver))
		return op_steal(resolver->model_error);
	*ret = op_steal(resolver);
	return NULL;
}

void op_resolver_destroy(struct op_resolver *resolver)
{
	if (!resolver)
		return;
	op_pmus_deinit(&resolver->pmus);
	op_model_destroy(resolver->model);
	op_error_destroy(resolver->model_error);
	free(resolver);
}

const struct op_model *op_resolver_model(struct op_resolver *resolver)
{
	if (!resolver->model && !resolver->model_error)
		resolver->model_error = op_model_create(resolver->options->cpu_type,
							resolver->strings, &resolver->model);
	return resolver->model;
}

/* `pmu` may be NULL. */
static void add_target(const struct op_resolver *resolver, const struct op_pmu *pmu,
		       struct op_event_code code, struct op_event *event)
{
	struct op_event_target target = {
		.attr = { .type = code.type,
			  .size = sizeof(target.attr),
			  .config = code.config[0],
			  .config1 = code.config[1],
			  .config2 = code.config[2] },
		.pmu = op_intern(resolver->strings, pmu ? pmu->name : ""),
	};

	if (pmu) {
		op_for_each (cpu, &pmu->cpus)
			op_vec_push(&target.cpus, *cpu);
		if (pmu->core)
			target.max_precision = op_pmu_max_precision(&resolver->pmus, pmu);
		event->on_cores |= pmu->core;
		event->shared |= pmu->shared;
	}
	op_vec_push(&event->targets, target);
}

/* Whether the unit mask is absent, 0 or `neutral`. */
static bool mask_is_plain(const struct op_event_spec *spec, uint64_t neutral)
{
	uint64_t value;

	return !*spec->unit_mask ||
	       (op_parse_u64(spec->unit_mask, &value) && (!value || value == neutral));
}

static struct op_error *no_such_mask(const struct op_resolver *resolver,
				     const struct op_event_spec *spec)
{
	uint64_t value;
	bool is_number = op_parse_u64(spec->unit_mask, &value);
	const char *advice = is_number == resolver->options->counting ?
				     is_number ? "counting takes no COUNT" : "COUNT is a number" :
				     "leave it out, or give 0";

	return op_error_new(EINVAL, "%s has no unit mask \"%s\" here; %s", spec->name,
			    spec->unit_mask, advice);
}

static void resolve_generic(const struct op_resolver *resolver,
			    const struct op_generic_event *generic, struct op_event *event)
{
	event->info.description = generic->description;
	event->traits = generic->traits;
	event->number = generic->config;
	event->on_cores = generic->type != PERF_TYPE_SOFTWARE;
	op_for_each (pmu, &resolver->pmus.all) {
		struct op_event_code code = { { generic->config }, generic->type };

		if (!pmu->core || !event->on_cores)
			continue;
		if (pmu->cpus.count)
			code.config[0] |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
		add_target(resolver, pmu, code, event);
	}
	if (!event->targets.count)
		add_target(resolver, NULL,
			   (struct op_event_code){ { generic->config }, generic->type }, event);
}

/* A numeric unit mask becomes the PMU's umask term, on those that have one. */
static struct op_error *resolve_terms(const struct op_resolver *resolver, const struct op_pmu *pmu,
				      const char *terms, struct op_event_spec *spec,
				      struct op_event *event)
{
	OP_AUTO_PMU_EVENT encoded = { 0 };
	OP_AUTO_BUF all = { 0 };

	op_buf_puts(&all, terms);
	if (!mask_is_plain(spec, 0)) {
		if (!op_parse_u64(spec->unit_mask, &event->info.unit_mask))
			return no_such_mask(resolver, spec);
		op_buf_printf(&all, ",umask=%s", spec->unit_mask);
	}
	OP_TRY(op_error_prefix(op_pmu_encode(pmu, op_buf_text(&all), &encoded), "bad event \"%s\"",
			       spec->name));
	OP_AUTO_FREE char *description =
		op_asprintf("Event 0x%" PRIx64 " of the %s PMU", encoded.code.config[0], pmu->name);

	if (!event->targets.count)
		event->info.description = op_intern(resolver->strings, description);
	if (encoded.label)
		event->info.name = op_intern(resolver->strings, encoded.label);
	event->number = encoded.code.config[0];
	event->unit = op_intern(resolver->strings, encoded.unit);
	event->scale = encoded.scale;
	spec->count = spec->count ?: encoded.period;
	add_target(resolver, pmu, encoded.code, event);
	return NULL;
}

static struct op_error *no_such_pmu(const struct op_resolver *resolver, const char *pmu_name,
				    const char *event_name)
{
	OP_AUTO_FREE char *nearest = op_suggest_pmus(&resolver->pmus, pmu_name);

	return op_error_new(ENODEV,
			    "this machine cannot count %s, as it has no PMU \"%s\"; %s`ophelp` "
			    "lists the events that it can",
			    event_name, pmu_name, nearest);
}

/* `text` is PMU/TERMS/. Of several PMUs, those that lack the event are passed over. */
static struct op_error *resolve_sysfs(const struct op_resolver *resolver, const char *text,
				      struct op_event_spec *spec, struct op_event *event)
{
	OP_AUTO_FREE char *pmu_name = op_strndup(text, strlen(text) - 1);
	char *terms = pmu_name + strcspn(pmu_name, "/");
	OP_AUTO(op_error) *first_error = NULL;

	if (*terms)
		*terms++ = '\0';
	op_for_each (pmu, &resolver->pmus.all) {
		if (!op_pmu_matches(pmu, pmu_name))
			continue;
		OP_AUTO(op_error) *error = resolve_terms(resolver, pmu, terms, spec, event);

		if (!first_error)
			first_error = op_steal(error);
	}
	if (event->targets.count)
		return NULL;
	return op_steal(first_error) ?: no_such_pmu(resolver, pmu_name, spec->name);
}

/* rNNNN or r0xNNNN, in hexadecimal. */
static bool parse_raw(const char *name, uint64_t *ret)
{
	if (tolower((unsigned char)*name) != 'r')
		return false;
	const char *digits = name + (strncasecmp(name + 1, "0x", 2) == 0 ? 3 : 1);
	OP_AUTO_FREE char *number = op_asprintf("0x%s", digits);

	return op_parse_u64(number, ret);
}

static struct op_error *resolve_raw(const struct op_resolver *resolver, uint64_t config,
				    struct op_event_spec *spec, struct op_event *event)
{
	OP_AUTO_FREE char *name = op_asprintf("r%" PRIx64, config);
	OP_AUTO_FREE char *text = op_asprintf("cpu/config=0x%" PRIx64 "/", config);

	spec->name = op_intern(resolver->strings, name);
	if (resolver->pmus.core_count)
		return resolve_sysfs(resolver, text, spec, event);
	if (!mask_is_plain(spec, 0))
		return no_such_mask(resolver, spec);
	event->info.description = "Raw event";
	event->number = config;
	event->on_cores = true;
	add_target(resolver, NULL, (struct op_event_code){ { config }, PERF_TYPE_RAW }, event);
	return NULL;
}

/*
 * The library may give only PERF_TYPE_RAW. It has then told the model by the first CPU, and its
 * codes could mean something else on another kind of core.
 */
static const struct op_pmu *pmu_for_type(const struct op_pmus *pmus, uint32_t type)
{
	const struct op_pmu *first = NULL;

	op_for_each (pmu, &pmus->all) {
		if (pmu->core && pmu->type == type)
			return pmu;
		if (pmu->core && (!pmu->cpus.count || op_cpu_list_has(&pmu->cpus, 0)))
			first = pmu;
	}
	return first;
}

static struct op_error *resolve_model(struct op_resolver *resolver, struct op_event_spec *spec,
				      struct op_event *event)
{
	const struct op_model *model = op_resolver_model(resolver);
	OP_AUTO_FREE struct op_model_encoding_vec encodings = { 0 };

	if (model)
		OP_TRY(op_model_encode(model, spec->name, spec->unit_mask, &encodings));
	op_for_each (encoding, &encodings) {
		const struct op_pmu *pmu = pmu_for_type(&resolver->pmus, encoding->code.type);

		if (pmu && pmu->cpus.count)
			encoding->code.type = pmu->type;
		if (!pmu || !op_pmu_lacks_code(pmu, encoding->code.config[0]))
			add_target(resolver, pmu, encoding->code, event);
	}
	if (!encodings.count)
		return NULL;
	if (!event->targets.count)
		return op_perf_error(ENOENT, spec->name, &(struct perf_event_attr){ 0 },
				     (struct op_perf_scope){ 0 });
	const struct op_model_encoding *first = encodings.items;

	if (strcasecmp(spec->name, first->event.name) == 0)
		spec->name = first->event.name;
	event->info.description = first->event.description;
	event->info.unit_mask = first->unit_mask;
	event->info.unit_mask_description = first->unit_mask_description;
	spec->best_precision |= first->precise && !spec->precision;
	event->number = first->event.number;
	event->on_cores = true;
	return NULL;
}

/* Adds no target if the CPU has no such event. */
static struct op_error *resolve_native(struct op_resolver *resolver, struct op_event_spec *spec,
				       struct op_event *event)
{
	if (mask_is_plain(spec, 0))
		op_for_each (pmu, &resolver->pmus.all)
			if (pmu->core && op_pmu_has_event(pmu, spec->name))
				OP_TRY(resolve_terms(resolver, pmu, spec->name, spec, event));
	return event->targets.count ? NULL : resolve_model(resolver, spec, event);
}

static struct op_error *resolve_alias(struct op_resolver *resolver,
				      const struct op_event_alias *alias,
				      struct op_event_spec *spec, struct op_event *event)
{
	const struct op_generic_event *generic = op_generic_event_find(alias->meaning ?: "");
	bool plain = mask_is_plain(spec, alias->unit_mask);
	bool universal = generic &&
			 (generic->traits & OP_TRAIT_CYCLES || generic->type == PERF_TYPE_SOFTWARE);
	bool has_cores = resolver->pmus.core_count || resolver->options->cpu_type;

	if (!strchr(alias->name, '*'))
		spec->name = alias->name;
	if (has_cores && !(plain && universal && !resolver->options->cpu_type)) {
		OP_AUTO(op_error) *error = resolve_native(resolver, spec, event);

		if (error && !(plain && alias->meaning))
			return op_steal(error);
		if (event->targets.count) {
			event->traits = generic && plain ? generic->traits : 0;
			return NULL;
		}
	}
	if (!alias->meaning)
		return op_error_new(ENODEV,
				    "this machine cannot count %s, which only some CPU models "
				    "have; `ophelp` lists the events that it can",
				    spec->name);
	/* With no counters, the event is refused or replaced whatever its mask. */
	if (!plain && (has_cores || !generic || generic->type == PERF_TYPE_SOFTWARE))
		return no_such_mask(resolver, spec);
	spec->unit_mask = "";
	if (!generic)
		return resolve_sysfs(resolver, alias->meaning, spec, event);
	resolve_generic(resolver, generic, event);
	return NULL;
}

static struct op_error *resolve_name(struct op_resolver *resolver, struct op_event_spec *spec,
				     struct op_event *event)
{
	const struct op_generic_event *generic = op_generic_event_find(spec->name);
	const struct op_event_alias *alias = op_event_alias_find(spec->name);
	uint64_t config;

	if (generic) {
		spec->name = generic->name;
		resolve_generic(resolver, generic, event);
		return mask_is_plain(spec, 0) ? NULL : no_such_mask(resolver, spec);
	}
	if (op_ends_with(spec->name, "/"))
		return resolve_sysfs(resolver, spec->name, spec, event);
	if (parse_raw(spec->name, &config))
		return resolve_raw(resolver, config, spec, event);
	if (alias)
		return resolve_alias(resolver, alias, spec, event);
	OP_TRY(resolve_native(resolver, spec, event));
	if (event->targets.count)
		return NULL;

	OP_AUTO_FREE char *nearest =
		op_suggest_events(&resolver->pmus, resolver->model, spec->name);
	struct op_error *error = op_error_new(
		ENOENT, "unknown event \"%s\"; %s`ophelp` lists the events", spec->name, nearest);

	if (!*nearest && islower((unsigned char)*spec->unit_mask))
		return op_error_advise(error, "tracepoints are for optrace");
	if (resolver->model_error && resolver->pmus.core_count)
		return op_error_advise(error, "%s", resolver->model_error->message);
	return error;
}

struct op_error *op_resolve(struct op_resolver *resolver, struct op_event_spec *spec,
			    struct op_event *ret)
{
	ret->info.requested = ret->info.unit_mask_description = ret->unit = "";
	ret->scale = 1;
	OP_TRY(resolve_name(resolver, spec, ret));
	ret->info.name = ret->info.name ?: spec->name;
	return NULL;
}
