/* Draws a browser on curses' standard screen, whatever its size. */
#ifndef OPTOP_DRAW_H
#define OPTOP_DRAW_H

#include "opcontrol/optop/browser.h"

/* Call it once curses has started. */
void optop_draw_init(void);
/* Also sets the browser's page, and scrolls its cursor into sight. */
void optop_draw(struct optop_browser *browser);

#endif
