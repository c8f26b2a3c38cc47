#include "libprobe/plan/bind.h"

#include <errno.h>

#include "libprobe/plan/site.h"

/* How one of the values that a probe or a filter names fared, over all of the probe's places. */
struct outcome {
	size_t failures;
	struct op_error *first;
};

struct exit {
	struct pr_site *site;
	struct pr_place place;
};

struct binding_work {
	struct pr_binder *binder;
	const struct pr_channel *channel;
	const struct pr_value_spec_vec *named;
	struct outcome values[PR_MAX_VALUES], filter;
	const char *looping_label; /* of the last inlined copy that was warned of */
	size_t bound_count; /* the places at which values were sought */
	OP_VEC(struct exit) exits; /* of the function that is timed, whose entry comes after them */
};

void pr_binder_deinit(struct pr_binder *binder)
{
	op_table_deinit(&binder->sites);
	op_table_deinit(&binder->moved);
	op_error_destroy(binder->filter_lack);
}

static bool needs_prologue(const struct pr_place *place, const struct pr_value_spec_vec *values)
{
	op_for_each (value, values) {
		OP_AUTO_FREE struct pr_fetch fetch = { 0 };
		OP_AUTO(op_error) *error = pr_value_compile(place, value, PR_STRINGS_NEVER, &fetch);

		if (error && error->code == EAGAIN)
			return true;
	}
	return false;
}

static bool shows_all(const struct pr_channel *channel, const struct pr_value_spec_vec *named)
{
	return channel->shows_calls && !named->count;
}

void pr_binder_survey(struct pr_binder *binder, const struct pr_probe *probe,
		      const struct pr_place_vec *places)
{
	const struct pr_channel *channel = &binder->plan->channels->items[probe->channel];
	const struct pr_value_spec_vec *named = &probe->spec->values;
	const struct pr_filter *filter = channel->filter;

	op_for_each (place, places) {
		OP_CLEANUP(pr_value_specs_deinit) struct pr_value_spec_vec values = { 0 };

		if (place->kind > PR_PLACE_LINE || !place->instance ||
		    place->instance->entry != place->address)
			continue;
		pr_place_values(place, shows_all(channel, named) ? NULL : named, &values);
		if (needs_prologue(place, &values) || needs_prologue(place, &channel->weight) ||
		    (filter && needs_prologue(place, pr_filter_operands(filter))))
			op_set_id(&binder->moved, place->address);
	}
}

/* Not where a loop comes back to that address, which would count each turn as a call. */
static void move_past_prologue(const struct pr_binder *binder, struct pr_place *place)
{
	if (place->kind > PR_PLACE_LINE || !place->instance ||
	    place->roles & (PR_CALL_JUMPS | PR_CALL_LEAVES | PR_CALL_ENDS) ||
	    op_set_find(&binder->moved, place->address) == OP_NONE)
		return;

	uint64_t address = pr_lines_prologue_end(place->image, pr_instance_body(place->instance));

	if (address && !pr_code_loops_back(place->image, address))
		place->address = address;
}

static struct op_error *check_place(const struct pr_plan *plan, const struct pr_place *place)
{
	if (!plan->is_privileged && place->kind == PR_PLACE_RETURN)
		return op_error_new(EPERM, "%s needs " PR_PRIVILEGE ", for a uretprobe",
				    place->label);
	if (!plan->is_privileged && place->semaphore)
		return op_error_new(EPERM, "%s needs " PR_PRIVILEGE ", to raise its semaphore",
				    place->label);
	if (place->kind <= PR_PLACE_LINE && !pr_code_is_boundary(place->image, place->address))
		return op_error_new(
			EBADMSG,
			"the debug data of %s puts %s inside an instruction, where a probe "
			"would corrupt it",
			place->image->path, place->label);
	return NULL;
}

static struct op_error *site_of(struct pr_binder *binder, const struct pr_place *place,
				struct pr_site **ret)
{
	struct pr_site_key *key =
		op_table_row(&binder->sites, site,
			     { place->address, pr_site_kind_of(place), place->entry, NULL });

	if (!key->site)
		OP_TRY(pr_plan_add_site(binder->plan, place, &key->site));
	*ret = key->site;
	/* Two probes may know of different jumps of one loop. */
	if (place->roles & PR_CALL_LOOPS)
		key->site->roles |= place->roles;
	if (place->semaphore &&
	    !pr_image_offset(place->image, place->semaphore, &key->site->semaphore_offset))
		return op_error_new(ENOEXEC,
				    "the semaphore of %s is not in the .probes section of %s",
				    place->label, place->image->path);
	return NULL;
}

static struct pr_binding *binding_of(struct pr_site *site, const struct pr_place *place,
				     uint32_t channel)
{
	size_t at = 0;

	op_for_each (binding, &site->bindings) {
		if (binding->channel == channel && pr_same_event(&binding->place, place))
			return binding;
		at += binding->place.kind < place->kind ||
		      (binding->place.kind == place->kind && binding->channel <= channel);
	}
	op_vec_splice(&site->bindings, at, 0, 1);
	site->bindings.items[at] = (struct pr_binding){ .channel = channel, .place = *place };
	return &site->bindings.items[at];
}

static struct op_error *add_fetch(const struct pr_plan *plan, struct pr_site *site,
				  const struct pr_place *place, const struct pr_value_spec *value,
				  enum pr_strings strings, uint32_t *ret_slot)
{
	OP_AUTO_FREE struct pr_fetch fetch = { 0 };
	size_t string_count = 0;

	*ret_slot = PR_SLOT_NONE;
	OP_TRY(pr_value_compile(place, value, strings, &fetch));
	if (fetch.leaves_frame && !plan->is_privileged)
		return op_error_new(
			EPERM,
			"reading %s at %s needs " PR_PRIVILEGE
			": without, only registers and the function's frame can be read",
			value->expression, place->label);
	op_for_each (known, &site->fetches) {
		string_count += pr_type_is_string(known->type);
		if (pr_fetch_equal(known, &fetch)) {
			*ret_slot = (uint32_t)(known - site->fetches.items);
			return NULL;
		}
	}
	if (site->fetches.count == PR_MAX_VALUES ||
	    string_count + pr_type_is_string(fetch.type) > PR_MAX_STRINGS)
		return op_error_new(E2BIG, "%s may read %d values at most, %d of them strings",
				    place->label, PR_MAX_VALUES, PR_MAX_STRINGS);
	*ret_slot = (uint32_t)site->fetches.count;
	op_vec_push(&site->fetches, fetch);
	fetch.ops.items = NULL;
	return NULL;
}

/*
 * The result of a call that is timed is read at each of its exits, which all have the same values.
 */
static struct op_error *add_value(const struct binding_work *work, struct pr_site *site,
				  const struct pr_place *place, const struct pr_value_spec *value,
				  enum pr_strings strings, uint32_t *ret_slot)
{
	const struct pr_plan *plan = work->binder->plan;
	uint32_t slot = PR_SLOT_NONE;

	if (!work->exits.count || !pr_value_is_result(value))
		return add_fetch(plan, site, place, value, strings, ret_slot);
	*ret_slot = PR_SLOT_NONE;
	op_for_each (exit, &work->exits)
		OP_TRY(add_fetch(plan, exit->site, &exit->place, value, strings, &slot));
	*ret_slot = PR_SLOT_AT_RETURN + slot;
	return NULL;
}

static void note_failure(struct outcome *outcome, struct op_error *error)
{
	outcome->failures += error != NULL;
	if (outcome->first)
		op_error_destroy(error);
	else
		outcome->first = error;
}

static uint32_t find_column(const struct pr_binding *binding, const char *name)
{
	op_for_each (column, &binding->columns)
		if (!strcmp(column->name, name))
			return column->slot;
	return OP_NONE;
}

static void bind_values(struct binding_work *work, struct pr_site *site, struct pr_binding *binding)
{
	OP_CLEANUP(pr_value_specs_deinit) struct pr_value_spec_vec values = { 0 };
	struct pr_plan *plan = work->binder->plan;

	if (shows_all(work->channel, work->named)) {
		pr_place_values(&binding->place, NULL, &values);
		pr_place_values(&work->exits.items[0].place, work->named, &values);
	} else {
		pr_place_values(&binding->place, work->named, &values);
	}
	op_for_each (value, &values) {
		struct pr_column column = { op_intern(&plan->strings, value->name), PR_SLOT_NONE };

		if (find_column(binding, column.name) != OP_NONE)
			continue;

		OP_AUTO(op_error) *error = add_value(
			work, site, &binding->place, value,
			plan->is_privileged ? PR_STRINGS_BY_TYPE : PR_STRINGS_NEVER, &column.slot);

		op_vec_push(&binding->columns, column);
		for (size_t i = 0; i < work->named->count; i++)
			if (!strcmp(work->named->items[i].name, column.name))
				note_failure(&work->values[i], op_steal(error));
	}
}

static uint32_t builtin_slot(const struct binding_work *work, const char *name)
{
	static const char *const names[] = { "pid", "tid", "cpu", "comm", "duration" };

	for (uint32_t i = 0; i < OP_ARRAY_SIZE(names) - !work->channel->times_calls; i++)
		if (!strcmp(name + (*name == '$'), names[i]))
			return PR_SLOT_PID + i;
	return PR_SLOT_NONE;
}

static struct pr_type slot_type(const struct binding_work *work, const struct pr_site *site,
				uint32_t slot, bool wants_string)
{
	if (slot >= PR_SLOT_AT_RETURN && work->exits.count)
		return work->exits.items[0].site->fetches.items[slot - PR_SLOT_AT_RETURN].type;
	if (slot < site->fetches.count)
		return site->fetches.items[slot].type;
	return (struct pr_type){ slot == PR_SLOT_COMM || (slot == PR_SLOT_NONE && wants_string) ?
					 PR_STRING :
					 PR_SIGNED,
				 0 };
}

/* A name is first a value that the probe reads, then a variable, and last a fact of the hit. */
static struct op_error *bind_operand(const struct binding_work *work, struct pr_site *site,
				     const struct pr_binding *binding,
				     const struct pr_value_spec *operand, bool wants_string,
				     uint32_t *ret_slot)
{
	OP_AUTO(op_error) *error = NULL;

	*ret_slot = operand->has_type ? OP_NONE : find_column(binding, operand->name);
	if (*ret_slot == OP_NONE ||
	    (pr_type_is_string(slot_type(work, site, *ret_slot, wants_string)) != wants_string &&
	     !work->named->count))
		error = add_value(work, site, &binding->place, operand,
				  wants_string ? PR_STRINGS_ALWAYS : PR_STRINGS_NEVER, ret_slot);
	if (error && error->code == ENOENT)
		*ret_slot = builtin_slot(work, operand->expression);
	return *ret_slot == PR_SLOT_NONE ? op_steal(error) : NULL;
}

static struct op_error *bind_weight(const struct binding_work *work, struct pr_site *site,
				    struct pr_binding *binding)
{
	const struct pr_value_spec *weight = work->channel->weight.items;

	OP_TRY(op_error_prefix(bind_operand(work, site, binding, weight, false, &binding->weight),
			       "in --weight"));
	if (slot_type(work, site, binding->weight, false).format >= PR_FLOAT)
		return op_error_new(EINVAL, "--weight takes an integer, which %s is not at %s",
				    weight->name, binding->place.label);
	return NULL;
}

static struct op_error *bind_filter(struct binding_work *work, struct pr_site *site,
				    struct pr_binding *binding)
{
	const struct pr_filter *filter = work->channel->filter;
	const struct pr_value_spec_vec *operands = pr_filter_operands(filter);
	struct pr_type types[PR_MAX_VALUES];
	struct op_error *lack = NULL;

	binding->operands.count = 0;
	for (size_t i = 0; i < operands->count; i++) {
		bool wants_string = pr_filter_wants_string(filter, i);
		uint32_t slot;
		OP_AUTO(op_error) *error =
			bind_operand(work, site, binding, &operands->items[i], wants_string, &slot);

		lack = lack ?: op_steal(error);
		types[i] = slot_type(work, site, slot, wants_string);
		op_vec_push(&binding->operands, slot);
	}
	work->binder->filter_was_read |= !lack;
	note_failure(&work->filter, lack);
	return op_error_prefix(pr_filter_check(filter, types), "at %s", binding->place.label);
}

/* Its binding only brings the site's records to the channel, and never takes a hit. */
static struct op_error *bind_call_begin(struct pr_binder *binder, uint32_t channel,
					struct pr_place place)
{
	struct pr_site *site;

	place.kind = PR_PLACE_ENTRY;
	place.address = place.entry;
	place.roles = PR_CALL_BEGINS | PR_CALL_READS_CALLER;
	OP_TRY(site_of(binder, &place, &site));
	binding_of(site, &place, channel);
	return NULL;
}

/*
 * If a loop begins at the entry, binds its jumps, which take no hit, and gives the entry its role.
 * The jumps get their sites first, so that they have their breakpoints before the entry has.
 */
static struct op_error *bind_loop(struct pr_binder *binder, uint32_t channel,
				  struct pr_place *entry)
{
	OP_CLEANUP(pr_course_deinit) struct pr_course loop = { 0 };

	pr_code_entry_loop(entry->image, entry->address, &loop);
	if (!loop.points.count)
		return NULL;
	binder->plan->has_loops = true;
	entry->entry = entry->address;
	entry->roles = loop.points.items[0].roles;
	for (uint32_t i = 1; i < loop.points.count; i++) {
		struct pr_place place = *entry;
		struct pr_site *site;

		place.kind = PR_PLACE_JUMP;
		place.address = loop.points.items[i].address;
		place.roles = loop.points.items[i].roles;
		OP_TRY(site_of(binder, &place, &site));
		binding_of(site, &place, channel);
	}
	return NULL;
}

static void warn_of_looping_copy(struct binding_work *work, const struct pr_place *copy)
{
	if (work->looping_label == copy->label ||
	    !pr_code_copy_loops(copy->image, copy->address, &copy->instance->die))
		return;
	work->looping_label = copy->label;
	op_notify(
		work->binder->plan->resolver->notifier, OP_WARNING,
		"an inlined copy of %s begins with a loop, and each turn is a hit; if that loop is "
		"its own and not its caller's, build it with noinline to count its calls",
		copy->label);
}

static struct op_error *bind_place(struct binding_work *work, struct pr_probe *probe,
				   struct pr_place place)
{
	struct pr_site *site;

	move_past_prologue(work->binder, &place);
	OP_TRY(check_place(work->binder->plan, &place));
	if (place.entry && !work->channel->times_calls)
		OP_TRY(bind_call_begin(work->binder, probe->channel, place));
	else if (place.kind == PR_PLACE_ENTRY && place.instance && place.instance->inlined)
		warn_of_looping_copy(work, &place);
	else if (place.kind == PR_PLACE_ENTRY && !work->channel->times_calls)
		OP_TRY(bind_loop(work->binder, probe->channel, &place));
	OP_TRY(site_of(work->binder, &place, &site));
	op_vec_push(&probe->sites, site->id);

	struct pr_binding *binding = binding_of(site, &place, probe->channel);

	if (work->channel->times_calls && place.roles & (PR_CALL_ENDS | PR_CALL_LANDS)) {
		place.kind = OP_MAX(place.kind, (enum pr_place_kind)PR_PLACE_EXIT);
		op_vec_push(&work->exits, { site, place });
	}
	if (work->channel->times_calls && !(place.roles & PR_CALL_BEGINS))
		return NULL;
	work->bound_count++;
	bind_values(work, site, binding);
	if (work->channel->weight.count)
		OP_TRY(bind_weight(work, site, binding));
	if (work->channel->filter)
		OP_TRY(bind_filter(work, site, binding));
	work->exits.count = 0;
	return NULL;
}

struct op_error *pr_binder_bind(struct pr_binder *binder, struct pr_probe *probe,
				const struct pr_place_vec *places)
{
	struct binding_work work = { binder, &binder->plan->channels->items[probe->channel],
				     .named = &probe->spec->values };
	struct op_error *error = NULL;

	op_for_each (place, places)
		error = error ?: bind_place(&work, probe, *place);
	for (size_t i = 0; i < work.named->count; i++) {
		OP_AUTO(op_error) *first = work.values[i].first;

		if (!error && first &&
		    (work.values[i].failures == work.bound_count || first->code == EPERM))
			error = op_steal(first);
		else if (!error && first)
			op_notify(binder->plan->resolver->notifier, OP_WARNING,
				  "%s is missing at %zu of %zu places: %s",
				  work.named->items[i].name, work.values[i].failures,
				  work.bound_count, first->message);
	}
	op_vec_deinit(&work.exits);
	op_error_destroy(binder->filter_lack);
	binder->filter_lack = work.filter.first;
	return error;
}
