/* Printable names, made to fit in a number of cells with the least loss of meaning. */
#ifndef PP_FORMAT_TERMINAL_SHORTEN_H
#define PP_FORMAT_TERMINAL_SHORTEN_H

#include "libpp/format/terminal/screen.h"

/*
 * The compiler's tags and the return type go first. Then template arguments and parameters do, the
 * innermost before the others, and last the outer scopes.
 */
void pp_buf_short_function(struct op_buf *buf, const struct pp_screen *screen, const char *name,
			   size_t cells);
/* A file's name loses its end; a path or a phrase loses its middle. */
void pp_buf_short_label(struct op_buf *buf, const struct pp_screen *screen, const char *label,
			size_t cells);

#endif
