#include "libpp/annotate/files.h"

#include "libpp/query/sweep.h"

/* What samples are added to: a file, or one of its `lines`. The sweep's keys are these. */
struct total {
	uint32_t file, line; /* the second is OP_NONE for the whole file */
};

/* The totals of a location, those of its innermost frame first. */
struct range {
	uint32_t first, own_count, count;
	bool is_listed;
};

struct adder {
	struct pp_files *files;
	struct pp_annotator *annotator;
	struct op_u32_vec locations; /* those that count, in the order in which they were met */
	struct range *ranges; /* by location */
	struct op_u32_vec range_totals;
	OP_TABLE(struct total) totals;
	uint32_t place; /* in the amounts */
};

static void add(const struct adder *adder, struct pp_amount **amounts, struct pp_amount amount)
{
	if (!*amounts)
		*amounts = op_calloc(adder->annotator->width, sizeof(**amounts));
	pp_amount_add(&(*amounts)[adder->place], amount);
}

static void note_image(struct pp_file_total *file, uint32_t image)
{
	op_for_each (known, &file->images)
		if (*known == image)
			return;
	op_vec_push(&file->images, image);
}

static const struct pp_source_file *source_of(const struct adder *adder, const char *name,
					      uint32_t image)
{
	const struct pp_profile *profile = adder->annotator->profile;

	return pp_sources_get(
		&adder->annotator->sources, name, image,
		&profile->names->images.items[image].owners,
		op_extra_label(profile->pack->images.items[image].extra, OP_LABEL_ROOT));
}

static uint32_t find_file(const struct adder *adder, uint32_t image, const struct pp_frame *frame)
{
	uint32_t id = op_table_id(&adder->files->files, amounts,
				  { .source = source_of(adder, frame->file, image) });

	note_image(&adder->files->files.items[id], image);
	return id;
}

static void list_total(struct adder *adder, uint32_t file, uint32_t line)
{
	op_vec_push(&adder->range_totals, op_set_id(&adder->totals, { file, line }));
}

static void list_line(struct adder *adder, uint32_t file, uint32_t line, uint32_t function)
{
	list_total(
		adder, file,
		op_table_id(&adder->files->files.items[file].lines, amounts, { line, function }));
}

/* A function's total stands only in a file that has sampled lines. */
static void list_function(struct adder *adder, uint32_t any)
{
	const struct pp_profile *profile = adder->annotator->profile;
	uint32_t id = profile->identity.functions.items[any];
	const struct pp_function *function = &profile->names->functions.items[id];

	if (!function->file || !function->line)
		return;
	uint32_t file =
		op_table_find(&adder->files->files, amounts,
			      { .source = source_of(adder, function->file, function->image) });

	if (file != OP_NONE)
		list_line(adder, file, function->line, id);
}

static bool is_hidden(const struct pp_profile *profile, uint32_t function)
{
	return profile->hidden_functions && profile->hidden_functions[function];
}

/* How many of a place's frames count, from the innermost. */
static uint32_t frames_of(const struct adder *adder, const struct pp_place *place)
{
	return adder->annotator->options.inclusive ? place->frame_count : 1;
}

static uint32_t function_of(const struct pp_profile *profile, const struct pp_place *place,
			    const struct pp_frame *frame)
{
	return profile->inlined ? frame->function : place->function;
}

static void meet_location(struct adder *adder, uint32_t location)
{
	const struct pp_profile *profile = adder->annotator->profile;
	const struct pp_place *place = &profile->names->places.items[location];
	const struct pp_frame *frames = &profile->names->frames.items[place->first_frame];

	if (adder->ranges[location].is_listed)
		return;
	adder->ranges[location].is_listed = true;
	op_vec_push(&adder->locations, location);
	for (uint32_t i = 0; i < frames_of(adder, place); i++)
		if (frames[i].file && !is_hidden(profile, function_of(profile, place, &frames[i])))
			find_file(adder, pp_profile_image(profile, location), &frames[i]);
}

static void find_files(struct adder *adder)
{
	const struct op_pack *pack = adder->annotator->profile->pack;
	OP_AUTO_TRAIL trail = { 0 };

	op_for_each (count, &pack->counts) {
		meet_location(adder, pp_profile_own_location(adder->annotator->profile, count));
		if (!adder->annotator->options.inclusive)
			continue;
		meet_location(adder, count->location);

		size_t kept = op_trail_move(&trail, &pack->stacks, count->callers);

		for (size_t i = trail.steps.count; i > kept; i--)
			meet_location(adder, trail.steps.items[i - 1].label);
	}
}

static void list_totals(struct adder *adder, uint32_t location)
{
	const struct pp_profile *profile = adder->annotator->profile;
	const struct pp_place *place = &profile->names->places.items[location];
	struct range *range = &adder->ranges[location];

	range->first = (uint32_t)adder->range_totals.count;
	for (uint32_t i = 0; i < frames_of(adder, place); i++) {
		const struct pp_frame *frame =
			&profile->names->frames.items[place->first_frame + i];

		if (is_hidden(profile, function_of(profile, place, frame)))
			continue;
		if (frame->file) {
			uint32_t file =
				find_file(adder, pp_profile_image(profile, location), frame);

			list_total(adder, file, OP_NONE);
			list_line(adder, file, frame->line, OP_NONE);
		}
		list_function(adder, function_of(profile, place, frame));
		range->count = (uint32_t)adder->range_totals.count - range->first;
		if (!i)
			range->own_count = range->count;
	}
}

static void add_to_total(void *context, uint32_t id, struct pp_amount amount)
{
	const struct adder *adder = context;
	struct total total = adder->totals.items[id];
	struct pp_file_total *file = &adder->files->files.items[total.file];

	add(adder, total.line == OP_NONE ? &file->amounts : &file->lines.items[total.line].amounts,
	    amount);
}

static void add_if_unplaced(const struct adder *adder, const struct op_count *count)
{
	const struct pp_profile *profile = adder->annotator->profile;
	uint32_t location = pp_profile_own_location(profile, count);
	uint32_t frame = profile->names->places.items[location].first_frame;
	uint32_t image = profile->identity.images.items[pp_profile_image(profile, location)];

	if (!profile->names->frames.items[frame].file &&
	    !is_hidden(profile, pp_profile_function(profile, location)))
		add(adder,
		    &op_table_row(&adder->files->unplaced, amounts, { .image = image })->amounts,
		    pp_amount_of(count));
}

static void add_own(struct adder *adder, const struct op_count *count)
{
	const struct pp_profile *profile = adder->annotator->profile;
	struct range range = adder->ranges[pp_profile_own_location(profile, count)];

	adder->place = pp_profile_column(profile, count->event, count->context);
	for (uint32_t i = 0; i < range.own_count; i++)
		add_to_total(adder, adder->range_totals.items[range.first + i],
			     pp_amount_of(count));
	add_if_unplaced(adder, count);
	adder->place += profile->columns.count;
	if (adder->annotator->options.inclusive)
		add_if_unplaced(adder, count);
}

/* A lane is a place in the amounts. */
static uint64_t lane_of(void *context, const struct op_count *count)
{
	const struct pp_profile *profile = ((const struct adder *)context)->annotator->profile;

	return profile->columns.count + pp_profile_column(profile, count->event, count->context);
}

static void begin_lane(void *context, const struct op_count *count)
{
	((struct adder *)context)->place = (uint32_t)lane_of(context, count);
}

static uint32_t enter(void *context, struct pp_sweep *sweep, uint32_t location,
		      uint32_t above OP_UNUSED)
{
	const struct adder *adder = context;
	struct range range =
		location == OP_STACK_CUT ? (struct range){ 0 } : adder->ranges[location];

	for (uint32_t i = 0; i < range.count; i++)
		pp_sweep_hold(sweep, adder->range_totals.items[range.first + i]);
	return OP_NONE;
}

static int compare_lines(const void *left, const void *right)
{
	const struct pp_line_total *a = left, *b = right;

	return OP_COMPARE(a->line, b->line) ?: OP_COMPARE(a->function + 1, b->function + 1);
}

struct pp_files *pp_files_create(struct pp_annotator *annotator)
{
	struct pp_files *files = op_new(struct pp_files);
	const struct op_pack *pack = annotator->profile->pack;
	OP_AUTO_FREE struct range *ranges = op_calloc(pack->locations.count, sizeof(*ranges));
	struct adder adder = { .files = files, .annotator = annotator, .ranges = ranges };

	find_files(&adder);
	op_vec_reserve(&adder.range_totals, adder.locations.count + 1);
	op_for_each (location, &adder.locations)
		list_totals(&adder, *location);
	op_for_each (count, &pack->counts)
		add_own(&adder, count);
	if (annotator->options.inclusive)
		pp_sweep_run(pack, &(struct pp_sweeper){ lane_of, begin_lane, enter, add_to_total,
							 &adder });
	op_vec_deinit(&adder.locations);
	op_vec_deinit(&adder.range_totals);
	op_table_deinit(&adder.totals);
	op_for_each (file, &files->files)
		op_vec_sort(&file->lines, compare_lines);
	return files;
}

void pp_files_destroy(struct pp_files *files)
{
	if (!files)
		return;
	op_for_each (file, &files->files) {
		op_for_each (line, &file->lines)
			free(line->amounts);
		op_table_deinit(&file->lines);
		op_vec_deinit(&file->images);
		free(file->amounts);
	}
	op_for_each (image, &files->unplaced)
		free(image->amounts);
	op_table_deinit(&files->files);
	op_table_deinit(&files->unplaced);
	free(files);
}
