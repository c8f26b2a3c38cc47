#include "libpp/page/tree.h"

#include <errno.h>

#include "libop/base/parallel.h"
#include "libpp/page/planter.h"
#include "libpp/query/stack.h"

enum { BATCH_FRAMES = 1 << 17 };

/* The stack that a group had last, with the number of frames up to the end of each of its steps. */
struct group_trail {
	uint32_t group, zero;

	struct op_trail trail;
};

struct builder {
	struct pp_flame *flame;
	const struct pp_profile *profile;
	const struct pp_identity *identity;
	const struct pp_report *report;
	uint32_t side;
	bool is_inverted;
	uint32_t *function_frames;
	uint32_t *location_frames; /* that of its innermost function, once it is known; else 0 */
	OP_TABLE(const char *) applications; /* the pack's own strings */
	OP_TABLE(struct group_trail) trails;
	struct op_u32_vec below; /* the locations under a function that waited */
	uint32_t next_count;
	struct pp_stack_batch listed;

	/* The other thread's. */
	struct pp_stack_batch handed;
	struct pp_planter planter;
};

struct op_error *pp_flame_prepare(struct pp_view *view, struct pp_options *options)
{
	if (view->kind == PP_REPORT_STATS)
		return op_error_new(
			EINVAL,
			"--stats is no picture; leave it out: the page of --format=html holds the account");
	/* The pictures warn of nothing that they do without. */
	view->table.inclusive = false;
	options->detail = OP_DETAIL_STACKS;
	options->merge |= PP_MERGE_TASKS;
	options->symbols_only_hide = false;
	options->plain_labels = true;
	if (!options->grouping && !(options->merge & PP_MERGE_LIB))
		options->grouping = PP_BY_APPLICATION;
	return NULL;
}

uint32_t pp_flame_frame(struct pp_flame *flame, enum pp_flame_role role, uint32_t identity,
			const char *name)
{
	bool has_image = role == PP_FLAME_IMAGE || role == PP_FLAME_OTHERS;

	return op_table_id(&flame->frames, name,
			   { role, identity, name, has_image ? identity : OP_NONE, OP_NONE });
}

static enum pp_code_kind kind_of(const struct builder *builder, const struct op_image *image)
{
	if (op_image_is_kernel(image))
		return PP_CODE_KERNEL;
	if (image->kind == OP_IMAGE_ANON || image->kind == OP_IMAGE_SCRIPT)
		return PP_CODE_JIT;
	if (image->kind == OP_IMAGE_UNKNOWN)
		return PP_CODE_OTHER;
	if (op_set_find(&builder->applications, image->name) != OP_NONE)
		return PP_CODE_PROGRAM;
	return PP_CODE_LIBRARY;
}

static uint32_t image_of(struct builder *builder, uint32_t id)
{
	const struct op_pack *pack = builder->profile->pack;
	const struct pp_image_label *labels = &builder->profile->images.items[id];
	struct pp_flame_image image = { .identity = builder->identity->images.items[id] };
	uint32_t found = op_table_find(&builder->flame->images, kind, image);

	if (found != OP_NONE)
		return found;
	image.kind = kind_of(builder, &pack->images.items[id]);
	image.label = builder->report->pairing ? labels->plain : labels->label;
	return op_table_id(&builder->flame->images, kind, image);
}

static const char *name_of(struct pp_flame *flame, const struct pp_function *function)
{
	if (!function->has_namesakes)
		return function->name;

	OP_AUTO_FREE char *name = op_asprintf("%s [%s]", function->name, function->origin);

	return op_intern(&flame->strings, name);
}

static uint32_t frame_of(struct builder *builder, uint32_t id)
{
	if (builder->function_frames[id] != OP_NONE)
		return builder->function_frames[id];

	const struct pp_function *function = &builder->profile->names->functions.items[id];
	struct pp_flame_frame frame = {
		.role = function->kind == PP_FUNCTION_INLINED ? PP_FLAME_INLINED :
								PP_FLAME_FUNCTION,
		.identity = builder->identity->functions.items[id],
		.name = name_of(builder->flame, function),
		.image = image_of(builder, function->image),
		.function = builder->side ? OP_NONE : id,
	};

	return builder->function_frames[id] = op_table_id(&builder->flame->frames, name, frame);
}

static inline void list_frame(struct builder *builder, uint32_t frame)
{
	op_vec_push(&builder->listed.frames, frame);
}

static inline void list_location(struct builder *builder, uint32_t location)
{
	uint32_t *frame = &builder->location_frames[location], count;

	if (*frame && !builder->profile->inlined) {
		list_frame(builder, *frame);
		return;
	}
	for (const struct pp_frame *frames = pp_frames_at(builder->profile, location, &count);
	     count--;) {
		*frame = frame_of(builder, frames[count].function);
		list_frame(builder, *frame);
	}
}

/* The frames that go above a stack's outermost function. */
static void list_top(struct builder *builder, uint32_t group, uint32_t top, uint32_t sampled)
{
	struct pp_flame *flame = builder->flame;

	list_frame(builder, group);
	if (top == OP_STACK_CUT) {
		list_frame(builder,
			   pp_flame_frame(flame, PP_FLAME_TRUNCATED, 0, PP_TRUNCATED_NAME));
	} else if (top != OP_STACK_ROOT && builder->profile->grouping != PP_BY_IMAGE) {
		uint32_t image = image_of(builder, pp_profile_image(builder->profile, sampled));

		list_frame(builder, pp_flame_frame(flame, PP_FLAME_IMAGE, image,
						   flame->images.items[image].label.brief));
	}
}

/* Lists a leaf's new frames as far as the function that it counts for. Returns its trail's top. */
static uint32_t list_stack(struct builder *builder, struct op_stack_node own,
			   struct pp_flame_leaf *leaf, struct pp_stack_change *ret)
{
	ret->trail = op_table_id(&builder->trails, trail, { leaf->group });

	struct op_trail *trail = &builder->trails.items[ret->trail].trail;
	size_t kept = op_trail_move(trail, &builder->profile->pack->stacks, own.parent);
	size_t first = builder->listed.frames.count;
	struct op_trail_step *steps = trail->steps.items;

	if (builder->is_inverted)
		kept = 0;
	ret->kept = kept ? steps[kept - 1].value : 0;
	if (!kept)
		list_top(builder, leaf->group, trail->top, own.location);
	for (size_t i = kept; i < trail->steps.count; i++)
		__builtin_prefetch(&builder->location_frames[steps[i].label]);
	for (; kept < trail->steps.count; kept++) {
		list_location(builder, steps[kept].label);
		steps[kept].value = ret->kept + (uint32_t)(builder->listed.frames.count - first);
	}
	list_location(builder, own.location);
	leaf->frame = builder->location_frames[own.location];
	return trail->top;
}

/* Goes on from the function that waited: through the kind of wait, to the stack's end. */
static void list_wait(struct builder *builder, const struct op_count *count,
		      struct op_stack_node own, struct pp_flame_leaf *leaf)
{
	const struct op_pack *pack = builder->profile->pack;
	enum pp_state state = pp_state_of(&pack->events.items[count->event]);
	static const char *const names[] = { [PP_ASLEEP] = "[asleep]",
					     [PP_UNINTERRUPTIBLE] = "[uninterruptible]",
					     [PP_RUNNABLE] = "[waiting for a CPU]" };
	struct op_u32_vec *pending = &builder->below;

	leaf->wait = pp_flame_frame(builder->flame, PP_FLAME_WAIT, state, names[state]);
	list_frame(builder, leaf->wait);
	/* Inverted, a wait begins with its kind. */
	if (builder->is_inverted)
		return;
	for (struct op_stack_node at = { count->callers, count->location }; at.parent != own.parent;
	     at = op_pack_node(pack, at.parent))
		op_vec_push(pending, at.location);
	while (pending->count)
		list_location(builder, pending->items[--pending->count]);
}

static uint32_t group_of(struct builder *builder, const struct op_count *count)
{
	const struct pp_profile *profile = builder->profile;
	uint32_t id = pp_profile_group(
		profile, count->context,
		pp_profile_image(profile, pp_profile_own_location(profile, count)));
	const struct pp_group *group = &profile->groups.items[id];
	/* A difference joins builds, and the regions of all processes: none may name the rest. */
	struct pp_label label = builder->report->pairing && group->image != OP_NONE ?
					profile->images.items[group->image].plain :
					group->label;

	return pp_flame_frame(builder->flame, PP_FLAME_GROUP, builder->identity->groups.items[id],
			      builder->report->view.long_filenames ? label.full : label.brief);
}

static void add_count(struct builder *builder, const struct op_count *count)
{
	const struct pp_profile *profile = builder->profile;
	struct pp_flame *flame = builder->flame;
	uint32_t own_column = pp_profile_column(profile, count->event, count->context);
	uint32_t column = builder->identity->columns.items[own_column];

	if (column == OP_NONE)
		return;

	struct pp_flame_leaf leaf = {
		.series = column * flame->sides + builder->side,
		.count = (uint32_t)(count - profile->pack->counts.items),
		.window = count->window,
		.run = pp_profile_run(profile, count->window),
		.group = group_of(builder, count),
		.amount = pp_amount_of(count),
	};
	struct pp_flame_series *series = &flame->series.items[leaf.series];
	struct op_stack_node own = pp_profile_own_frame(profile, count);
	uint32_t function = profile->names->places.items[own.location].function;
	/* There is room for every leaf, so none will move. */
	struct pp_stack_change change = { .node = &flame->leaves.items[flame->leaves.count].node };

	if (list_stack(builder, own, &leaf, &change) == OP_STACK_CUT)
		series->truncated += count->samples;
	if (pp_is_wait(&profile->pack->events.items[count->event]))
		list_wait(builder, count, own, &leaf);
	change.end = builder->listed.frames.count;
	op_vec_push(&builder->listed.changes, change);
	op_vec_push(&flame->leaves, leaf);
	series->event = profile->columns.items[own_column].event;
	pp_amount_add(&series->amount, leaf.amount);
	if (profile->names->functions.items[function].kind >= PP_FUNCTION_BY_ADDRESS)
		series->unnamed += count->samples;
}

/* Has what the next counts need brought into the cache. */
static void prefetch(const struct builder *builder, const struct op_count *count)
{
	const struct op_pack *pack = builder->profile->pack;

	if (pack->counts.items + pack->counts.count - count <= PP_PREFETCHED_MISSES)
		return;

	const struct op_count *far = count + PP_PREFETCHED_MISSES;

	__builtin_prefetch(&builder->profile->names->places.items[far->location]);
	__builtin_prefetch(&builder->location_frames[far->location]);
	__builtin_prefetch(&pack->locations.items[far->location]);
	for (unsigned misses = 0; misses < PP_PREFETCHED_MISSES; misses++)
		pp_prefetch_stack(pack, (far - misses)->callers, misses);
}

static void list_batch(void *context)
{
	struct builder *builder = context;
	const struct op_pack *pack = builder->profile->pack;

	while (builder->next_count < pack->counts.count &&
	       builder->listed.frames.count < BATCH_FRAMES) {
		const struct op_count *count = &pack->counts.items[builder->next_count++];

		prefetch(builder, count);
		add_count(builder, count);
	}
}

static void plant_batch(void *context)
{
	struct builder *builder = context;

	pp_planter_add(&builder->planter, &builder->handed);
}

static void add_counts(struct builder *builder)
{
	builder->planter = (struct pp_planter){ &builder->flame->nodes, builder->is_inverted };
	list_batch(builder);
	while (builder->listed.changes.count) {
		struct pp_stack_batch empty = builder->handed;

		builder->handed = builder->listed;
		builder->listed = empty;
		if (builder->next_count < builder->profile->pack->counts.count)
			op_parallel_pair(plant_batch, list_batch, builder);
		else
			plant_batch(builder);
	}
	pp_planter_deinit(&builder->planter);
	pp_stack_batch_deinit(&builder->listed);
	pp_stack_batch_deinit(&builder->handed);
}

/* `function_frames` starts empty. */
static void add_side(struct builder builder, struct op_u32_vec *function_frames)
{
	const struct op_pack *pack = builder.profile->pack;
	OP_AUTO_FREE uint32_t *location_frames = op_calloc(pack->locations.count, sizeof(uint32_t));

	while (function_frames->count < builder.profile->names->functions.count)
		op_vec_push(function_frames, OP_NONE);
	builder.location_frames = location_frames;
	builder.function_frames = function_frames->items;
	op_vec_reserve(&builder.flame->leaves, builder.flame->leaves.count + pack->counts.count);
	op_for_each (context, &pack->contexts)
		op_set_id(&builder.applications, context->application);
	add_counts(&builder);
	op_table_deinit(&builder.applications);
	op_for_each (group, &builder.trails)
		op_trail_deinit(&group->trail);
	op_table_deinit(&builder.trails);
	op_vec_deinit(&builder.below);
}

struct pp_flame *pp_flame_create(const struct pp_report *report, bool is_inverted)
{
	const struct pp_pairing *pairing = report->pairing;
	const struct pp_profile *profile = report->profile;
	struct pp_flame *flame = op_new(struct pp_flame);
	OP_AUTO_FREE struct op_u32_vec old_frames = { 0 };

	flame->sides = pairing ? 2 : 1;
	flame->runs = (uint32_t)OP_MAX(profile->runs.count, pairing ? pairing->old->runs.count : 1);
	while (flame->series.count < (size_t)profile->columns.count * flame->sides)
		op_vec_push(&flame->series, { .event = OP_NONE });
	for (uint32_t column = 0; column < profile->columns.count; column++)
		flame->series.items[(size_t)column * flame->sides].event =
			profile->columns.items[column].event;
	op_tree_child(&flame->nodes, OP_NONE, pp_flame_frame(flame, PP_FLAME_ALL, 0, "all"));
	add_side((struct builder){ flame, profile,
				   pairing ? &pairing->new_identity : &profile->identity, report, 0,
				   is_inverted },
		 &flame->function_frames);
	flame->new_leaf_count = flame->leaves.count;
	if (pairing)
		add_side((struct builder){ flame, pairing->old, &pairing->old_identity, report, 1,
					   is_inverted },
			 &old_frames);
	return flame;
}

void pp_flame_destroy(struct pp_flame *flame)
{
	if (!flame)
		return;
	op_for_each (series, &flame->series) {
		free(series->frame_totals);
		free(series->image_totals);
	}
	op_table_deinit(&flame->images);
	op_table_deinit(&flame->frames);
	op_tree_deinit(&flame->nodes);
	op_vec_deinit(&flame->leaves);
	op_vec_deinit(&flame->series);
	op_vec_deinit(&flame->function_frames);
	op_interner_deinit(&flame->strings);
	free(flame);
}

struct pp_amount *pp_flame_totals(const struct pp_flame *flame, uint32_t series)
{
	struct pp_amount *totals = op_calloc(flame->nodes.count, sizeof(*totals));

	op_for_each (leaf, &flame->leaves)
		if (leaf->series == series)
			pp_amount_add(&totals[leaf->node], leaf->amount);
	for (uint32_t id = flame->nodes.count - 1; id; id--)
		pp_amount_add(&totals[pp_flame_parent(flame, id)], totals[id]);
	return totals;
}

struct pp_flame_links *pp_flame_link(const struct pp_flame *flame)
{
	struct pp_flame_links *links = op_calloc(flame->nodes.count, sizeof(*links));

	for (uint32_t id = flame->nodes.count - 1; id; id--) {
		struct pp_flame_links *parent = &links[pp_flame_parent(flame, id)];

		links[id].next = parent->first_child;
		parent->first_child = id;
	}
	return links;
}
