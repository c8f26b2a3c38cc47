#include "libpp/annotate/files.h"

/* Adds one count, as its own samples or as those that pass through. */
struct adder {
	struct pp_files *files;
	struct pp_annotator *annotator;
	struct pp_amount amount;
	uint32_t place; /* in the amounts */
	uint32_t stamp;
	bool adds_functions; /* and not lines */
};

/* Once for a count, however often it recurses. */
static void add(const struct adder *adder, struct pp_amount **amounts, uint32_t *stamp)
{
	if (!*amounts)
		*amounts = op_calloc(adder->annotator->width, sizeof(**amounts));
	if (*stamp != adder->stamp)
		pp_amount_add(&(*amounts)[adder->place], adder->amount);
	*stamp = adder->stamp;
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
		&adder->annotator->sources, name, &profile->names->images.items[image].owners,
		op_extra_label(profile->pack->images.items[image].extra, OP_LABEL_ROOT));
}

static void add_to_line(const struct adder *adder, uint32_t image, const struct pp_frame *frame)
{
	struct pp_file_total *file = op_table_row(
		&adder->files->files, amounts, { .source = source_of(adder, frame->file, image) });
	struct pp_line_total *line =
		op_table_row(&file->lines, amounts, { .line = frame->line, .function = OP_NONE });

	note_image(file, image);
	add(adder, &file->amounts, &file->stamp);
	add(adder, &line->amounts, &line->stamp);
}

static void add_to_function(const struct adder *adder, uint32_t any)
{
	const struct pp_profile *profile = adder->annotator->profile;
	uint32_t id = profile->identity.functions.items[any];
	const struct pp_function *function = &profile->names->functions.items[id];

	if (!function->file || !function->line)
		return;
	uint32_t file =
		op_table_find(&adder->files->files, amounts,
			      { .source = source_of(adder, function->file, function->image) });

	if (file == OP_NONE)
		return;
	struct pp_line_total *total = op_table_row(&adder->files->files.items[file].lines, amounts,
						   { .line = function->line, .function = id });

	add(adder, &total->amounts, &total->stamp);
}

static bool is_hidden(const struct pp_profile *profile, uint32_t function)
{
	return profile->hidden_functions && profile->hidden_functions[function];
}

/* Takes the innermost `limit` of a location's frames. */
static void add_frames(const struct adder *adder, uint32_t location, uint32_t limit)
{
	const struct pp_profile *profile = adder->annotator->profile;
	const struct pp_place *place = &profile->names->places.items[location];

	for (uint32_t i = 0; i < OP_MIN(place->frame_count, limit); i++) {
		const struct pp_frame *frame =
			&profile->names->frames.items[place->first_frame + i];
		uint32_t function = profile->inlined ? frame->function : place->function;

		if (is_hidden(profile, function))
			continue;
		if (adder->adds_functions)
			add_to_function(adder, function);
		else if (frame->file)
			add_to_line(adder, pp_profile_image(profile, location), frame);
	}
}

static void add_if_unplaced(const struct adder *adder, uint32_t location)
{
	const struct pp_profile *profile = adder->annotator->profile;
	uint32_t frame = profile->names->places.items[location].first_frame;
	uint32_t image = profile->identity.images.items[pp_profile_image(profile, location)];

	if (adder->adds_functions || profile->names->frames.items[frame].file ||
	    is_hidden(profile, pp_profile_function(profile, location)))
		return;
	struct pp_image_total *total =
		op_table_row(&adder->files->unplaced, amounts, { .image = image });

	add(adder, &total->amounts, &total->stamp);
}

static void add_counts(struct adder *adder)
{
	const struct pp_profile *profile = adder->annotator->profile;

	op_for_each (count, &profile->pack->counts) {
		adder->amount = pp_amount_of(count);
		adder->place = pp_profile_column(profile, count->event, count->context);
		adder->stamp++;
		add_frames(adder, count->location, 1);
		add_if_unplaced(adder, count->location);
		if (!adder->annotator->options.inclusive)
			continue;
		adder->place += profile->columns.count;
		adder->stamp++;
		add_frames(adder, count->location, UINT32_MAX);
		add_if_unplaced(adder, count->location);
		for (uint32_t node = count->callers; op_stack_is_node(node);
		     node = op_pack_node(profile->pack, node).parent)
			add_frames(adder, op_pack_node(profile->pack, node).location, UINT32_MAX);
	}
}

static int compare_lines(const void *left, const void *right)
{
	const struct pp_line_total *a = left, *b = right;

	return OP_COMPARE(a->line, b->line) ?: OP_COMPARE(a->function + 1, b->function + 1);
}

struct pp_files *pp_files_create(struct pp_annotator *annotator)
{
	struct pp_files *files = op_new(struct pp_files);
	struct adder adder = { .files = files, .annotator = annotator };

	add_counts(&adder);
	/* A function's total stands only in a file that has sampled lines, so it comes second. */
	adder.adds_functions = true;
	add_counts(&adder);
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
