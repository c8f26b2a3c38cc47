/* The columns of numbers in a table for people: shares, times, ratios and changes. */
#ifndef PP_FORMAT_TERMINAL_FIGURES_H
#define PP_FORMAT_TERMINAL_FIGURES_H

#include "libop/event/ratio.h"
#include "libpp/format/quantity.h"
#include "libpp/format/terminal/grid.h"
#include "libpp/query/table.h"

enum pp_figure_kind {
	PP_FIGURE_SHARE,
	PP_FIGURE_AMOUNT,
	PP_FIGURE_RUNNING_SHARE,
	PP_FIGURE_RATIO,
	PP_FIGURE_OLD,
	PP_FIGURE_NEW,
	PP_FIGURE_CHANGE,
	PP_FIGURE_GROWTH,
	PP_FIGURE_STAR,
	PP_FIGURE_BAR,
};

struct pp_figure {
	enum pp_figure_kind kind;
	uint32_t column; /* of the table */
	enum pp_sum sum;
	struct pp_notation notation;
	uint32_t divisor; /* of a ratio: the other column */
	bool is_percent;
};

/* They are the grid's first columns, in this order. */
struct pp_figures {
	const struct pp_table *table;
	struct pp_grid *grid;
	OP_VEC(struct pp_figure) list;
	OP_VEC(double) scales; /* by column */
	struct pp_amount running;
	bool has_star;
};

void pp_figures_init(struct pp_figures *figures, const struct pp_table *table, bool accumulated,
		     struct pp_grid *grid);
void pp_figures_deinit(struct pp_figures *figures);

/*
 * Fills the grid's last row with one of the table's, or with the sum of those that are not shown.
 */
void pp_figures_set_row(struct pp_figures *figures, uint32_t row);
void pp_figures_set_rest(struct pp_figures *figures, const uint32_t *rows, size_t count);

#endif
