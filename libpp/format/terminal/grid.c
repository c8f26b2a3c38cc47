#include "libpp/format/terminal/grid.h"

#include <math.h>

#include "libop/base/text.h"
#include "libpp/format/escape.h"
#include "libpp/format/terminal/shorten.h"

#define GAP 2
/* Rather than give names less than this, columns are spared. */
#define FAIR_NAME 26
#define FAIR_LABEL 12
#define LEAST_NAME 6
/* Across a wider column, the eye loses its way to the labels beyond. */
#define WIDEST_FUNCTION 64
/* A name is shortened only when it is this many times as wide as a label. */
#define NAME_WEIGHT 2

void pp_grid_deinit(struct pp_grid *grid)
{
	op_vec_deinit(&grid->columns);
	op_vec_deinit(&grid->cells);
	op_interner_deinit(&grid->strings);
}

static const char *keep(struct pp_grid *grid, const char *text)
{
	OP_AUTO_FREE char *safe = text && *text ? op_printable(text) : NULL;

	return safe ? op_intern(&grid->strings, safe) : NULL;
}

size_t pp_grid_add_column(struct pp_grid *grid, struct pp_grid_column column)
{
	column.title = keep(grid, column.title) ?: "";
	column.heading = column.heading ? keep(grid, column.heading) ?: "" : NULL;
	op_vec_push(&grid->columns, column);
	return grid->columns.count - 1;
}

void pp_grid_add_row(struct pp_grid *grid)
{
	for (size_t i = 0; i < grid->columns.count; i++)
		op_vec_push(&grid->cells, { 0 });
}

void pp_grid_set(struct pp_grid *grid, size_t column, struct pp_grid_cell cell)
{
	cell.text = keep(grid, cell.text);
	cell.lead = keep(grid, cell.lead);
	grid->cells.items[grid->cells.count - grid->columns.count + column] = cell;
}

static size_t gap_before(const struct pp_grid_column *column)
{
	return column->kind == PP_GRID_MARK ? 0 : GAP;
}

static void measure(struct pp_grid *grid, const struct pp_screen *screen)
{
	size_t last = 0;

	for (size_t i = 0; i < grid->cells.count; i++)
		if (grid->cells.items[i].text)
			last = OP_MAX(last, i % grid->columns.count);
	for (size_t i = 0; i < grid->cells.count; i++) {
		struct pp_grid_column *column = &grid->columns.items[i % grid->columns.count];
		const struct pp_grid_cell *cell = &grid->cells.items[i];

		size_t cells = pp_cells(cell->text ?: "");

		if (cell->is_function && i % grid->columns.count < last)
			cells = OP_MIN(cells, WIDEST_FUNCTION);
		if (column->kind == PP_GRID_BAR && cell->size > 0)
			column->width = OP_MIN(OP_MAX(screen->width / 10, 4), 20);
		else if (cell->text && !cell->spills)
			column->width = OP_MAX(column->width, cells + pp_cells(cell->lead ?: ""));
	}
	op_for_each (column, &grid->columns)
		if (column->width)
			column->width = OP_MAX(OP_MIN(column->width, screen->width),
					       pp_cells(column->title));
}

/* With names at their full width, or else at no more than is fair. */
static size_t total_width(const struct pp_grid *grid, bool is_full)
{
	size_t total = 0;

	op_for_each (column, &grid->columns) {
		size_t fair = column->kind == PP_GRID_NAME ? FAIR_NAME : FAIR_LABEL;

		if (column->width)
			total += (total ? gap_before(column) : 0) +
				 (is_full || column->kind < PP_GRID_NAME ?
					  column->width :
					  OP_MIN(column->width, fair));
	}
	return total;
}

static bool spare_a_column(struct pp_grid *grid)
{
	struct pp_grid_column *chosen = NULL;

	op_for_each (column, &grid->columns)
		if (column->width && column->spare >= (chosen ? chosen->spare : 1))
			chosen = column;
	if (chosen)
		chosen->width = 0;
	return chosen;
}

static bool narrow_a_name(struct pp_grid *grid)
{
	struct pp_grid_column *chosen = NULL;
	size_t most = 0;

	op_for_each (column, &grid->columns) {
		size_t claim = column->width * (column->kind == PP_GRID_LABEL ? NAME_WEIGHT : 1);

		if (column->kind >= PP_GRID_NAME && column->width > LEAST_NAME && claim > most) {
			most = claim;
			chosen = column;
		}
	}
	if (chosen)
		chosen->width--;
	return chosen;
}

struct writer {
	const struct pp_grid *grid;
	const struct pp_screen *screen;
	double largest_bar;
	struct op_buf line, text;
	size_t used; /* cells of the line, without the blanks that may follow */
};

static void put(struct writer *writer, size_t at, enum pp_ink ink)
{
	const char *text = op_buf_text(&writer->text);

	if (*text) {
		op_buf_printf(&writer->line, "%*s", (int)(at - OP_MIN(at, writer->used)), "");
		pp_buf_inked(&writer->line, writer->screen, ink, text);
		writer->used = OP_MAX(at, writer->used) + pp_cells(text);
	}
	writer->text.count = 0;
}

/* A lead gets at most half of the room, and loses its beginning. */
static void put_name(struct writer *writer, size_t at, size_t width,
		     const struct pp_grid_cell *cell)
{
	const char *lead = cell->lead ?: "";
	size_t room = OP_MAX(width / 2, width - OP_MIN(width, pp_cells(cell->text)));
	uint32_t unused;

	for (size_t cells = pp_cells(lead); cells > room; cells--)
		lead += op_utf8_decode(lead, &unused);
	op_buf_puts(&writer->text, lead);
	put(writer, at, PP_INK_DIM);
	(cell->is_function ? pp_buf_short_function : pp_buf_short_label)(
		&writer->text, writer->screen, cell->text, width - pp_cells(lead));
	put(writer, at + pp_cells(lead), cell->ink);
}

static void end_line(struct writer *writer, FILE *out)
{
	op_buf_puts(&writer->line, "\n");
	pp_buf_flush(&writer->line, out);
	writer->used = 0;
}

static void write_row(struct writer *writer, const struct pp_grid_cell *cell, FILE *out)
{
	size_t at = 0, screen_width = writer->screen->width;

	op_for_each (column, &writer->grid->columns) {
		at += at && column->width ? gap_before(column) : 0;
		if (column->width && column->kind == PP_GRID_BAR) {
			pp_buf_bar(&writer->text, writer->screen, cell->size / writer->largest_bar,
				   column->width);
			put(writer, at, cell->ink);
		} else if (column->width && cell->text && column->kind < PP_GRID_NAME) {
			op_buf_puts(&writer->text, cell->text);
			put(writer,
			    at + column->width - OP_MIN(column->width, pp_cells(cell->text)),
			    cell->ink);
		} else if (column->width && cell->text) {
			put_name(writer, at,
				 cell->spills && screen_width > at ? screen_width - at :
								     column->width,
				 cell);
		}
		at += column->width;
		cell++;
	}
	end_line(writer, out);
}

/* Each ends where the last of its columns does. */
static void write_headings(struct writer *writer, FILE *out)
{
	const char *heading = "";
	size_t start = 0, end = 0;

	op_for_each (column, &writer->grid->columns) {
		if (column->heading) {
			pp_buf_short_label(&writer->text, writer->screen, heading, end - start);
			put(writer, end - pp_cells(op_buf_text(&writer->text)), PP_INK_BOLD);
			heading = column->heading;
			start = end + (end > 0);
			end = start - (end > 0);
		}
		if (column->width)
			end += (end ? gap_before(column) : 0) + column->width;
		start = OP_MIN(start, end);
	}
	if (writer->used)
		end_line(writer, out);
}

void pp_grid_write(struct pp_grid *grid, const struct pp_screen *screen, bool with_titles,
		   FILE *out)
{
	struct writer writer = { .grid = grid, .screen = screen };
	OP_AUTO_VEC(struct pp_grid_cell) titles = { 0 };

	measure(grid, screen);
	op_for_each (column, &grid->columns)
		if (column->spare == PP_GRID_IF_ROOM && total_width(grid, true) > screen->width)
			column->width = 0;
	while (total_width(grid, false) > screen->width && spare_a_column(grid))
		continue;
	while (total_width(grid, true) > screen->width && narrow_a_name(grid))
		continue;
	op_for_each (cell, &grid->cells)
		writer.largest_bar = fmax(writer.largest_bar, cell->size);
	op_for_each (column, &grid->columns)
		op_vec_push(&titles, { .text = column->title, .ink = PP_INK_BOLD });
	if (with_titles && grid->cells.count) {
		write_headings(&writer, out);
		write_row(&writer, titles.items, out);
	}
	for (size_t i = 0; i < grid->cells.count; i += grid->columns.count)
		write_row(&writer, grid->cells.items + i, out);
	op_vec_deinit(&writer.line);
	op_vec_deinit(&writer.text);
}
