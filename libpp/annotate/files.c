#include "libpp/annotate/files.h"

static void add(struct pp_amount **amounts, const struct pp_profile *profile,
		const struct op_count *count)
{
	if (!*amounts)
		*amounts = op_calloc(profile->columns.count, sizeof(**amounts));
	pp_amount_add(&(*amounts)[pp_profile_column(profile, count->event, count->context)],
		      pp_amount_of(count));
}

static void note_image(struct pp_file_total *file, uint32_t image)
{
	op_for_each (known, &file->images)
		if (*known == image)
			return;
	op_vec_push(&file->images, image);
}

static void add_to_line(struct pp_files *files, struct pp_annotator *annotator,
			const struct op_count *count)
{
	const struct pp_profile *profile = annotator->profile;
	const struct pp_place *place = &profile->names->places.items[count->location];
	const struct pp_frame *frame = &profile->names->frames.items[place->first_frame];
	uint32_t image = pp_profile_image(profile, count->location);

	if (!frame->file) {
		image = profile->identity.images.items[image];
		add(&op_table_row(&files->unplaced, amounts, { .image = image })->amounts, profile,
		    count);
		return;
	}
	struct pp_file_total *file = op_table_row(
		&files->files, amounts,
		{ .source = pp_sources_get(&annotator->sources, frame->file,
					   &profile->names->images.items[image].owners) });

	note_image(file, image);
	add(&file->amounts, profile, count);
	add(&op_table_row(&file->lines, amounts, { frame->line, OP_NONE })->amounts, profile,
	    count);
}

static void add_to_function(struct pp_files *files, struct pp_annotator *annotator,
			    const struct op_count *count)
{
	const struct pp_profile *profile = annotator->profile;
	uint32_t id =
		profile->identity.functions.items[pp_profile_function(profile, count->location)];
	const struct pp_function *function = &profile->names->functions.items[id];

	if (!function->file || !function->line)
		return;
	uint32_t file =
		op_table_find(&files->files, amounts,
			      { .source = pp_sources_get(
					&annotator->sources, function->file,
					&profile->names->images.items[function->image].owners) });

	if (file != OP_NONE)
		add(&op_table_row(&files->files.items[file].lines, amounts, { function->line, id })
			     ->amounts,
		    profile, count);
}

static int compare_lines(const void *left, const void *right)
{
	const struct pp_line_total *a = left, *b = right;

	return OP_COMPARE(a->line, b->line) ?: OP_COMPARE(a->function + 1, b->function + 1);
}

struct pp_files *pp_files_create(struct pp_annotator *annotator)
{
	struct pp_files *files = op_new(struct pp_files);

	op_for_each (count, &annotator->profile->pack->counts)
		add_to_line(files, annotator, count);
	op_for_each (count, &annotator->profile->pack->counts)
		add_to_function(files, annotator, count);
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
