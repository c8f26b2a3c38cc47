/* What a command's output goes to. */
#ifndef OP_CLI_TERMINAL_H
#define OP_CLI_TERMINAL_H

#include <stdbool.h>

/* Whether it is a terminal, and neither NO_COLOR nor TERM forbids colour. */
bool op_terminal_has_colour(int fd);
/* In cells: COLUMNS, or else the terminal's own, or else 80. */
unsigned op_terminal_width(int fd);
/* Whether the user's locale is in UTF-8. The program's own locale stays as it is. */
bool op_terminal_is_utf8(void);

#endif
