/* Text on a terminal: its width in cells, its colours, and bars. */
#ifndef PP_FORMAT_TERMINAL_SCREEN_H
#define PP_FORMAT_TERMINAL_SCREEN_H

#include <stdbool.h>

#include "libop/base/buf.h"

struct pp_screen {
	unsigned width;
	bool has_colour, is_utf8;
};

enum pp_ink {
	PP_INK_PLAIN,
	PP_INK_BOLD,
	PP_INK_DIM,
	PP_INK_RED,
	PP_INK_GREEN,
	PP_INK_YELLOW,
	PP_INK_CYAN
};

/* All text here is printable already (see op_buf_printable()). */
void pp_buf_inked(struct op_buf *buf, const struct pp_screen *screen, enum pp_ink ink,
		  const char *text);
size_t pp_cells(const char *text);
/* Returns the first character's cells, and moves past it. */
size_t pp_take_character(const char **text);

static inline const char *pp_ellipsis(const struct pp_screen *screen)
{
	return screen->is_utf8 ? "…" : "..";
}

/* A bar of at most `cells`, for a fraction from 0 to 1. */
void pp_buf_bar(struct op_buf *buf, const struct pp_screen *screen, double fraction, size_t cells);

#endif
