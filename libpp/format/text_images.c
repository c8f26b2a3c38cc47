#include "libpp/format/text_images.h"

#include <inttypes.h>

#include "libop/base/text.h"
#include "libpp/format/escape.h"
#include "libpp/format/fields.h"
#include "libpp/format/preamble.h"
#include "libpp/format/waits.h"

#define GROUP_WIDTH 18
#define CHANGE_WIDTH 10

static void add_title(struct op_buf *buf, const char *title, size_t width)
{
	size_t length = strlen(title), cut = width - 3;

	if (length <= width) {
		op_buf_printf(buf, "%*s|", (int)width, title);
		return;
	}
	while ((title[cut] & 0xc0) == 0x80)
		cut--;
	op_buf_printf(buf, "%.*s...|", (int)cut, title);
}

static char *make_header(const struct pp_table *table, const char *indent)
{
	size_t width = GROUP_WIDTH + (table->pairing ? CHANGE_WIDTH : 0);
	struct op_buf buf = { 0 };

	op_buf_puts(&buf, indent);
	op_for_each (column, &table->columns) {
		OP_AUTO_FREE char *title = pp_column_title(table->profile, *column);

		add_title(&buf, title, width - 1);
	}
	op_buf_printf(&buf, "\n%s", indent);
	for (size_t i = 0; i < table->columns.count; i++)
		op_buf_puts(&buf,
			    table->pairing ? "  samples|      %|   diff %|" : "  samples|      %|");
	op_buf_printf(&buf, "\n%s", indent);
	pp_text_repeat(&buf, '-', width * table->columns.count);
	op_buf_puts(&buf, "\n");
	return op_buf_take_text(&buf);
}

static void add_cell(struct op_buf *line, const struct pp_table *table, uint32_t row,
		     uint32_t column)
{
	struct pp_shares shares = pp_table_shares(table, row, column);
	OP_AUTO_BUF change = { 0 };

	if (pp_shares_are_gone(shares)) {
		op_buf_printf(line, "%9" PRIu64 "     --- ",
			      pp_text_samples(table, column, shares.old.part, true));
	} else {
		op_buf_printf(line, "%9" PRIu64 " ",
			      pp_text_samples(table, column, shares.now.part, false));
		pp_buf_percent(line, pp_percent(shares.now.part, shares.now.whole));
		op_buf_puts(line, " ");
	}
	if (!table->pairing)
		return;
	pp_text_change(&change, table, row, column);
	if (!op_ends_with(op_buf_text(&change), "*"))
		op_buf_puts(&change, " ");
	op_buf_printf(line, "%9s ", op_buf_text(&change));
}

/* A list that would only repeat its heading is left out. */
static bool repeats_parent(const struct pp_table *table, uint32_t id)
{
	uint32_t parent = table->rows.items[id].parent;

	if (!pp_table_describe(table, id).image_is_group)
		return false;
	op_for_each (column, &table->columns) {
		struct pp_cell own = pp_table_cell(table, id, *column);
		struct pp_cell above = pp_table_cell(table, parent, *column);

		if (memcmp(&own, &above, sizeof(own)) != 0)
			return false;
	}
	return true;
}

void pp_text_images(const struct pp_report *report, const struct pp_table *table, FILE *out)
{
	OP_AUTO_FREE char *header = make_header(table, "");
	OP_AUTO_FREE char *nested_header = make_header(table, "\t");
	OP_AUTO_BUF line = { 0 };
	bool was_nested = false;

	if (!report->view.no_header)
		fputs(header, out);
	op_for_each (row, &table->order) {
		struct pp_description about = pp_table_describe(table, *row);
		bool nested = table->rows.items[*row].depth;

		if (nested && repeats_parent(table, *row))
			continue;
		if (nested && !was_nested && !report->view.no_header)
			op_buf_puts(&line, nested_header);
		was_nested = nested;
		op_buf_puts(&line, nested ? "\t" : "");
		op_for_each (column, &table->columns)
			add_cell(&line, table, *row, *column);
		op_buf_printable(&line,
				 pp_text_label(&report->view, nested ? about.image : about.group));
		pp_buf_bracketed_states(&line, pp_table_states(table, *row));
		op_buf_puts(&line, "\n");
		pp_buf_flush(&line, out);
	}
}
