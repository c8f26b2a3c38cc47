#include "libpp/format/text_symbols.h"

#include <inttypes.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libpp/format/escape.h"
#include "libpp/format/fields.h"
#include "libpp/format/preamble.h"
#include "libpp/format/waits.h"

#define RULE_WIDTH 79
#define CHUNK_SIZE 65536
#define REMEMBERED_PERCENTS 256

/* Each includes the gap that follows the field. */
enum width {
	NUMBER = 9,
	CUMULATIVE_SAMPLES = 14,
	CUMULATIVE_PERCENT = 11,
	CHANGE = 10,
	LOCATION = 28,
	NAME = 25,
};

/* Most rows have one of a few small counts, and printf() is slow to round. */
struct remembered {
	double percent;
	uint8_t length;
	char text[23];
};

struct printer {
	const struct pp_view *view;
	const struct pp_table *table;
	FILE *out;
	bool is_tree, show_image, show_group;
	int vma_digits;
	struct op_buf line; /* after some finished ones */
	struct remembered percents[REMEMBERED_PERCENTS];
	size_t field_start;
	struct pp_amount *running[2]; /* by column: of the symbols, and of one symbol's addresses */
};

static void end_field(struct printer *printer, enum width width)
{
	size_t used = pp_text_width(&printer->line, printer->field_start);

	pp_text_repeat(&printer->line, ' ', used < width ? width - used : 1);
	printer->field_start = printer->line.count;
}

static void add_text(struct printer *printer, const char *text, enum width width)
{
	op_buf_printable(&printer->line, text);
	end_field(printer, width);
}

static void add_number(struct printer *printer, uint64_t number, enum width width)
{
	op_buf_decimal(&printer->line, number);
	end_field(printer, width);
}

static void add_percent(struct printer *printer, struct pp_share share, enum width width)
{
	struct remembered *known = &printer->percents[share.part.samples % REMEMBERED_PERCENTS];
	double percent = pp_percent(share.part, share.whole);
	struct op_buf *line = &printer->line;
	size_t start = line->count;

	if (known->length && known->percent == percent) {
		op_buf_append(line, known->text, known->length);
	} else {
		pp_buf_percent(line, percent);
		known->percent = percent;
		known->length = line->count - start <= sizeof(known->text) ?
					(uint8_t)(line->count - start) :
					0;
		memcpy(known->text, line->items + start, known->length);
	}
	end_field(printer, width);
}

static void end_line(struct printer *printer)
{
	struct op_buf *line = &printer->line;

	while (line->count && line->items[line->count - 1] == ' ')
		line->count--;
	op_buf_puts(line, "\n");
	if (line->count >= CHUNK_SIZE)
		pp_buf_flush(line, printer->out);
	printer->field_start = line->count;
}

static void print_rule(struct printer *printer)
{
	pp_text_repeat(&printer->line, '-', RULE_WIDTH);
	end_line(printer);
}

static bool shows_total(const struct printer *printer)
{
	return printer->table->options.inclusive && !printer->is_tree;
}

static bool shows_self(const struct printer *printer)
{
	return printer->table->options.shape == PP_SHAPE_TREE;
}

static void print_header(struct printer *printer)
{
	const struct pp_view *view = printer->view;
	enum pp_grouping grouping = printer->table->profile->grouping;

	if (view->show_address)
		add_text(printer, "vma", NUMBER);
	for (size_t i = 0; i < printer->table->columns.count; i++) {
		add_text(printer, shows_self(printer) ? "total" : "samples", NUMBER);
		if (view->accumulated)
			add_text(printer, "cum. samples", CUMULATIVE_SAMPLES);
		add_text(printer, "%", NUMBER);
		if (view->accumulated)
			add_text(printer, "cum. %", CUMULATIVE_PERCENT);
		if (shows_total(printer)) {
			add_text(printer, "total", NUMBER);
			add_text(printer, "total %", NUMBER);
		}
		if (printer->table->pairing)
			add_text(printer, "diff %", CHANGE);
		if (shows_self(printer)) {
			add_text(printer, "self", NUMBER);
			add_text(printer, "self %", NUMBER);
		}
	}
	if (view->debug_info)
		add_text(printer, "linenr info", LOCATION);
	if (printer->show_image)
		add_text(printer, "image name", NAME);
	if (printer->show_group)
		add_text(printer,
			 grouping == PP_BY_THREAD ? "thread name" :
			 grouping >= PP_BY_CGROUP ? pp_grouping_noun(grouping) :
						    "app name",
			 NAME);
	op_buf_puts(&printer->line, "symbol name");
	end_line(printer);
}

/* `running` is NULL for no running total. */
static void add_share(struct printer *printer, uint32_t column, struct pp_shares shares,
		      struct pp_amount *running)
{
	const struct pp_table *table = printer->table;
	bool gone = pp_shares_are_gone(shares);

	add_number(printer,
		   pp_text_samples(table, column, (gone ? shares.old : shares.now).part, gone),
		   NUMBER);
	if (running) {
		pp_amount_add(running, shares.now.part);
		add_number(printer, pp_text_samples(table, column, *running, false),
			   CUMULATIVE_SAMPLES);
	}
	if (gone)
		add_text(printer, "---", NUMBER);
	else
		add_percent(printer, shares.now, NUMBER);
	if (running)
		add_percent(printer, (struct pp_share){ *running, shares.now.whole },
			    CUMULATIVE_PERCENT);
}

static void add_cell(struct printer *printer, uint32_t row, uint32_t column)
{
	const struct pp_table *table = printer->table;
	bool nested = table->rows.items[row].depth;
	struct pp_shares shares = pp_table_shares(table, row, column);

	/* A function that now only calls others is still there, so its own samples are 0. */
	if (shows_total(printer) && pp_table_cell(table, row, column).now.total.samples)
		shares.old = shares.now;
	add_share(printer, column, shares,
		  printer->view->accumulated ? &printer->running[nested][column] : NULL);
	if (shows_total(printer) && nested) {
		add_text(printer, "", NUMBER);
		add_text(printer, "", NUMBER);
	} else if (shows_total(printer)) {
		shares = pp_table_total_shares(table, row, column);
		add_share(printer, column, shares, NULL);
	}
	if (table->pairing) {
		pp_text_change(&printer->line, table, row, column);
		end_field(printer, CHANGE);
	}
	if (shows_self(printer)) {
		shares.now.part = pp_table_cell(table, row, column).now.self;
		add_number(printer, pp_text_samples(table, column, shares.now.part, false), NUMBER);
		add_percent(printer, shares.now, NUMBER);
	}
}

static void add_location(struct printer *printer, const struct pp_description *about)
{
	if (!about->file) {
		add_text(printer, "(no location information)", LOCATION);
		return;
	}
	op_buf_printable(&printer->line,
			 printer->view->long_filenames ? about->file : op_basename(about->file));
	op_buf_printf(&printer->line, ":%" PRIu32, about->line);
	end_field(printer, LOCATION);
}

static void add_names(struct printer *printer, const struct pp_row *row,
		      const struct pp_description *about)
{
	const char *group = pp_text_label(printer->view, about->group);

	if (printer->show_image)
		add_text(printer,
			 about->function ? pp_text_label(printer->view, about->image) : "-", NAME);
	if (printer->show_group)
		add_text(printer, group, NAME);
	if (printer->is_tree)
		pp_text_repeat(&printer->line, ' ', 2 * (size_t)row->depth);
	op_buf_printable(&printer->line, row->ids.function == OP_NONE ? group : about->symbol);
	if (about->function && about->function->has_namesakes) {
		op_buf_puts(&printer->line, " [");
		op_buf_printable(&printer->line, about->function->origin);
		op_buf_puts(&printer->line, "]");
	}
	if (about->function && about->function->kind == PP_FUNCTION_INLINED)
		op_buf_puts(&printer->line, " [inlined]");
	if (row->role == PP_ROLE_SELF)
		op_buf_puts(&printer->line, " [self]");
}

static void print_row(struct printer *printer, uint32_t id)
{
	const struct pp_row *row = &printer->table->rows.items[id];
	struct pp_description about = pp_table_describe(printer->table, id);

	if (row->depth && !printer->is_tree) {
		op_buf_puts(&printer->line, "  ");
		printer->field_start = printer->line.count;
	}
	if (printer->view->show_address) {
		op_buf_printf(&printer->line, "%0*" PRIx64, printer->vma_digits, about.vma);
		end_field(printer, NUMBER);
	}
	op_for_each (column, &printer->table->columns)
		add_cell(printer, id, *column);
	if (printer->view->debug_info)
		add_location(printer, &about);
	if (row->ids.location == OP_NONE)
		add_names(printer, row, &about);
	if (row->ids.location == OP_NONE && row->profile->waits.are_shown)
		pp_buf_bracketed_states(&printer->line, pp_table_states(printer->table, id));
	end_line(printer);
}

static void restart_nested_totals(struct printer *printer)
{
	memset(printer->running[1], 0, printer->table->wholes.count * sizeof(struct pp_amount));
}

static void print_side(struct printer *printer, uint32_t id, enum pp_role role)
{
	const struct pp_table *table = printer->table;
	const struct pp_row *row = &table->rows.items[id];

	restart_nested_totals(printer);
	for (uint32_t i = 0; i < row->child_count; i++) {
		const struct pp_row *side =
			&table->rows.items[table->children.items[row->first_child + i]];

		for (uint32_t j = 0; side->role == role && j < side->child_count; j++)
			print_row(printer, table->children.items[side->first_child + j]);
	}
}

static void print_rows(struct printer *printer)
{
	const struct pp_table *table = printer->table;
	bool is_graph = table->options.shape == PP_SHAPE_CALL_GRAPH;

	if (is_graph)
		print_rule(printer);
	op_for_each (id, &table->order) {
		bool nested = table->rows.items[*id].depth;

		pp_table_prefetch(table, (size_t)(id - table->order.items));
		if (!nested)
			restart_nested_totals(printer);
		if (!is_graph) {
			print_row(printer, *id);
		} else if (!nested) {
			print_side(printer, *id, PP_ROLE_CALLERS);
			print_row(printer, *id);
			print_side(printer, *id, PP_ROLE_CALLEES);
			print_rule(printer);
		}
	}
}

static void choose_fields(struct printer *printer)
{
	const struct pp_table *table = printer->table;
	enum pp_grouping grouping = table->profile->grouping;
	uint32_t group = OP_NONE;

	/* Rows below the threshold count too, so that it changes no layout. */
	for (uint32_t id = 0; id < table->rows.count; id++) {
		const struct pp_row *row = &table->rows.items[id];

		if (!printer->is_tree && !row->depth && row->identity.group != OP_NONE) {
			printer->show_group |= group != OP_NONE && group != row->identity.group;
			printer->show_image =
				printer->show_image || !pp_table_describe(table, id).image_is_group;
			group = row->identity.group;
		}
	}
	printer->show_image |= printer->is_tree;
	printer->show_group |= !printer->is_tree && grouping >= PP_BY_CGROUP;
	if (printer->view->show_address)
		op_for_each (id, &table->order)
			if (pp_table_describe(table, *id).vma > UINT32_MAX)
				printer->vma_digits = 16;
}

void pp_text_symbols(const struct pp_report *report, const struct pp_table *table, FILE *out)
{
	OP_AUTO_FREE struct pp_amount *running =
		op_calloc(2 * table->wholes.count, sizeof(*running));
	struct printer printer = { .view = &report->view,
				   .table = table,
				   .out = out,
				   .is_tree = table->options.shape >= PP_SHAPE_TREE,
				   .vma_digits = 8,
				   .running = { running, running + table->wholes.count } };

	choose_fields(&printer);
	if (!report->view.no_header)
		print_header(&printer);
	print_rows(&printer);
	pp_buf_flush(&printer.line, out);
	op_vec_deinit(&printer.line);
}
