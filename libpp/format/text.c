#include "libpp/format/text.h"

#include <math.h>

#include "libpp/format/escape.h"
#include "libpp/format/preamble.h"

#define MAX_COLUMN_GROUPS 512

void pp_text_repeat(struct op_buf *buf, char c, size_t count)
{
	if (count)
		memset(op_buf_extend(buf, count), c, count);
}

size_t pp_text_width(const struct op_buf *buf, size_t start)
{
	size_t width = 0, i = start;

	for (uint64_t word; i + 8 <= buf->count; i += 8, width += 8) {
		memcpy(&word, buf->items + i, 8);
		if (word & UINT64_C(0x8080808080808080))
			break;
	}
	for (; i < buf->count; i++)
		width += (buf->items[i] & 0xc0) != 0x80;
	return width;
}

void pp_text_change(struct op_buf *buf, struct pp_shares shares)
{
	if (!shares.old.part.samples || !shares.now.part.samples) {
		op_buf_puts(buf, shares.now.part.samples ? "+++" :
				 shares.old.part.samples ? "---" :
							   "0");
	} else {
		double change = pp_change_percent(shares.old, shares.now), size = fabs(change);

		if (size < 0.00005)
			op_buf_puts(buf, "0");
		else
			op_buf_printf(buf, "%+.*f", size < 100 ? 4 : size < 10000 ? 2 : 0, change);
	}
	if (pp_change_is_significant(shares.old, shares.now))
		op_buf_puts(buf, "*");
}

static struct op_error *prepare_text(struct pp_view *view, struct pp_options *options)
{
	options->max_columns = MAX_COLUMN_GROUPS;
	options->without_addresses =
		view->kind == PP_REPORT_TABLE && view->table.shape == PP_SHAPE_SYMBOLS;
	if (view->table.shape >= PP_SHAPE_TREE && view->threshold_is_default)
		view->table.threshold = 0.5;
	return NULL;
}

static void write_table(const struct pp_report *report, FILE *out)
{
	const struct pp_view *view = &report->view;
	OP_AUTO(pp_table) *table = pp_table_create(report->profile, report->pairing, &view->table);
	OP_AUTO_BUF head = { 0 };

	if (!view->no_header) {
		pp_buf_preamble(&head, report->profile, report->pairing);
		if (report->pairing)
			op_buf_puts(
				&head,
				"A star marks each change that is larger than sampling noise\n");
		if (view->threshold_is_default && view->table.threshold > 0 &&
		    (table->is_pruned || table->order.count < table->rows.count))
			op_buf_printf(
				&head,
				"Branches below %g%% are left out; --threshold=0 shows them\n",
				view->table.threshold);
		pp_buf_flush(&head, out);
	}
	if (view->table.shape < PP_SHAPE_SYMBOLS)
		pp_text_images(report, table, out);
	else
		pp_text_symbols(report, table, out);
}

static struct op_error *write_text(const struct pp_report *report, FILE *out)
{
	if (report->view.kind == PP_REPORT_STATS)
		pp_text_stats(report, out);
	else if (report->view.kind == PP_REPORT_TIMELINE)
		pp_text_timeline(report, out);
	else
		write_table(report, out);
	return NULL;
}

const struct pp_format pp_text_format = { "text", prepare_text, write_text };
