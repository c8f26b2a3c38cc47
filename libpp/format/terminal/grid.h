/*
 * Rows of cells that are laid out to fit a screen. Numbers are never cut. Names share the room that
 * is left, and if that is too little, the columns that can be spared go.
 */
#ifndef PP_FORMAT_TERMINAL_GRID_H
#define PP_FORMAT_TERMINAL_GRID_H

#include "libop/base/intern.h"
#include "libpp/format/terminal/screen.h"

enum pp_grid_kind {
	PP_GRID_NUMBER,
	PP_GRID_MARK, /* one character, directly after the number before it */
	PP_GRID_BAR,
	PP_GRID_NAME, /* what the row is about */
	PP_GRID_LABEL, /* a lesser name */
};

/* As `spare`: the column goes before any name is shortened at all. */
#define PP_GRID_IF_ROOM 100

struct pp_grid_column {
	enum pp_grid_kind kind;
	const char *title;
	unsigned spare; /* 0 always stays; the highest goes first */
	const char *heading; /* over this column and those up to the next heading; or NULL */
	size_t width; /* 0 once it is left out */
};

struct pp_grid_cell {
	const char *text; /* NULL is empty */
	const char *lead; /* before a name, such as the lines of a tree; or NULL */
	enum pp_ink ink;
	double size; /* of a bar; the largest fills the column */
	bool is_function; /* which decides how it is shortened */
	bool spills; /* a name that may run on over the columns after it */
};

/* A zeroed one is empty. Its texts are raw bytes, and are copied. */
struct pp_grid {
	OP_VEC(struct pp_grid_column) columns;
	OP_VEC(struct pp_grid_cell) cells; /* row by row */
	struct op_interner strings;
};

void pp_grid_deinit(struct pp_grid *grid);

/* All columns come before the first row. Returns the new one's number. */
size_t pp_grid_add_column(struct pp_grid *grid, struct pp_grid_column column);
void pp_grid_add_row(struct pp_grid *grid);
/* In the last row. */
void pp_grid_set(struct pp_grid *grid, size_t column, struct pp_grid_cell cell);

/* A column whose cells are all empty is left out. */
void pp_grid_write(struct pp_grid *grid, const struct pp_screen *screen, bool with_titles,
		   FILE *out);

#endif
