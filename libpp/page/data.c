#include "libpp/page/data.h"

#include <inttypes.h>

#include "libop/base/text.h"
#include "libop/store/span.h"
#include "libpp/format/escape.h"
#include "libpp/page/fold.h"
#include "libpp/query/summary.h"

#define MAX_SLOTS 200
#define MAX_SAMPLE_BYTES 3500000
#define NS_PER_MS 1000000

void pp_page_text(struct op_buf *buf, const char *text)
{
	OP_AUTO_BUF safe = { 0 };

	op_buf_printable(&safe, text ? text : "");
	if (safe.count > PP_PAGE_MAX_NAME) {
		safe.count = PP_PAGE_MAX_NAME;
		while ((safe.items[safe.count] & 0xc0) == 0x80)
			safe.count--;
		op_buf_puts(&safe, "\u2026");
	}
	pp_buf_json(buf, op_buf_text(&safe));
}

void pp_page_close(struct op_buf *buf, char bracket)
{
	if (buf->items[buf->count - 1] == ',')
		buf->count--;
	op_vec_push(buf, (uint8_t)bracket);
	op_vec_push(buf, ',');
}

void pp_page_digits(struct op_buf *buf, uint64_t value)
{
	static const uint8_t digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

	for (; value >= 32; value /= 32)
		op_vec_push(buf, digits[32 + value % 32]);
	op_vec_push(buf, digits[value]);
}

void pp_page_amount(struct op_buf *buf, const struct pp_flame_series *series,
		    struct pp_amount amount)
{
	bool is_unusual = amount.period != amount.samples * pp_page_usual_period(series);

	pp_page_digits(buf, amount.samples * 2 + is_unusual);
	if (is_unusual)
		pp_page_digits(buf, amount.period);
}

static void add_names(struct op_buf *buf, const struct pp_flame *flame)
{
	op_buf_puts(buf, "\"images\":[");
	op_for_each (image, &flame->images) {
		op_buf_printf(buf, "{\"kind\":%u,\"name\":", image->kind);
		pp_page_text(buf, image->label.brief);
		op_buf_puts(buf, ",\"path\":");
		pp_page_text(buf, image->label.full);
		op_buf_puts(buf, "},");
	}
	pp_page_close(buf, ']');
	op_buf_puts(buf, "\n\"names\":[");
	op_for_each (frame, &flame->frames) {
		if (frame->is_dropped)
			continue;
		pp_page_text(buf, frame->name);
		op_buf_puts(buf, ",");
	}
	pp_page_close(buf, ']');
	op_buf_puts(buf, "\n\"frames\":\"");
	op_for_each (frame, &flame->frames) {
		if (frame->is_dropped)
			continue;
		pp_page_digits(buf, frame->role * 2U + frame->is_partial);
		pp_page_digits(buf, frame->image + 1U);
	}
	op_buf_puts(buf, "\",\n");
}

static void add_nodes(struct op_buf *buf, const struct pp_page *page)
{
	const struct pp_flame *flame = page->flame;

	op_buf_printf(buf, "\"nodeCount\":%" PRIu32 ",\"nodes\":\"", flame->nodes.count);
	for (uint32_t id = 1; id < flame->nodes.count; id++) {
		pp_page_digits(buf, id - flame->nodes.items[id].parent);
		pp_page_digits(buf, page->frame_numbers[flame->nodes.items[id].frame]);
	}
	op_buf_puts(buf, "\",\n");
}

static void add_totals(struct op_buf *buf, const struct pp_flame *flame)
{
	op_buf_puts(buf, "\"totals\":[");
	op_for_each (series, &flame->series) {
		if (!series->frame_totals)
			continue;
		op_buf_puts(buf, "\"");
		for (uint32_t id = 0; id < flame->frames.count; id++)
			if (!flame->frames.items[id].is_dropped)
				pp_page_amount(buf, series, series->frame_totals[id]);
		for (uint32_t id = 0; id < flame->images.count; id++)
			pp_page_amount(buf, series, series->image_totals[id]);
		op_buf_puts(buf, "\",");
	}
	pp_page_close(buf, ']');
}

/* For each node: how many cells have samples, and each cell with its amount. */
static void add_samples(struct op_buf *buf, const struct pp_page *page)
{
	const struct pp_flame *flame = page->flame;
	size_t slot_count = page->slots->spans.count, row_count = 0;
	OP_AUTO_FREE uint32_t *first = op_calloc(flame->nodes.count, sizeof(*first));
	OP_AUTO_FREE uint32_t *next = op_calloc(flame->leaves.count + 1, sizeof(*next));
	OP_AUTO_FREE struct pp_amount *sums =
		op_calloc(flame->series.count * slot_count, sizeof(*sums));
	OP_AUTO_FREE struct op_u32_vec cells = { 0 };

	for (uint32_t i = (uint32_t)flame->leaves.count; i; i--) {
		next[i] = first[flame->leaves.items[i - 1].node];
		first[flame->leaves.items[i - 1].node] = i;
	}
	op_buf_puts(buf, "\"rows\":\"");
	for (uint32_t node = 0; node < flame->nodes.count; node++) {
		cells.count = 0;
		for (uint32_t i = first[node]; i; i = next[i]) {
			const struct pp_flame_leaf *leaf = &flame->leaves.items[i - 1];
			uint32_t cell = pp_page_cell(page, leaf);

			if (!sums[cell].samples)
				op_vec_push(&cells, cell);
			pp_amount_add(&sums[cell], leaf->amount);
		}
		pp_page_digits(buf, cells.count);
		row_count += cells.count;
		op_for_each (cell, &cells) {
			pp_page_digits(buf, *cell);
			pp_page_amount(buf, &flame->series.items[*cell / slot_count], sums[*cell]);
			sums[*cell] = (struct pp_amount){ 0 };
		}
	}
	op_buf_printf(buf, "\",\"rowCount\":%zu,\n", row_count);
}

static void add_slots(struct op_buf *buf, const struct pp_page *page)
{
	op_buf_puts(buf, "\"slots\":[");
	op_for_each (span, &page->slots->spans) {
		uint64_t on_ns = pp_coverage_within(page->report->profile->pack, *span).on_ns;

		op_buf_printf(buf,
			      "{\"start\":%" PRIu64 ",\"end\":%" PRIu64 ",\"on\":%" PRIu64 "},",
			      span->start_wall_ns / NS_PER_MS, span->end_wall_ns / NS_PER_MS,
			      (on_ns ? on_ns : op_span_length(*span)) / NS_PER_MS);
	}
	pp_page_close(buf, ']');
}

/* Adds the samples at the finest grain of time at which they fit, and returns that. */
static struct pp_slots *fit_samples(struct op_buf *buf, struct pp_page page)
{
	const struct pp_view *view = &page.report->view;
	const struct op_pack *pack = page.report->profile->pack;
	uint64_t on_ns = pp_coverage_of(pack).on_ns;
	uint64_t grain_ns = view->interval_is_default ? on_ns / MAX_SLOTS : view->interval_ns;
	size_t start = buf->count;

	for (bool is_coarsened = false;; is_coarsened = true) {
		OP_AUTO(pp_slots) *slots = pp_slots_create(pack, grain_ns);

		page.slots = slots;
		buf->count = start;
		add_samples(buf, &page);
		if (buf->count - start <= MAX_SAMPLE_BYTES || slots->spans.count == 1 ||
		    grain_ns > UINT64_MAX / 4) {
			op_buf_printf(buf, "\"coarsened\":%s,", is_coarsened ? "true" : "false");
			return op_steal(slots);
		}
		grain_ns = OP_MAX(grain_ns, on_ns / slots->spans.count + 1) * 3;
	}
}

void pp_page_data(struct op_buf *buf, const struct pp_report *report)
{
	OP_AUTO(pp_flame) *flame = pp_flame_create(report);

	pp_flame_fold(flame, report->view.threshold_is_default ? 0 : report->view.table.threshold);
	pp_flame_set_aside(flame);

	OP_AUTO_FREE uint32_t *numbers = op_calloc(flame->frames.count, sizeof(*numbers));
	struct pp_page page = { report, flame, NULL, numbers };

	for (uint32_t id = 0, next = 0; id < flame->frames.count; id++)
		numbers[id] = flame->frames.items[id].is_dropped ? OP_NONE : next++;
	op_buf_puts(buf, "{");

	OP_AUTO(pp_slots) *slots = fit_samples(buf, page);

	page.slots = slots;
	add_slots(buf, &page);
	add_names(buf, flame);
	add_nodes(buf, &page);
	add_totals(buf, flame);
	pp_page_account(buf, &page);
	pp_page_listings(buf, &page);
	pp_page_close(buf, '}');
	buf->count--;
}
