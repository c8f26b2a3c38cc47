#include "libop/event/catalog.h"

#include <errno.h>

#include "libop/event/cpu.h"
#include "libop/event/names.h"
#include "libop/event/trial.h"
#include "libop/event/waits.h"

/* Above every PMU's least period, and a multiple of 16 as AMD's IBS wants. */
#define TRIAL_PERIOD 1000000

struct survey {
	struct op_catalog *catalog;
	struct op_resolver *resolver;
	struct op_event_options *options; /* the resolver's, which change from trial to trial */
};

const struct op_catalog_entry *op_catalog_find(const struct op_catalog *catalog, const char *name)
{
	op_for_each (entry, &catalog->entries)
		if (strcasecmp(entry->name, name) == 0)
			return entry;
	return NULL;
}

static bool opens(const struct survey *survey, struct op_event_spec spec, uint64_t period,
		  struct op_event *event)
{
	op_event_deinit(event);
	OP_AUTO(op_error) *error = op_resolve(survey->resolver, &spec, event);

	if (error)
		return false;
	op_for_each (target, &event->targets)
		target->attr.sample_period = period;
	survey->options->whole_cpus = event->shared;
	error = op_event_try(survey->resolver, &spec, event);
	if (error && (error->code == EACCES || error->code == EPERM || error->code == ENOSYS) &&
	    !survey->catalog->obstacle)
		survey->catalog->obstacle = op_intern(&survey->catalog->strings, error->message);
	return !error;
}

/* Returns the new entry, or NULL if the event does not open or is listed already. */
static struct op_catalog_entry *offer(const struct survey *survey, enum op_event_group group,
				      const char *name, const char *unit_mask)
{
	struct op_catalog *catalog = survey->catalog;
	struct op_event_spec spec = {
		.name = op_intern(&catalog->strings, name),
		.unit_mask = unit_mask,
		.kernel = true,
		.user = true,
	};
	OP_AUTO_EVENT event = { 0 };

	if (op_catalog_find(catalog, name))
		return NULL;
	bool can_sample = opens(survey, spec, TRIAL_PERIOD, &event);

	if (!can_sample && !opens(survey, spec, 0, &event))
		return NULL;
	catalog->has_counters |= event.on_cores;
	op_vec_push(&catalog->entries, { .name = spec.name,
					 .description = event.info.description,
					 .group = group,
					 .number = event.number,
					 .min_count = op_event_min_count(event.traits),
					 .can_sample = can_sample,
					 .shared = event.shared });
	return &catalog->entries.items[catalog->entries.count - 1];
}

static void offer_model(const struct survey *survey)
{
	const struct op_model *model = op_resolver_model(survey->resolver);
	OP_AUTO_FREE struct op_model_event_vec events = { 0 };

	if (!model) {
		survey->catalog->obstacle = op_intern(&survey->catalog->strings,
						      survey->resolver->model_error->message);
		return;
	}
	op_model_list_events(model, &events);
	op_for_each (event, &events) {
		OP_AUTO_FREE struct op_unit_mask_vec masks = { 0 };
		struct op_catalog_entry *entry = offer(survey, OP_GROUP_MODEL, event->name, "");

		op_model_list_masks(model, event, &masks);
		for (size_t i = 0; !entry && i < masks.count; i++)
			entry = offer(survey, OP_GROUP_MODEL, event->name, masks.items[i].name);
		if (!entry)
			continue;
		entry->description = event->description;
		entry->precise = event->precise;
		entry->masks = masks;
		masks.items = NULL;
	}
}

static void offer_sysfs(const struct survey *survey, bool core)
{
	op_for_each (pmu, &survey->resolver->pmus.all) {
		OP_AUTO_STRINGS names = { 0 };

		if (pmu->core == core)
			op_pmu_list_events(pmu, &names);
		op_for_each (name, &names) {
			OP_AUTO_FREE char *full = op_asprintf("%s/%s/", pmu->name, *name);

			if (!core)
				offer(survey, OP_GROUP_OTHER_PMU, full, "");
			else if (!op_event_alias_find(*name))
				offer(survey, OP_GROUP_MODEL, *name, "");
		}
	}
}

static void survey_machine(const struct survey *survey)
{
	OP_AUTO_FREE char *cpu_name = op_cpu_name();

	survey->catalog->cpu_name = op_intern(&survey->catalog->strings, cpu_name);
	for (const struct op_generic_event *event = op_generic_events; event->name; event++)
		offer(survey, OP_GROUP_GENERIC, event->name, "");
	/* It has no event of its own to try, and needs no more than the timer does. */
	if (op_catalog_find(survey->catalog, "cpu-clock"))
		op_vec_push(&survey->catalog->entries, { .name = OP_WAIT_EVENT,
							 .description = OP_WAIT_DESCRIPTION,
							 .group = OP_GROUP_GENERIC,
							 .min_count = OP_WAIT_LEAST_PERIOD_NS,
							 .can_sample = true });
	if (survey->resolver->pmus.core_count)
		offer_model(survey);
	offer_sysfs(survey, true);
	for (const struct op_event_alias *alias = op_event_aliases; alias->name; alias++)
		if (!strchr(alias->name, '*'))
			offer(survey, OP_GROUP_ALIAS, alias->name, "");
	offer_sysfs(survey, false);
}

struct op_error *op_catalog_create(const struct op_event_options *options, struct op_catalog **ret)
{
	OP_AUTO(op_catalog) *catalog = op_new(struct op_catalog);
	OP_AUTO(op_resolver) *resolver = NULL;
	struct op_event_options trial_options = {
		.cpu_type = options->cpu_type,
		.sysfs = options->sysfs,
		.try_open = options->try_open,
	};

	OP_TRY(op_resolver_create(&trial_options, &catalog->strings, &resolver));
	struct survey survey = { catalog, resolver, &trial_options };

	if (options->cpu_type) {
		catalog->cpu_name = op_model_description(resolver->model);
		offer_model(&survey);
	} else {
		survey_machine(&survey);
	}
	*ret = op_steal(catalog);
	return NULL;
}

void op_catalog_destroy(struct op_catalog *catalog)
{
	if (!catalog)
		return;
	op_for_each (entry, &catalog->entries)
		op_vec_deinit(&entry->masks);
	op_vec_deinit(&catalog->entries);
	op_interner_deinit(&catalog->strings);
	free(catalog);
}
