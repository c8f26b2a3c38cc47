#include "libpp/format/terminal/figures.h"

#include <math.h>

/* A quotient of fewer samples than this would be mostly chance. */
#define LEAST_RATIO_SAMPLES 10

/* The order in which columns are spared, the last first. */
enum { KEPT, FIRST_AMOUNT, OTHER_AMOUNT, BAR };

static void add(struct pp_figures *figures, struct pp_figure figure, struct pp_grid_column column)
{
	op_vec_push(&figures->list, figure);
	pp_grid_add_column(figures->grid, column);
}

static bool has_totals(const struct pp_table *table)
{
	return table->options.shape >= PP_SHAPE_CALL_GRAPH ||
	       (table->options.shape == PP_SHAPE_SYMBOLS && table->options.inclusive);
}

static enum pp_sum main_sum(const struct pp_table *table)
{
	return has_totals(table) ? PP_SUM_TOTAL : PP_SUM_SELF;
}

static const char *heading_of(const struct pp_table *table, uint32_t column)
{
	return table->columns.count > 1 ? pp_profile_event(table->profile, column)->name : NULL;
}

static void add_amounts(struct pp_figures *figures, uint32_t column, bool accumulated)
{
	const struct pp_table *table = figures->table;
	enum pp_unit unit = pp_column_unit(table->profile, column);
	double whole =
		figures->scales.items[column] * (double)table->wholes.items[column].now.self.period;
	struct pp_figure figure = { .column = column,
				    .sum = main_sum(table),
				    .notation = pp_notation_for(unit, whole) };
	bool is_first = !figures->list.count;

	add(figures, figure,
	    (struct pp_grid_column){ .title = has_totals(table) ? "total" : "share",
				     .heading = heading_of(table, column) });
	figure.kind = PP_FIGURE_AMOUNT;
	add(figures, figure,
	    (struct pp_grid_column){ .title = unit == PP_UNIT_SECONDS ? "time" : "events",
				     .spare = is_first ? FIRST_AMOUNT : OTHER_AMOUNT });
	figure.kind = PP_FIGURE_RUNNING_SHARE;
	if (accumulated && is_first)
		add(figures, figure, (struct pp_grid_column){ .title = "so far" });
	figure.kind = PP_FIGURE_SHARE;
	figure.sum = PP_SUM_SELF;
	if (has_totals(table) && table->options.shape != PP_SHAPE_CALLERS_TREE)
		add(figures, figure,
		    (struct pp_grid_column){ .title = "self",
					     .spare = is_first ? KEPT : OTHER_AMOUNT });
}

static void add_changes(struct pp_figures *figures, uint32_t column)
{
	static const char *const titles[] = { "old", "new", "change", "", "" };
	const struct pp_table *table = figures->table;
	struct pp_change total = table->pairing->totals[column];
	struct pp_figure figure = { .column = column,
				    .sum = main_sum(table),
				    .notation = pp_notation_for(table->pairing->scales[column].unit,
								fmax(total.old, total.now)) };
	unsigned spare = figures->list.count ? OTHER_AMOUNT : FIRST_AMOUNT;

	for (figure.kind = PP_FIGURE_OLD; figure.kind <= PP_FIGURE_STAR; figure.kind++)
		add(figures, figure,
		    (struct pp_grid_column){
			    .kind = figure.kind == PP_FIGURE_STAR ? PP_GRID_MARK : PP_GRID_NUMBER,
			    .title = titles[figure.kind - PP_FIGURE_OLD],
			    .spare = figure.kind <= PP_FIGURE_NEW ? spare : KEPT,
			    .heading = figure.kind == PP_FIGURE_OLD ? heading_of(table, column) :
								      NULL });
}

static void add_ratios(struct pp_figures *figures)
{
	const struct pp_table *table = figures->table;
	struct op_ratio ratio;

	op_for_each (part, &table->columns)
		op_for_each (whole, &table->columns)
			if (op_ratio_find(pp_profile_event(table->profile, *part),
					  pp_profile_event(table->profile, *whole), &ratio))
				add(figures,
				    (struct pp_figure){ .kind = PP_FIGURE_RATIO,
							.column = *part,
							.sum = main_sum(table),
							.divisor = *whole,
							.is_percent = ratio.is_percent },
				    (struct pp_grid_column){ .title = ratio.title, .heading = "" });
}

void pp_figures_init(struct pp_figures *figures, const struct pp_table *table, bool accumulated,
		     struct pp_grid *grid)
{
	*figures = (struct pp_figures){ .table = table, .grid = grid };
	for (uint32_t id = 0; id < table->profile->columns.count; id++)
		op_vec_push(&figures->scales, pp_column_scale(table->profile, id));
	op_for_each (column, &table->columns)
		if (table->pairing)
			add_changes(figures, *column);
		else
			add_amounts(figures, *column, accumulated);
	if (!table->pairing)
		add_ratios(figures);
	add(figures,
	    (struct pp_figure){ .kind = PP_FIGURE_BAR,
				.column = table->columns.items[0],
				.sum = main_sum(table) },
	    (struct pp_grid_column){ .kind = PP_GRID_BAR, .spare = BAR, .heading = "" });
}

void pp_figures_deinit(struct pp_figures *figures)
{
	op_vec_deinit(&figures->list);
	op_vec_deinit(&figures->scales);
}

struct rows {
	const uint32_t *ids;
	size_t count;
	bool is_rest;
};

static bool is_neighbour(const struct pp_table *table, uint32_t row)
{
	return table->options.shape == PP_SHAPE_CALL_GRAPH && table->rows.items[row].depth;
}

/* What passed between a function and a caller or callee is kept as that row's own. */
static struct pp_amount amount_of(const struct pp_table *table, struct rows rows, uint32_t column,
				  enum pp_sum sum)
{
	struct pp_amount amount = { 0 };

	for (size_t i = 0; i < rows.count; i++)
		pp_amount_add(&amount,
			      pp_sums_get(pp_table_cell(table, rows.ids[i], column).now,
					  is_neighbour(table, rows.ids[i]) ? PP_SUM_SELF : sum));
	return amount;
}

static void add_share(struct op_buf *text, struct pp_amount part, struct pp_amount whole)
{
	double percent = pp_percent(part, whole);

	if (percent >= 0.05)
		op_buf_printf(text, "%.1f%%", percent);
	else
		op_buf_puts(text, part.samples ? "<0.1%" : "-");
}

static void add_ratio(struct op_buf *text, const struct pp_figures *figures,
		      const struct pp_figure *figure, struct rows rows)
{
	struct pp_amount part = amount_of(figures->table, rows, figure->column, figure->sum);
	struct pp_amount whole = amount_of(figures->table, rows, figure->divisor, figure->sum);

	/* Code may well have no misses, but it cannot have run no instructions. */
	if (whole.samples < LEAST_RATIO_SAMPLES ||
	    (!figure->is_percent && part.samples < LEAST_RATIO_SAMPLES)) {
		op_buf_puts(text, "-");
		return;
	}
	double ratio = figures->scales.items[figure->column] * (double)part.period /
		       (figures->scales.items[figure->divisor] * (double)whole.period);

	if (figure->is_percent)
		op_buf_printf(text, "%.1f%%", 100 * ratio);
	else
		op_buf_printf(text, "%.2f", ratio);
}

static void describe_amount(struct pp_figures *figures, const struct pp_figure *figure,
			    struct rows rows, struct op_buf *text, struct pp_grid_cell *cell)
{
	const struct pp_table *table = figures->table;
	struct pp_amount whole = table->wholes.items[figure->column].now.self;
	struct pp_amount amount = amount_of(table, rows, figure->column, figure->sum);
	bool is_nested = table->rows.items[rows.ids[0]].depth;

	if (figure->kind == PP_FIGURE_SHARE) {
		add_share(text, amount, whole);
	} else if (figure->kind == PP_FIGURE_AMOUNT) {
		pp_buf_noted(text, figure->notation,
			     figures->scales.items[figure->column] * (double)amount.period, false);
	} else if (figure->kind == PP_FIGURE_RATIO) {
		add_ratio(text, figures, figure, rows);
	} else if (figure->kind == PP_FIGURE_RUNNING_SHARE && !is_nested) {
		pp_amount_add(&figures->running,
			      amount_of(table, rows, figure->column, PP_SUM_SELF));
		add_share(text, figures->running, whole);
	} else if (figure->kind == PP_FIGURE_BAR && !rows.is_rest) {
		cell->size = pp_percent(amount, whole);
		cell->ink = is_nested && table->options.shape < PP_SHAPE_TREE ? PP_INK_DIM :
										PP_INK_CYAN;
	}
}

static void describe_change(struct pp_figures *figures, const struct pp_figure *figure,
			    struct rows rows, struct op_buf *text, struct pp_grid_cell *cell)
{
	struct pp_change change = { 0 };

	for (size_t i = 0; i < rows.count; i++) {
		struct pp_change own =
			pp_table_change(figures->table, rows.ids[i], figure->column, figure->sum);

		change = (struct pp_change){ change.old + own.old, change.now + own.now,
					     rows.is_rest ? 0 : own.sigmas };
	}
	bool is_sure = change.sigmas > PP_ROW_SIGMAS;

	if (figure->kind >= PP_FIGURE_CHANGE)
		cell->ink = !is_sure		    ? PP_INK_DIM :
			    change.now > change.old ? PP_INK_RED :
						      PP_INK_GREEN;
	if (figure->kind <= PP_FIGURE_NEW)
		pp_buf_noted(text, figure->notation,
			     figure->kind == PP_FIGURE_OLD ? change.old : change.now, false);
	else if (figure->kind == PP_FIGURE_CHANGE)
		pp_buf_noted(text, figure->notation, change.now - change.old, true);
	else if (figure->kind == PP_FIGURE_GROWTH)
		pp_buf_growth(text, change);
	else if (figure->kind == PP_FIGURE_STAR)
		op_buf_puts(text, is_sure ? "*" : "");
	else if (!rows.is_rest)
		cell->size = fabs(change.now - change.old);
	figures->has_star |= is_sure;
}

static void set_figures(struct pp_figures *figures, struct rows rows)
{
	const struct pp_table *table = figures->table;
	OP_AUTO_BUF text = { 0 };

	op_for_each (figure, &figures->list) {
		struct pp_grid_cell cell = { .ink = rows.is_rest ? PP_INK_DIM : PP_INK_PLAIN };

		/*
		 * Functions' totals overlap, so they have no sum; and a call has no samples of its
		 * own.
		 */
		if (figure->sum == PP_SUM_TOTAL ?
			    rows.is_rest && !table->rows.items[rows.ids[0]].depth :
			    is_neighbour(table, rows.ids[0]))
			continue;
		text.count = 0;
		(table->pairing ? describe_change : describe_amount)(figures, figure, rows, &text,
								     &cell);
		cell.text = op_buf_text(&text);
		pp_grid_set(figures->grid, (size_t)(figure - figures->list.items), cell);
	}
}

void pp_figures_set_row(struct pp_figures *figures, uint32_t row)
{
	set_figures(figures, (struct rows){ &row, 1, false });
}

void pp_figures_set_rest(struct pp_figures *figures, const uint32_t *rows, size_t count)
{
	set_figures(figures, (struct rows){ rows, count, true });
}
