#include "libpp/page/listings.h"

#include <inttypes.h>

#include "libop/base/text.h"
#include "libpp/annotate/annotate.h"
#include "libpp/page/hits.h"

#define MAX_FUNCTIONS 240
#define MAX_CODE_BYTES 2000000
#define MAX_CALL_BYTES 1000000
/* A longer listing shows only what is within CONTEXT of a sample. */
#define MAX_WHOLE 200
#define CONTEXT 6
#define TAB_WIDTH 8

struct candidate {
	double share;
	uint32_t function;
};

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return OP_COMPARE(b->share, a->share) ?: OP_COMPARE(a->function, b->function);
}

struct chooser {
	const struct pp_flame *flame;
	size_t count; /* of the profile's functions */
	bool *is_taken; /* by frame */
	struct op_u32_vec *chosen;
};

/* Takes the best candidates until so many functions are chosen, and one for each frame at most. */
static void take(const struct chooser *chooser, const struct candidate *candidates, size_t until)
{
	for (size_t i = 0;
	     i < chooser->count && candidates[i].share > 0 && chooser->chosen->count < until; i++) {
		uint32_t frame = chooser->flame->function_frames.items[candidates[i].function];

		if (!chooser->is_taken[frame] && !chooser->flame->frames.items[frame].is_dropped)
			op_vec_push(chooser->chosen, candidates[i].function);
		chooser->is_taken[frame] = true;
	}
}

/* By their own samples; so of several builds, the one sampled most comes first. */
static struct candidate *rank_by_self(const struct pp_page *page, size_t count)
{
	const struct pp_profile *profile = page->report->profile;
	const struct pp_flame *flame = page->flame;
	struct candidate *candidates = op_calloc(count, sizeof(*candidates));

	for (size_t i = 0; i < flame->new_leaf_count; i++) {
		const struct pp_flame_leaf *leaf = &flame->leaves.items[i];
		uint32_t function = pp_profile_function(
			profile, pp_profile_own_location(
					 profile, &profile->pack->counts.items[leaf->count]));

		candidates[function].function = function;
		candidates[function].share +=
			pp_percent(leaf->amount, flame->series.items[leaf->series].amount);
	}
	qsort(candidates, count, sizeof(*candidates), compare_candidates);
	return candidates;
}

/* By their widths in the flame graph. */
static struct candidate *rank_by_total(const struct pp_flame *flame, size_t count)
{
	struct candidate *candidates = op_calloc(count, sizeof(*candidates));

	for (uint32_t series = 0; series < flame->series.count; series += flame->sides) {
		OP_AUTO_FREE struct pp_amount *totals = pp_flame_totals(flame, series);

		for (uint32_t id = 1; id < flame->nodes.count; id++) {
			uint32_t function =
				flame->frames.items[pp_flame_frame_at(flame, id)].function;

			if (function == OP_NONE)
				continue;
			candidates[function].function = function;
			candidates[function].share += pp_percent(totals[id], totals[0]);
		}
	}
	qsort(candidates, count, sizeof(*candidates), compare_candidates);
	return candidates;
}

/* In the order in which they get room: the hottest, the widest callers, and then the less hot. */
static void choose_functions(const struct pp_page *page, struct op_u32_vec *ret)
{
	size_t count = page->report->profile->names->functions.count;
	OP_AUTO_FREE bool *is_taken = op_calloc(page->flame->frames.count, sizeof(*is_taken));
	OP_AUTO_FREE struct candidate *by_self = rank_by_self(page, count);
	OP_AUTO_FREE struct candidate *by_total = rank_by_total(page->flame, count);
	struct chooser chooser = { page->flame, count, is_taken, ret };

	take(&chooser, by_self, MAX_FUNCTIONS / 4);
	take(&chooser, by_total, MAX_FUNCTIONS * 2 / 3);
	take(&chooser, by_self, MAX_FUNCTIONS);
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

/*
 * Each is [its index, its address, its text, its line's index or -1, 1 if it is after a gap, and
 * then the lines that a sample on it passes through].
 */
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
		for (uint32_t line = 0; line < code[i].passed_count; line++)
			op_json_uint(buf, NULL, code[i].passed_lines[line]);
		op_json_end_array(buf);
	}
	op_json_end_array(buf);
}

static void add_hits(struct op_buf *buf, const char *key, const struct pp_page *page,
		     const union pp_hit_table *hits)
{
	const struct pp_flame_series *series = page->flame->series.items;
	OP_AUTO_BUF digits = { 0 };

	op_for_each (hit, hits) {
		if (!hit->amount.samples)
			continue;
		pp_page_digits(&digits, hit->index);
		pp_page_digits(&digits, hit->group);
		pp_page_digits(&digits, hit->cell);
		pp_page_amount(&digits, &series[hit->cell / pp_page_cells_per_series(page)],
			       hit->amount);
	}
	op_json_string(buf, key, op_buf_text(&digits));
}

/* The bytes that are left. Calls have their own, so that they crowd out no function's code. */
struct room {
	size_t code, calls;
};

/* Takes back what was added since `start` if it does not fit. */
static bool fit(struct op_buf *buf, size_t start, size_t *room)
{
	if (buf->count - start > *room) {
		buf->count = start;
		return false;
	}
	*room -= buf->count - start;
	return true;
}

static void add_listing(struct op_buf *buf, const struct pp_page *page,
			const struct pp_annotation *annotation, const struct pp_hits *hits,
			struct room *room)
{
	size_t start = buf->count;

	op_json_begin_object(buf, NULL);
	op_json_uint(buf, "frame",
		     page->frame_numbers[page->flame->function_frames.items[annotation->function]]);
	pp_page_text(buf, "codeProblem", annotation->code_problem);
	pp_page_text(buf, "sourceProblem", annotation->source_problem);
	add_lines(buf, annotation);
	add_instructions(buf, annotation);
	add_hits(buf, "hits", page, &hits->own);
	if (!fit(buf, start, &room->code))
		return;
	op_for_each (line, &annotation->lines)
		if (line->is_private && page->report->is_private)
			*page->report->is_private = true;
	if (page->report->profile->has_stacks) {
		start = buf->count;
		add_hits(buf, "calls", page, &hits->calls);
		add_hits(buf, "repeats", page, &hits->repeats);
		fit(buf, start, &room->calls);
	}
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
	OP_AUTO_FREE struct op_u32_vec functions = { 0 };
	struct pp_annotator_options sources = { search_dirs, base_dirs,
						.inclusive = page->report->profile->has_stacks,
						.only_marks_calls = true, .functions = &functions };

	/* A fleet keeps names alone, so any code found here would be the wrong code. */
	if (!page->report->profile->is_remote)
		choose_functions(page, &functions);

	OP_AUTO(pp_annotator) *annotator =
		pp_annotator_create(page->report->profile, page->report->options, &sources);
	OP_AUTO(pp_annotations) *all =
		pp_annotations_create(annotator, &functions, PP_ANNOTATE_ALL);
	OP_AUTO_FREE struct pp_hits *hits = op_calloc(all->list.count, sizeof(*hits));
	struct room room = { MAX_CODE_BYTES, MAX_CALL_BYTES };

	pp_hits_gather(page, all, hits);
	op_json_begin_array(buf, "listings");
	for (size_t i = 0; i < all->list.count; i++) {
		add_listing(buf, page, &all->list.items[i], &hits[i], &room);
		pp_hits_deinit(&hits[i]);
	}
	op_json_end_array(buf);
}
