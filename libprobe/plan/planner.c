#include "libprobe/plan/planner.h"

#include <errno.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libprobe/find/library.h"
#include "libprobe/plan/bind.h"

/* Of one channel's filter, over all the images that are planned together. */
struct filter_state {
	bool was_read;
	struct op_error *lack;
};

/* A pattern may be written as the probe is, or without its kind or its image. */
static bool excludes(const char *pattern, const struct pr_place *place)
{
	bool is_event = place->kind == PR_PLACE_USDT || place->kind == PR_PLACE_TRACEPOINT;
	OP_AUTO(pr_spec) *spec = NULL;

	if (pr_glob_matches(pattern, place->label))
		return true;
	if (is_event)
		return pr_glob_matches(pattern, strchr(place->label, ':') + 1) ||
		       pr_glob_matches(pattern, strrchr(place->label, ':') + 1);
	op_error_destroy(pr_spec_create(pattern, &spec));
	if (!spec || (spec->kind != PR_SPEC_ENTRY &&
		      (spec->kind != PR_SPEC_RETURN || place->kind < PR_PLACE_EXIT)))
		return false;
	return pr_function_matches(spec->name, place->function) &&
	       (!spec->image || pr_library_matches(spec->image, place->image->path));
}

static bool is_excluded(const struct pr_channel *channel, const struct pr_place *place)
{
	op_for_each (pattern, &channel->excluded)
		if (excludes(*pattern, place))
			return true;
	return false;
}

static struct op_error *check_kernel(const struct pr_plan *plan, const struct pr_spec *spec)
{
	if (spec->kind != PR_SPEC_TRACEPOINT && !pr_kernel_has_kprobes())
		return op_error_new(
			ENOTSUP,
			"cannot probe %s in the kernel, which was built without kprobes "
			"(CONFIG_KPROBE_EVENTS); %s",
			spec->name,
			spec->image ? "its tracepoints still work: --list 'tracepoint:*'" :
				      "for a function of a program, write PATH:FUNCTION");
	if (!plan->is_privileged)
		return op_error_new(EPERM, "%s is in the kernel, and needs root, or CAP_SYS_ADMIN",
				    spec->place);
	return NULL;
}

static struct op_error *find_places(struct pr_plan *plan, struct pr_probe *probe,
				    struct pr_image *image, struct pr_place_vec *ret)
{
	OP_AUTO_FREE struct pr_place_vec places = { 0 };

	if (image->is_kernel)
		OP_TRY(check_kernel(plan, probe->spec));

	OP_AUTO(op_error) *error = pr_resolve(plan->resolver, probe->spec, image, &places);

	if (error && error->code != ESRCH)
		return op_steal(error);
	if (error && (!probe->lack || (!op_ends_with(probe->lack->message, "?") &&
				       op_ends_with(error->message, "?")))) {
		op_error_destroy(probe->lack);
		probe->lack = op_steal(error);
	}
	probe->place_count += places.count;
	op_for_each (place, &places)
		if (!is_excluded(&plan->channels->items[probe->channel], place)) {
			OP_TRY(pr_resolver_load(plan->resolver, place));
			op_vec_push(ret, *place);
		}
	return NULL;
}

/* The kernel stands in for a program only where the program has nothing of that name. */
static bool is_meant_for(const struct pr_probe *probe, const struct pr_image *image)
{
	if (image->is_kernel)
		return !probe->place_count && pr_image_refs_has(&probe->images, image);
	return pr_image_refs_has(&probe->images, image) ||
	       pr_spec_wants_file(probe->spec, image->path);
}

/* Keeps the first error, but goes on, so that one probe's fault costs no other its places. */
static struct op_error *first_of(struct op_error *first, struct op_error *later)
{
	if (!first)
		return later;
	op_error_destroy(later);
	return first;
}

static struct op_error *plan_image(struct pr_plan *plan, struct pr_image *image,
				   struct filter_state *filters)
{
	OP_CLEANUP(pr_binder_deinit) struct pr_binder binder = { .plan = plan };
	OP_AUTO_FREE struct pr_place_vec *places = op_calloc(plan->probes.count, sizeof(*places));
	struct op_error *error = NULL;

	op_vec_push(&plan->planned, image);
	for (size_t i = 0; i < plan->probes.count; i++) {
		struct pr_probe *probe = &plan->probes.items[i];

		if (is_meant_for(probe, image))
			error = first_of(error, find_places(plan, probe, image, &places[i]));
		pr_binder_survey(&binder, probe, &places[i]);
		plan->has_kernel |= image->is_kernel && places[i].count;
		plan->has_files |= !image->is_kernel && places[i].count;
	}
	for (size_t i = 0; i < plan->probes.count; i++) {
		struct filter_state *filter = &filters[plan->probes.items[i].channel];

		binder.filter_was_read = false;
		error = first_of(error,
				 pr_binder_bind(&binder, &plan->probes.items[i], &places[i]));
		filter->was_read |= binder.filter_was_read;
		filter->lack = first_of(filter->lack, op_steal(binder.filter_lack));
		op_vec_deinit(&places[i]);
	}
	return error;
}

static bool may_match_later(const struct pr_probe *probe)
{
	const struct pr_spec *spec = probe->spec;

	return pr_spec_is_open_ended(spec) &&
	       (!probe->images.count || !spec->image || pr_is_glob(spec->image));
}

static struct op_error *judge_filter(const struct pr_plan *plan, uint32_t channel,
				     struct filter_state state)
{
	op_for_each (probe, &plan->probes)
		state.was_read |= probe->channel == channel && !probe->place_count;
	if (!state.lack || !state.was_read || state.lack->code == EPERM)
		return op_error_prefix(state.lack, "in the filter");
	op_notify_error(plan->resolver->notifier,
			op_error_prefix(state.lack, "the filter cannot hold at every place"));
	return NULL;
}

static struct op_error *plan_images(struct pr_plan *plan, const struct pr_image_refs *images)
{
	OP_AUTO_FREE struct filter_state *filters =
		op_calloc(plan->channels->count, sizeof(*filters));
	struct op_error *error = NULL;

	op_for_each (image, images)
		if (!error && !(*image)->is_kernel)
			error = plan_image(plan, *image, filters);
	op_for_each (image, images)
		if (!error && (*image)->is_kernel)
			error = plan_image(plan, *image, filters);
	for (uint32_t i = 0; i < plan->channels->count; i++)
		error = first_of(error, judge_filter(plan, i, filters[i]));
	return error;
}

static struct op_error *add_probe(struct pr_plan *plan, const struct pr_spec *spec,
				  uint32_t channel, struct pr_image_refs *images)
{
	op_vec_push(&plan->probes, { .spec = spec, .channel = channel });

	struct pr_probe *probe = &plan->probes.items[plan->probes.count - 1];

	OP_TRY(pr_catalog_choose(plan->catalog, spec, &probe->images));
	plan->has_files |= pr_spec_is_open_ended(spec);
	plan->has_libraries |= pr_spec_is_open_ended(spec);
	op_for_each (image, &probe->images) {
		plan->has_libraries |= !(*image)->is_kernel &&
				       !pr_image_refs_has(&plan->catalog->programs, *image);
		if (!pr_image_refs_has(images, *image))
			op_vec_push(images, *image);
	}
	return NULL;
}

struct op_error *pr_plan_init(struct pr_plan *plan)
{
	OP_AUTO_FREE struct pr_image_refs images = { 0 };

	for (uint32_t i = 0; i < plan->channels->count; i++)
		op_for_each (spec, &plan->channels->items[i].probes)
			OP_TRY(add_probe(plan, *spec, i, &images));
	OP_TRY(plan_images(plan, &images));
	op_for_each (probe, &plan->probes) {
		if (probe->place_count || may_match_later(probe) || !probe->lack)
			continue;
		if (plan->catalog->has_script && !probe->spec->image && !probe->spec->group)
			return op_error_prefix(
				op_steal(probe->lack),
				"the command is a script, so write PATH:FUNCTION for a "
				"program that it runs");
		return op_steal(probe->lack);
	}
	return NULL;
}

bool pr_plan_wants_file(const struct pr_plan *plan, const char *path)
{
	op_for_each (probe, &plan->probes)
		if (pr_spec_wants_file(probe->spec, path))
			return true;
	return false;
}

void pr_plan_add_image(struct pr_plan *plan, struct pr_image *image)
{
	if (!pr_image_refs_has(&plan->planned, image) && pr_plan_wants_file(plan, image->path))
		op_notify_error(plan->resolver->notifier,
				plan_images(plan, &(struct pr_image_refs){ &image, 1, 1 }));
}

static bool was_mapped(const struct pr_plan *plan, const struct pr_probe *probe)
{
	op_for_each (site, &probe->sites)
		if (plan->sites.items[*site]->was_mapped)
			return true;
	return probe->place_count && !probe->sites.count;
}

void pr_plan_report_unmatched(const struct pr_plan *plan)
{
	struct op_notifier notifier = plan->resolver->notifier;

	op_for_each (probe, &plan->probes) {
		const struct pr_spec *spec = probe->spec;

		if (was_mapped(plan, probe))
			continue;
		if (!probe->place_count && probe->lack)
			op_notify(notifier, OP_WARNING, "%s never matched: %s", spec->place,
				  probe->lack->message);
		else if (probe->sites.count)
			op_notify(notifier, OP_WARNING, "%s never matched: %s was never loaded",
				  spec->place,
				  plan->sites.items[probe->sites.items[0]]->image->path);
		else
			op_notify(notifier, OP_WARNING, "%s never matched: %s %s was loaded",
				  spec->place, spec->image ? "no library called" : "nothing with",
				  spec->image ?: "such a probe");
	}
}
