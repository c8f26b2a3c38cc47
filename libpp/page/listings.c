#include "libpp/page/listings.h"

#include <inttypes.h>

#include "libop/base/text.h"
#include "libpp/annotate/annotate.h"

#define MAX_FUNCTIONS 150
#define MAX_BYTES 1500000
/* A longer listing shows only what is within CONTEXT of a sample. */
#define MAX_WHOLE 200
#define CONTEXT 6
#define TAB_WIDTH 8

struct candidate {
	double share;
	uint32_t function;
};

/* Samples of one instruction, at one time, in one group. */
struct hit {
	uint32_t instruction, cell, group, zero;

	struct pp_amount amount;
};

union hits OP_TABLE_BODY(struct hit);

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return OP_COMPARE(b->share, a->share) ?: OP_COMPARE(a->function, b->function);
}

static uint32_t function_of_count(const struct pp_profile *profile, size_t count)
{
	return pp_profile_function(profile, profile->pack->counts.items[count].location);
}

/* One function for each of the hottest frames: of several builds, the one sampled most. */
static void choose_functions(const struct pp_page *page, struct op_u32_vec *ret)
{
	const struct pp_profile *profile = page->report->profile;
	const struct pp_flame *flame = page->flame;
	size_t count = profile->names->functions.count;
	OP_AUTO_FREE struct candidate *candidates = op_calloc(count, sizeof(*candidates));
	OP_AUTO_FREE bool *is_taken = op_calloc(flame->frames.count, sizeof(*is_taken));

	for (size_t i = 0; i < profile->pack->counts.count; i++) {
		const struct pp_flame_leaf *leaf = &flame->leaves.items[i];
		uint32_t function = function_of_count(profile, i);

		candidates[function].function = function;
		candidates[function].share +=
			pp_percent(leaf->amount, flame->series.items[leaf->series].amount);
	}
	qsort(candidates, count, sizeof(*candidates), compare_candidates);
	for (size_t i = 0; i < count && candidates[i].share > 0 && ret->count < MAX_FUNCTIONS;
	     i++) {
		uint32_t frame = flame->function_frames.items[candidates[i].function];

		if (!is_taken[frame] && !flame->frames.items[frame].is_dropped)
			op_vec_push(ret, candidates[i].function);
		is_taken[frame] = true;
	}
}

static int compare_vma(const void *key, const void *item)
{
	return OP_COMPARE(*(const uint64_t *)key, ((const struct pp_instruction *)item)->vma);
}

/* OP_NONE for a location in another build, or another compilation, of the function. */
static uint32_t find_instruction(const struct pp_profile *profile,
				 const struct pp_annotation *annotation, uint32_t location)
{
	const struct op_image *images = profile->pack->images.items;
	uint32_t own = profile->names->functions.items[annotation->function].image;
	uint32_t image = pp_profile_image(profile, location);

	if (!annotation->instructions.count ||
	    (image != own &&
	     (!images[own].id.size || !op_id_equal(&images[own].id, &images[image].id))))
		return OP_NONE;

	const struct pp_instruction *found =
		bsearch(&profile->names->places.items[location].vma, annotation->instructions.items,
			annotation->instructions.count, sizeof(*found), compare_vma);

	if (!found || !found->amounts ||
	    (images[own].kind == OP_IMAGE_ANON &&
	     found->offset != profile->pack->locations.items[location].offset))
		return OP_NONE;
	return (uint32_t)(found - annotation->instructions.items);
}

/* `ret` has a table for each annotation. */
static void gather_hits(const struct pp_page *page, const struct pp_annotations *all,
			union hits *ret)
{
	const struct pp_profile *profile = page->report->profile;
	const uint32_t *frames = page->flame->function_frames.items;
	OP_AUTO_FREE uint32_t *by_frame = op_calloc(page->flame->frames.count, sizeof(*by_frame));

	for (uint32_t i = 0; i < all->list.count; i++)
		by_frame[frames[all->list.items[i].function]] = i + 1;
	for (size_t i = 0; i < profile->pack->counts.count; i++) {
		const struct pp_flame_leaf *leaf = &page->flame->leaves.items[i];
		uint32_t listing = by_frame[frames[function_of_count(profile, i)]];

		if (!listing--)
			continue;
		struct hit key = { find_instruction(profile, &all->list.items[listing],
						    profile->pack->counts.items[i].location),
				   pp_page_cell(page, leaf), page->frame_numbers[leaf->group] };

		if (key.instruction != OP_NONE)
			pp_amount_add(&op_table_row(&ret[listing], amount, key)->amount,
				      leaf->amount);
	}
}

/* Marks what is to be shown around item `index` of `count`. */
static void show_around(bool *shown, size_t count, size_t index)
{
	size_t reach = count <= MAX_WHOLE ? count : CONTEXT;

	for (size_t i = index > reach ? index - reach : 0; i < count && i <= index + reach; i++)
		shown[i] = true;
}

static void add_code_text(struct op_buf *buf, const char *text)
{
	OP_AUTO_BUF spaced = { 0 };

	for (const char *at = text ? text : ""; *at; at++) {
		do
			op_vec_push(&spaced, *at == '\t' ? ' ' : (uint8_t)*at);
		while (*at == '\t' && spaced.count % TAB_WIDTH);
	}
	pp_page_text(buf, NULL, op_buf_text(&spaced));
}

/* Each is [its index, its number, its text, and after a gap or a change of file, the file]. */
static void add_lines(struct op_buf *buf, const struct pp_annotation *annotation)
{
	const struct pp_annotated_line *lines = annotation->lines.items;
	size_t count = annotation->lines.count;
	OP_AUTO_FREE bool *shown = op_calloc(count, sizeof(*shown));

	for (size_t i = 0; i < count; i++)
		if (lines[i].amounts)
			show_around(shown, count, i);
	op_json_begin_array(buf, "lines");
	for (size_t i = 0; i < count; i++) {
		if (!shown[i])
			continue;
		op_json_begin_array(buf, NULL);
		op_json_uint(buf, NULL, i);
		op_json_uint(buf, NULL, lines[i].line);
		add_code_text(buf, lines[i].text);
		if (!i || !shown[i - 1] || lines[i].after_gap || lines[i].file != lines[i - 1].file)
			pp_page_text(buf, NULL, lines[i].file);
		op_json_end_array(buf);
	}
	op_json_end_array(buf);
}

/* Each is [its index, its address, its text, its line's index or -1, 1 if it is after a gap]. */
static void add_instructions(struct op_buf *buf, const struct pp_annotation *annotation)
{
	const struct pp_instruction *code = annotation->instructions.items;
	size_t count = annotation->instructions.count;
	OP_AUTO_FREE bool *shown = op_calloc(count, sizeof(*shown));

	for (size_t i = 0; i < count; i++)
		if (code[i].amounts)
			show_around(shown, count, i);
	op_json_uint(buf, "instructionCount", count);
	op_json_begin_array(buf, "instructions");
	for (size_t i = 0; i < count; i++) {
		if (!shown[i])
			continue;

		OP_AUTO_FREE char *address = op_asprintf("%" PRIx64, code[i].vma);

		op_json_begin_array(buf, NULL);
		op_json_uint(buf, NULL, i);
		op_json_string(buf, NULL, address);
		add_code_text(buf, code[i].text);
		op_json_int(buf, NULL, (int32_t)code[i].source);
		op_json_uint(buf, NULL, code[i].after_gap);
		op_json_end_array(buf);
	}
	op_json_end_array(buf);
}

static void add_listing(struct op_buf *buf, const struct pp_page *page,
			const struct pp_annotation *annotation, const union hits *hits)
{
	const struct pp_flame *flame = page->flame;
	OP_AUTO_BUF digits = { 0 };

	op_json_begin_object(buf, NULL);
	op_json_uint(buf, "frame",
		     page->frame_numbers[flame->function_frames.items[annotation->function]]);
	pp_page_text(buf, "codeProblem", annotation->code_problem);
	pp_page_text(buf, "sourceProblem", annotation->source_problem);
	add_lines(buf, annotation);
	add_instructions(buf, annotation);
	op_for_each (hit, hits) {
		pp_page_digits(&digits, hit->instruction);
		pp_page_digits(&digits, hit->group);
		pp_page_digits(&digits, hit->cell);
		pp_page_amount(&digits, &flame->series.items[hit->cell / page->slots->spans.count],
			       hit->amount);
	}
	op_json_string(buf, "hits", op_buf_text(&digits));
	op_json_end_object(buf);
}

static struct op_string_vec split_folders(const char *list)
{
	struct op_string_vec folders = { 0 };

	op_split(list ? list : "", ',', &folders);
	return folders;
}

void pp_page_listings(struct op_buf *buf, const struct pp_page *page)
{
	OP_AUTO_STRINGS search_dirs = split_folders(page->report->view.search_dirs);
	OP_AUTO_STRINGS base_dirs = split_folders(page->report->view.base_dirs);
	struct pp_annotator_options sources = { search_dirs, base_dirs };
	OP_AUTO(pp_annotator) *annotator =
		pp_annotator_create(page->report->profile, page->report->options, &sources);
	OP_AUTO_FREE struct op_u32_vec functions = { 0 };

	/* A fleet keeps names alone, so any code found here would be the wrong code. */
	if (!page->report->profile->is_remote)
		choose_functions(page, &functions);

	OP_AUTO(pp_annotations) *all =
		pp_annotations_create(annotator, &functions, PP_ANNOTATE_ALL);
	OP_AUTO_FREE union hits *hits = op_calloc(all->list.count, sizeof(*hits));
	size_t limit = buf->count + MAX_BYTES;

	gather_hits(page, all, hits);
	op_json_begin_array(buf, "listings");
	for (size_t i = 0; i < all->list.count; i++) {
		size_t start = buf->count;

		add_listing(buf, page, &all->list.items[i], &hits[i]);
		if (buf->count > limit)
			buf->count = start;
		op_table_deinit(&hits[i]);
	}
	op_json_end_array(buf);
}
