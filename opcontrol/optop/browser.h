/* What the full-screen view shows, and what each key does to that. Nothing here draws. */
#ifndef OPTOP_BROWSER_H
#define OPTOP_BROWSER_H

#include "opcontrol/optop/display.h"

/* A view, and where its reader is. */
struct optop_level {
	struct optop_view view;
	size_t cursor, top; /* among the visible rows */
	uint64_t followed; /* the key of the row that was chosen; 0 keeps to the hottest */
};

struct optop_browser {
	const struct optop_display *display;
	char *target;
	struct op_pack *pack; /* what is shown: it stays while paused */
	OP_VEC(struct optop_level) levels; /* the way down; never empty */
	struct op_interner names; /* of their subjects */
	struct optop_listing *listing; /* of the last level */
	struct op_u32_vec visible; /* the rows that pass its filter */
	size_t page; /* how many rows fit */
	const char *notice, *seen_notice; /* shown until the next key */
	bool paused, ended, typing, helping, quitting;
};

void optop_browser_init(struct optop_browser *browser, const struct optop_display *display);
void optop_browser_deinit(struct optop_browser *browser);

/* Shows what the feed now holds. */
void optop_browser_refresh(struct optop_browser *browser);
/* `key` is a byte or one of curses' KEY_ codes. */
void optop_browser_press(struct optop_browser *browser, int key);

static inline struct optop_level *optop_browser_level(const struct optop_browser *browser)
{
	return &browser->levels.items[browser->levels.count - 1];
}

/* NULL beyond the last visible row. */
static inline const struct optop_row *optop_browser_row(const struct optop_browser *browser,
							size_t index)
{
	return index < browser->visible.count ?
		       &browser->listing->rows.items[browser->visible.items[index]] :
		       NULL;
}

#endif
