#include "libpp/query/pairing.h"

#include <errno.h>

#include "libpp/query/internal.h"

/* The paths that go by one name. */
struct namesakes {
	const char *brief;

	const char *paths[2];
	bool ambiguous;
};

struct pair_key {
	const char *name, *origin;
	uint32_t within, is_image;
	struct op_id build;
};

struct pairer {
	struct op_interner strings;
	OP_TABLE(struct namesakes) namesakes;
	OP_TABLE(struct pair_key) keys;
	OP_TABLE(struct pair_key) shared_names; /* of functions that have namesakes */
};

static struct namesakes *namesakes_of(struct pairer *pairer, struct pp_label label)
{
	return op_table_row(&pairer->namesakes, paths,
			    { .brief = op_intern(&pairer->strings, label.brief) });
}

static void note_path(struct pairer *pairer, struct pp_label label, size_t side)
{
	struct namesakes *row = namesakes_of(pairer, label);

	row->ambiguous |= row->paths[side] && strcmp(row->paths[side], label.full) != 0;
	row->paths[side] = label.full;
}

/* A pack may hold images and contexts that were sampled only at other times. */
static void note_paths(struct pairer *pairer, const struct pp_profile *profile, size_t side)
{
	OP_AUTO_FREE bool *images = op_calloc(profile->images.count, sizeof(bool));
	OP_AUTO_FREE bool *groups = op_calloc(profile->groups.count, sizeof(bool));

	op_for_each (location, &profile->pack->locations)
		images[location->image] = true;
	op_for_each (count, &profile->pack->counts)
		groups[profile->contexts.items[count->context].application] = true;
	for (size_t id = 0; id < profile->images.count; id++)
		if (images[id])
			note_path(pairer, profile->images.items[id].plain, side);
	for (size_t id = 0; id < profile->groups.count; id++)
		if (groups[id] && profile->groups.items[id].is_path)
			note_path(pairer, profile->groups.items[id].label, side);
}

static uint32_t path_key(struct pairer *pairer, struct pp_label label, bool is_image)
{
	const char *name = namesakes_of(pairer, label)->ambiguous ? label.full : label.brief;

	return op_set_id(&pairer->keys, { .name = op_intern(&pairer->strings, name),
					  .within = OP_NONE,
					  .is_image = is_image });
}

static struct pair_key function_key(struct pairer *pairer, const struct pp_profile *profile,
				    const struct pp_identity *identity,
				    const struct pp_function *function)
{
	struct pair_key key = { .within = identity->images.items[function->image] };

	if (function->kind != PP_FUNCTION_UNNAMED)
		key.name = op_intern(&pairer->strings, function->name);
	if (function->kind == PP_FUNCTION_BY_ADDRESS)
		key.build = profile->pack->images.items[function->image].id;
	return key;
}

static void identify_images(struct pairer *pairer, const struct pp_profile *profile,
			    struct pp_identity *ret)
{
	for (uint32_t id = 0; id < profile->images.count; id++) {
		struct pp_label label = profile->images.items[id].plain;

		if (profile->pack->images.items[id].kind == OP_IMAGE_KERNEL)
			label.full = label.brief = OP_KERNEL_NAME;
		op_vec_push(&ret->images, path_key(pairer, label, true));
	}
	op_for_each (group, &profile->groups)
		op_vec_push(&ret->groups, group->image != OP_NONE ?
						  ret->images.items[group->image] :
						  path_key(pairer, group->label, false));
	if (!profile->names)
		return;
	op_for_each (function, &profile->names->functions)
		if (function->has_namesakes)
			op_set_id(&pairer->shared_names,
				  function_key(pairer, profile, ret, function));
}

/* Comes after the images of both sides, as either may show that a name is not enough. */
static void identify_functions(struct pairer *pairer, const struct pp_profile *profile,
			       struct pp_identity *ret)
{
	if (!profile->names)
		return;
	op_for_each (function, &profile->names->functions) {
		struct pair_key key = function_key(pairer, profile, ret, function);

		if (op_set_find(&pairer->shared_names, key) != OP_NONE)
			key.origin = op_intern(&pairer->strings, function->origin);
		op_vec_push(&ret->functions, op_set_id(&pairer->keys, key));
	}
}

/* The best of the new columns that are still free; the same levels are preferred, not needed. */
static uint32_t find_partner(const struct pp_pairing *pairing, const struct op_event_info *event)
{
	uint32_t found = OP_NONE;

	for (uint32_t id = 0; id < pairing->new->columns.count; id++) {
		const struct op_event_info *other = pp_profile_event(pairing->new, id);

		if (pairing->new_identity.columns.items[id] == OP_NONE &&
		    !strcasecmp(other->name, event->name) && other->unit_mask == event->unit_mask &&
		    (found == OP_NONE || other->flags == event->flags))
			found = id;
	}
	return found;
}

static struct op_error *pair_columns(struct pp_pairing *pairing, struct op_notifier notifier)
{
	const struct pp_profile *old = pairing->old, *new = pairing->new;
	bool any = false;

	for (uint32_t id = 0; id < new->columns.count; id++)
		op_vec_push(&pairing->new_identity.columns, OP_NONE);
	for (uint32_t id = 0; id < old->columns.count; id++) {
		uint32_t partner = find_partner(pairing, pp_profile_event(old, id));

		if (partner == OP_NONE && old->columns.count == 1 && new->columns.count == 1) {
			if (!(pp_profile_event(old, 0)->flags & pp_profile_event(new, 0)->flags &
			      OP_EVENT_CLOCK))
				op_notify(notifier, OP_WARNING,
					  "shares of %s are compared with shares of %s",
					  pp_profile_event(old, 0)->name,
					  pp_profile_event(new, 0)->name);
			partner = 0;
		}
		op_vec_push(&pairing->old_identity.columns, partner);
		if (partner == OP_NONE)
			op_notify(notifier, OP_WARNING,
				  "only the old side counted %s; it is left out",
				  pp_profile_event(old, id)->name);
		else
			pairing->new_identity.columns.items[partner] = partner;
		any |= partner != OP_NONE;
	}
	for (uint32_t id = 0; any && id < new->columns.count; id++)
		if (pairing->new_identity.columns.items[id] == OP_NONE)
			op_notify(notifier, OP_WARNING,
				  "only the new side counted %s; it is left out",
				  pp_profile_event(new, id)->name);
	return any ? NULL :
		     op_error_new(
			     EINVAL,
			     "the two sides have no event in common; choose one for each with event:");
}

static bool is_span(const struct pp_profile *profile)
{
	return profile->asked.start_wall_ns || profile->asked.end_wall_ns || profile->is_remote;
}

static uint64_t *sum_runs(const struct pp_profile *profile, uint32_t column)
{
	uint64_t *periods = op_calloc(profile->runs.count, sizeof(*periods));

	op_for_each (count, &profile->pack->counts)
		if (pp_profile_column(profile, count->event, count->context) == column)
			periods[pp_profile_run(profile, count->window)] += count->period;
	return periods;
}

static void compare_totals(struct pp_pairing *pairing, enum pp_per per)
{
	const struct pp_profile *old = pairing->old, *new = pairing->new;
	bool is_rate = per ? per == PP_PER_SECOND : is_span(old) || is_span(new);

	pairing->scales = op_calloc(new->columns.count, sizeof(*pairing->scales));
	pairing->totals = op_calloc(new->columns.count, sizeof(*pairing->totals));
	for (uint32_t id = 0; id < old->columns.count; id++) {
		uint32_t column = pairing->old_identity.columns.items[id];

		if (column == OP_NONE)
			continue;
		OP_AUTO_FREE uint64_t *old_runs = sum_runs(old, id);
		OP_AUTO_FREE uint64_t *new_runs = sum_runs(new, column);

		pp_scale_init(&pairing->scales[column], old, id, new, column, is_rate);
		pairing->totals[column] = pp_change_of(
			&pairing->scales[column],
			(struct pp_observed){ old->columns.items[id].total, old_runs },
			(struct pp_observed){ new->columns.items[column].total, new_runs });
	}
}

struct op_error *pp_pairing_create(const struct pp_profile *old, const struct pp_profile *new,
				   enum pp_per per, struct op_notifier notifier,
				   struct pp_pairing **ret)
{
	OP_AUTO(pp_pairing) *pairing = op_new(struct pp_pairing);
	struct pairer pairer = { 0 };

	if (!old->pack->counts.count)
		OP_TRY(pp_require_samples(new));
	pairing->old = old;
	pairing->new = new;
	OP_TRY(pair_columns(pairing, notifier));
	compare_totals(pairing, per);
	note_paths(&pairer, old, 0);
	note_paths(&pairer, new, 1);
	identify_images(&pairer, new, &pairing->new_identity);
	identify_images(&pairer, old, &pairing->old_identity);
	identify_functions(&pairer, new, &pairing->new_identity);
	identify_functions(&pairer, old, &pairing->old_identity);
	op_table_deinit(&pairer.shared_names);
	op_table_deinit(&pairer.keys);
	op_table_deinit(&pairer.namesakes);
	op_interner_deinit(&pairer.strings);
	*ret = op_steal(pairing);
	return NULL;
}

void pp_pairing_destroy(struct pp_pairing *pairing)
{
	if (!pairing)
		return;
	for (size_t i = 0; pairing->scales && i < pairing->new_identity.columns.count; i++)
		pp_scale_deinit(&pairing->scales[i]);
	free(pairing->scales);
	free(pairing->totals);
	pp_identity_deinit(&pairing->old_identity);
	pp_identity_deinit(&pairing->new_identity);
	free(pairing);
}
