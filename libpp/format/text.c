/* The text format: it chooses the layout, and hands over. */
#include "libpp/format/escape.h"
#include "libpp/format/preamble.h"
#include "libpp/format/terminal/layout.h"
#include "libpp/format/text_images.h"
#include "libpp/format/text_stats.h"
#include "libpp/format/text_symbols.h"
#include "libpp/format/text_timeline.h"
#include "libpp/query/tabulate.h"

#define MAX_COLUMN_GROUPS 512

static struct op_error *prepare_text(struct pp_view *view, struct pp_options *options)
{
	options->max_columns = MAX_COLUMN_GROUPS;
	options->even_samples =
		view->kind == PP_REPORT_TABLE && !view->is_for_people && !view->differential;
	options->without_addresses =
		view->kind == PP_REPORT_TABLE && view->table.shape == PP_SHAPE_SYMBOLS;
	if (view->is_for_people)
		pp_layout_prepare(view, options);
	if (view->table.shape >= PP_SHAPE_TREE && view->threshold_is_default)
		view->table.threshold = 0.5;
	return NULL;
}

static struct op_error *write_table(const struct pp_report *report, FILE *out)
{
	const struct pp_view *view = &report->view;
	OP_AUTO(pp_table) *table = NULL;
	OP_AUTO_BUF head = { 0 };

	OP_TRY(pp_table_create(report->profile, report->pairing, &view->table, &table));
	if (view->is_for_people) {
		pp_layout_write(report, table, out);
		return NULL;
	}
	if (!view->no_header) {
		pp_buf_preamble(&head, report->profile, report->pairing);
		if (report->pairing)
			op_buf_puts(
				&head,
				"A star marks each change that is larger than sampling noise\n");
		if (view->threshold_is_default && view->table.threshold > 0 && !view->table.top &&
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
	return NULL;
}

static struct op_error *write_text(const struct pp_report *report, FILE *out)
{
	if (report->view.kind == PP_REPORT_STATS)
		pp_text_stats(report, out);
	else if (report->view.kind == PP_REPORT_TIMELINE)
		pp_text_timeline(report, out);
	else
		return write_table(report, out);
	return NULL;
}

const struct pp_format pp_text_format = { "text", prepare_text, write_text };
