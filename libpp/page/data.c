#include "libpp/page/data.h"

#include "libop/store/span.h"
#include "libpp/page/account.h"
#include "libpp/page/fold.h"
#include "libpp/page/listings.h"
#include "libpp/query/summary.h"

#define MAX_SLOTS 200
#define MAX_SAMPLE_BYTES 3500000
#define NS_PER_MS 1000000
#define LOOKAHEAD 16

static void add_names(struct op_buf *buf, const struct pp_flame *flame)
{
	OP_AUTO_BUF digits = { 0 };

	op_json_begin_array(buf, "images");
	op_for_each (image, &flame->images) {
		op_json_begin_object(buf, NULL);
		op_json_uint(buf, "kind", image->kind);
		pp_page_text(buf, "name", image->label.brief);
		pp_page_text(buf, "path", image->label.full);
		op_json_end_object(buf);
	}
	op_json_end_array(buf);
	op_json_begin_array(buf, "names");
	op_for_each (frame, &flame->frames) {
		if (frame->is_dropped)
			continue;
		pp_page_text(buf, NULL, frame->name);
		pp_page_digits(&digits, frame->role * 2U + frame->is_partial);
		pp_page_digits(&digits,
			       frame->role == PP_FLAME_WAIT ? frame->identity : frame->image + 1U);
	}
	op_json_end_array(buf);
	op_json_string(buf, "frames", op_buf_text(&digits));
}

static void add_nodes(struct op_buf *buf, const struct pp_page *page)
{
	const struct pp_flame *flame = page->flame;
	OP_AUTO_BUF digits = { 0 };

	op_json_uint(buf, "nodeCount", flame->nodes.count);
	for (uint32_t id = 1; id < flame->nodes.count; id++) {
		pp_page_digits(&digits, id - pp_flame_parent(flame, id));
		pp_page_digits(&digits, page->frame_numbers[pp_flame_frame_at(flame, id)]);
	}
	op_json_string(buf, "nodes", op_buf_text(&digits));
}

static void add_totals(struct op_buf *buf, const struct pp_flame *flame)
{
	op_json_begin_array(buf, "totals");
	op_for_each (series, &flame->series) {
		OP_AUTO_BUF digits = { 0 };

		if (!series->frame_totals)
			continue;
		for (uint32_t id = 0; id < flame->frames.count; id++)
			if (!flame->frames.items[id].is_dropped)
				pp_page_amount(&digits, series, series->frame_totals[id]);
		for (uint32_t id = 0; id < flame->images.count; id++)
			pp_page_amount(&digits, series, series->image_totals[id]);
		op_json_string(buf, NULL, op_buf_text(&digits));
	}
	op_json_end_array(buf);
}

/* The leaves' numbers, in the order of their nodes. */
static uint32_t *sort_leaves(const struct pp_flame *flame)
{
	OP_AUTO_FREE uint32_t *starts = op_calloc(flame->nodes.count + 1, sizeof(*starts));
	uint32_t *order = op_calloc(flame->leaves.count + LOOKAHEAD, sizeof(*order));

	op_for_each (leaf, &flame->leaves)
		starts[leaf->node + 1]++;
	for (uint32_t node = 1; node < flame->nodes.count; node++)
		starts[node] += starts[node - 1];
	for (uint32_t i = 0; i < flame->leaves.count; i++)
		order[starts[flame->leaves.items[i].node]++] = i;
	return order;
}

/* For each node: how many cells have samples, and each cell with its amount. Stops past `limit`. */
static void add_samples(struct op_buf *buf, const struct pp_page *page, const uint32_t *order,
			size_t limit)
{
	const struct pp_flame *flame = page->flame;
	const struct pp_flame_leaf *leaves = flame->leaves.items;
	size_t cell_count = pp_page_cells_per_series(page), row_count = 0;
	OP_AUTO_FREE struct pp_amount *sums =
		op_calloc(flame->series.count * cell_count, sizeof(*sums));
	OP_AUTO_FREE struct op_u32_vec cells = { 0 };
	OP_AUTO_BUF digits = { 0 };

	for (uint32_t node = 0, i = 0; node < flame->nodes.count && digits.count <= limit; node++) {
		for (cells.count = 0; i < flame->leaves.count && leaves[order[i]].node == node;
		     i++) {
			uint32_t cell = pp_page_cell(page, &leaves[order[i]]);

			__builtin_prefetch(&leaves[order[i + LOOKAHEAD]]);
			__builtin_prefetch(&leaves[order[i + LOOKAHEAD]].amount.period);
			if (!sums[cell].samples)
				op_vec_push(&cells, cell);
			pp_amount_add(&sums[cell], leaves[order[i]].amount);
		}
		pp_page_digits(&digits, cells.count);
		row_count += cells.count;
		op_for_each (cell, &cells) {
			pp_page_digits(&digits, *cell);
			pp_page_amount(&digits, &flame->series.items[*cell / cell_count],
				       sums[*cell]);
			sums[*cell] = (struct pp_amount){ 0 };
		}
	}
	op_json_string(buf, "rows", op_buf_text(&digits));
	op_json_uint(buf, "rowCount", row_count);
	op_json_uint(buf, "runCount", flame->runs);
}

static void add_slots(struct op_buf *buf, const struct pp_page *page)
{
	op_json_begin_array(buf, "slots");
	op_for_each (span, &page->slots->spans) {
		uint64_t on_ns = pp_coverage_within(page->report->profile->pack, *span).on_ns;

		op_json_begin_object(buf, NULL);
		op_json_uint(buf, "start", span->start_wall_ns / NS_PER_MS);
		op_json_uint(buf, "end", span->end_wall_ns / NS_PER_MS);
		op_json_uint(buf, "on", (on_ns ? on_ns : op_span_length(*span)) / NS_PER_MS);
		op_json_end_object(buf);
	}
	op_json_end_array(buf);
}

/* Adds the samples at the finest grain of time at which they fit, and returns that. */
static struct pp_slots *fit_samples(struct op_buf *buf, struct pp_page page)
{
	const struct pp_view *view = &page.report->view;
	const struct op_pack *pack = page.report->profile->pack;
	uint64_t on_ns = pp_coverage_of(pack).on_ns;
	uint64_t grain_ns = view->interval_is_default ? on_ns / MAX_SLOTS : view->interval_ns;
	OP_AUTO_FREE uint32_t *order = sort_leaves(page.flame);
	size_t start = buf->count;

	for (bool is_coarsened = false;; is_coarsened = true) {
		OP_AUTO(pp_slots) *slots = pp_slots_create(pack, grain_ns);
		bool is_coarsest = slots->spans.count == 1 || grain_ns > UINT64_MAX / 4;

		page.slots = slots;
		buf->count = start;
		add_samples(buf, &page, order, is_coarsest ? SIZE_MAX : MAX_SAMPLE_BYTES);
		if (buf->count - start <= MAX_SAMPLE_BYTES || is_coarsest) {
			op_json_bool(buf, "coarsened", is_coarsened);
			return op_steal(slots);
		}
		grain_ns = OP_MAX(grain_ns, on_ns / slots->spans.count + 1) * 3;
	}
}

void pp_page_data(struct op_buf *buf, const struct pp_report *report)
{
	OP_AUTO(pp_flame) *flame = pp_flame_create(report, false);

	pp_flame_fold(flame, report->view.threshold_is_default ? 0 : report->view.table.threshold);
	pp_flame_set_aside(flame);

	OP_AUTO_FREE uint32_t *numbers = op_calloc(flame->frames.count, sizeof(*numbers));
	OP_AUTO(pp_page_processes) *processes = pp_page_processes_create(report);
	struct pp_page page = { report, flame, NULL, numbers, processes };

	for (uint32_t id = 0, next = 0; id < flame->frames.count; id++)
		numbers[id] = flame->frames.items[id].is_dropped ? OP_NONE : next++;
	op_json_begin_object(buf, NULL);

	size_t start = buf->count;
	OP_AUTO(pp_slots) *slots = fit_samples(buf, page);
	bool lacks_processes = buf->count - start > MAX_SAMPLE_BYTES && processes->names.count;

	if (lacks_processes) {
		processes->names.count = 0;
		buf->count = start;
		pp_slots_destroy(slots);
		slots = fit_samples(buf, page);
	}
	page.slots = slots;
	op_json_bool(buf, "lacksProcesses", lacks_processes);
	op_json_begin_array(buf, "processes");
	op_for_each (name, &processes->names)
		pp_page_text(buf, NULL, *name);
	op_json_end_array(buf);
	add_slots(buf, &page);
	add_names(buf, flame);
	add_nodes(buf, &page);
	add_totals(buf, flame);
	pp_page_account(buf, &page);
	pp_page_listings(buf, &page);
	op_json_end_object(buf);
}
