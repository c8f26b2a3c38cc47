#include "opcontrol/optop/browser.h"

#include <curses.h>

#define ESCAPE 0x1b
#define DELETE 0x7f
#define CONTROL(letter) ((letter)&0x1f)

/* Rows move at every refresh, and the cursor goes with the one that it was put on. */
static void place_cursor(struct optop_browser *browser)
{
	struct optop_level *level = optop_browser_level(browser);
	const struct optop_row *row, *best = NULL;

	for (size_t i = 0; (row = optop_browser_row(browser, i)); i++) {
		bool is_hotter =
			!best || (!browser->listing->is_ranked && row->percent > best->percent);

		if (row->is_heading || (level->followed ? row->key != level->followed : !is_hotter))
			continue;
		best = row;
		level->cursor = i;
		if (level->followed)
			return;
	}
	if (level->cursor >= browser->visible.count)
		level->cursor = browser->visible.count ? browser->visible.count - 1 : 0;
	if (!browser->listing->is_ranked && level->cursor - level->top >= browser->page)
		level->top = level->cursor - OP_MIN(level->cursor, browser->page / 2);
	/* Or the view would keep leaping between instructions that are about as hot. */
	if (best && best->samples && !browser->listing->is_ranked)
		level->followed = best->key;
}

static void apply_filter(struct optop_browser *browser)
{
	const char *filter = optop_browser_level(browser)->view.filter;

	browser->visible.count = 0;
	for (uint32_t id = 0; id < browser->listing->rows.count; id++)
		if (optop_row_matches(&browser->listing->rows.items[id], filter))
			op_vec_push(&browser->visible, id);
	place_cursor(browser);
}

static void relist(struct optop_browser *browser)
{
	optop_listing_destroy(browser->listing);
	browser->listing = optop_listing_create(browser->pack, &optop_browser_level(browser)->view,
						&browser->display->search);
	apply_filter(browser);
}

void optop_browser_refresh(struct optop_browser *browser)
{
	op_pack_destroy(browser->pack);
	browser->pack = optop_feed_merge(browser->display->feed);
	relist(browser);
}

void optop_browser_init(struct optop_browser *browser, const struct optop_display *display)
{
	*browser = (struct optop_browser){ display, optop_options_describe(display->options) };
	op_vec_push(&browser->levels, { display->options->view });
	optop_browser_refresh(browser);
}

void optop_browser_deinit(struct optop_browser *browser)
{
	free(browser->target);
	op_pack_destroy(browser->pack);
	op_vec_deinit(&browser->levels);
	op_interner_deinit(&browser->names);
	optop_listing_destroy(browser->listing);
	op_vec_deinit(&browser->visible);
}

static void move_cursor(struct optop_browser *browser, ptrdiff_t by)
{
	struct optop_level *level = optop_browser_level(browser);
	ptrdiff_t last = (ptrdiff_t)browser->visible.count - 1;

	if (last < 0)
		return;
	ptrdiff_t to = OP_MAX(OP_MIN((ptrdiff_t)level->cursor + by, last), 0);

	if (optop_browser_row(browser, (size_t)to)->is_heading)
		to += by < 0 && to ? -1 : to < last;
	level->cursor = (size_t)to;
	level->followed = to || !browser->listing->is_ranked ?
				  optop_browser_row(browser, level->cursor)->key :
				  0;
}

static bool press_motion(struct optop_browser *browser, int key)
{
	ptrdiff_t page = (ptrdiff_t)browser->page, all = (ptrdiff_t)browser->visible.count;
	ptrdiff_t by = key == KEY_UP || key == 'k'   ? -1 :
		       key == KEY_DOWN || key == 'j' ? 1 :
		       key == KEY_PPAGE		     ? -page :
		       key == KEY_NPAGE		     ? page :
		       key == KEY_HOME || key == 'g' ? -all :
		       key == KEY_END || key == 'G'  ? all :
						       0;

	if (by)
		move_cursor(browser, by);
	return by;
}

static void change_view(struct optop_browser *browser, enum optop_kind kind)
{
	struct optop_level *level = optop_browser_level(browser);

	*level = (struct optop_level){ { kind, level->view.subject, level->view.event } };
	relist(browser);
}

static void descend(struct optop_browser *browser, enum optop_kind kind,
		    const struct optop_row *row)
{
	struct optop_level *level = optop_browser_level(browser);
	struct optop_view view = { kind, row->subject, level->view.event };
	const char **names[] = { &view.subject.cgroup, &view.subject.application,
				 &view.subject.image, &view.subject.symbol };

	for (size_t i = 0; i < OP_ARRAY_SIZE(names); i++)
		if (*names[i])
			*names[i] = op_intern(&browser->names, *names[i]);
	level->followed = row->key;
	op_vec_push(&browser->levels, { view });
	relist(browser);
}

/* Within a function, these keys turn to another side of it. */
static void open_function(struct optop_browser *browser, enum optop_kind kind)
{
	struct optop_level *level = optop_browser_level(browser);
	const struct optop_row *row = optop_browser_row(browser, level->cursor);

	if (level->view.subject.symbol)
		change_view(browser, kind);
	else if (row && row->subject.symbol)
		descend(browser, kind, row);
}

static void open_row(struct optop_browser *browser)
{
	const struct optop_level *level = optop_browser_level(browser);
	const struct optop_row *row = optop_browser_row(browser, level->cursor);
	enum optop_kind kind = browser->listing->kind;

	if (!row)
		return;
	if (kind == OPTOP_CALLS && !strcmp(row->name, OPTOP_SELF_NAME))
		descend(browser, OPTOP_LINES, row);
	else if (row->subject.symbol)
		descend(browser,
			kind == OPTOP_CALLS || browser->listing->has_totals ? OPTOP_CALLS :
									      OPTOP_LINES,
			row);
	else if (kind != OPTOP_SYMBOLS && kind < OPTOP_TOP_KINDS)
		descend(browser, kind == OPTOP_CGROUPS ? OPTOP_APPLICATIONS : OPTOP_SYMBOLS, row);
}

static void go_back(struct optop_browser *browser)
{
	struct optop_view *view = &optop_browser_level(browser)->view;

	if (*view->filter) {
		*view->filter = '\0';
		apply_filter(browser);
	} else if (browser->levels.count > 1) {
		browser->levels.count--;
		optop_browser_level(browser)->view.event = view->event;
		relist(browser);
	}
}

static void go_to_top(struct optop_browser *browser, enum optop_kind kind)
{
	browser->levels.items[0].view.event = optop_browser_level(browser)->view.event;
	browser->levels.count = 1;
	change_view(browser, kind);
}

static void turn_tab(struct optop_browser *browser, unsigned step)
{
	const struct optop_view *view = &optop_browser_level(browser)->view;
	const unsigned sides = OPTOP_CODE - OPTOP_CALLS + 1;

	if (view->subject.symbol)
		change_view(browser,
			    OPTOP_CALLS + (view->kind - OPTOP_CALLS + sides + step) % sides);
	else
		go_to_top(browser, (browser->levels.items[0].view.kind + step) % OPTOP_TOP_KINDS);
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == DELETE || key == '\b';
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static void type(struct optop_browser *browser, int key)
{
	struct optop_level *level = optop_browser_level(browser);
	char *filter = level->view.filter;
	size_t length = strlen(filter);

	if (is_enter(key) || (key >= KEY_MIN && press_motion(browser, key))) {
		browser->typing = false;
		return;
	}
	browser->typing = key != ESCAPE;
	if (key == ESCAPE || key == CONTROL('U'))
		length = 0;
	else if (is_backspace(key))
		while (length && (filter[--length] & 0xc0) == 0x80)
			continue;
	else if (key >= ' ' && key <= UINT8_MAX && length + 1 < OPTOP_FILTER_SIZE)
		filter[length++] = (char)key;
	filter[length] = '\0';
	level->followed = 0;
	apply_filter(browser);
}

static bool press_navigation(struct optop_browser *browser, int key)
{
	if (is_enter(key) || key == KEY_RIGHT)
		open_row(browser);
	else if (key == ESCAPE || key == KEY_LEFT || is_backspace(key))
		go_back(browser);
	else if (key == '\t' || key == KEY_BTAB)
		turn_tab(browser, key == '\t' ? 1 : UINT32_MAX);
	else if (key >= '1' && key < '1' + OPTOP_TOP_KINDS)
		go_to_top(browser, (enum optop_kind)(key - '1'));
	else if (key == 'c' || key == 'l' || key == 'd')
		open_function(browser, key == 'c' ? OPTOP_CALLS :
				       key == 'l' ? OPTOP_LINES :
						    OPTOP_CODE);
	else
		return press_motion(browser, key);
	return true;
}

static void press_command(struct optop_browser *browser, int key)
{
	struct optop_level *level = optop_browser_level(browser);

	browser->typing = key == '/';
	browser->helping = key == '?' || key == 'h' || key == KEY_F(1);
	browser->quitting = key == 'q';
	browser->paused ^= key == 'p' || key == ' ';
	if (key == 'o' || key == 'e') {
		level->view.other_order ^= key == 'o';
		level->view.event += key == 'e';
		level->followed = level->top = 0;
		relist(browser);
	}
	if (key == 'z' && !browser->ended) {
		optop_feed_clear(browser->display->feed);
		browser->paused = false;
		optop_browser_refresh(browser);
	}
}

void optop_browser_press(struct optop_browser *browser, int key)
{
	browser->seen_notice = browser->notice;
	if (browser->helping)
		browser->helping = false;
	else if (browser->typing)
		type(browser, key);
	else if (!press_navigation(browser, key))
		press_command(browser, key);
}
