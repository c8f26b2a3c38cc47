#include "opcontrol/optop/draw.h"

#include <curses.h>
#include <langinfo.h>
#include <wchar.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

enum { TITLE_LINE, TABS_LINE, HEAD_LINE, FIRST_ROW_LINE };
enum { DETAIL_LINES = 2, FOOT_LINES = DETAIL_LINES + 1 };
enum { GAP = 2, BAR_WIDTH = 10, LEAST_COLUMNS_FOR_BARS = 96 };
enum colour { HOT = 1, WARM, COOL, ACCENT };

#define HOT_PERCENT 10.0
#define WARM_PERCENT 2.0

static const char *const help[][2] = {
	{ "Up Down j k", "choose a row; PgUp, PgDn, Home and End go further" },
	{ "Enter Right", "go into it: an image's symbols, a function's calls" },
	{ "Esc Left", "drop the filter, or go back" },
	{ "1 to 5, Tab", "symbols, images, applications, cgroups, processes" },
	{ "c", "the function's callers and callees" },
	{ "l", "its hot lines" },
	{ "d", "its instructions" },
	{ "o", "order: by self or total; by share or as in the code" },
	{ "/", "filter the rows" },
	{ "e", "the next event; with --wall, CPU time and then idle threads too" },
	{ "p Space", "pause, or go on; every view works while paused" },
	{ "z", "forget the samples so far" },
	{ "q", "quit" },
	{ "", "" },
	{ "Self", "sampled in the function itself" },
	{ "Total", "in it, or in anything that it called" },
	{ "Share", "of all samples; within a function, of that function's" },
};

void optop_draw_init(void)
{
	const char *no_colour = getenv("NO_COLOR");

	if ((no_colour && *no_colour) || !has_colors() || start_color() == ERR ||
	    use_default_colors() == ERR)
		return;
	init_pair(HOT, COLOR_RED, -1);
	init_pair(WARM, COLOR_YELLOW, -1);
	init_pair(COOL, COLOR_GREEN, -1);
	init_pair(ACCENT, COLOR_CYAN, -1);
}

static attr_t colour(enum colour pair)
{
	return COLORS > 0 ? (attr_t)COLOR_PAIR(pair) : A_NORMAL;
}

/* A place on one line. Text is cut at `end`, so nothing ever wraps. */
struct pen {
	int y, x, end;
};

static struct pen start_line(int y, attr_t style)
{
	mvhline(y, 0, ' ' | style, COLS);
	return (struct pen){ y, 0, y >= 0 && y < LINES ? COLS : 0 };
}

/* Returns the bytes of the first character; `ret_width` is negative if the locale lacks it. */
static int measure(const char *text, int *ret_width)
{
	wchar_t wide = 0;
	size_t size = mbrtowc(&wide, text, strnlen(text, MB_CUR_MAX), &(mbstate_t){ 0 });

	*ret_width = size > MB_CUR_MAX ? -1 : wcwidth(wide);
	return *ret_width < 0 ? 1 : (int)size;
}

#define ESCAPED_WIDTH 4

static int width_of(const char *text)
{
	int total = 0;

	for (int width; *text; total += width < 0 ? ESCAPED_WIDTH : width)
		text += measure(text, &width);
	return total;
}

static void put(struct pen *pen, attr_t style, const char *text)
{
	int end = pen->end - (pen->x + width_of(text) > pen->end);

	attr_set(style & ~A_COLOR, (short)PAIR_NUMBER(style), NULL);
	while (*text) {
		int width, size = measure(text, &width);

		if (pen->x + (width < 0 ? ESCAPED_WIDTH : width) > end) {
			if (pen->x < pen->end)
				mvaddch(pen->y, pen->x, '~');
			pen->x = pen->end;
			break;
		}
		if (width < 0)
			mvprintw(pen->y, pen->x, "\\x%02x", (unsigned char)*text);
		else
			mvaddnstr(pen->y, pen->x, text, size);
		pen->x += width < 0 ? ESCAPED_WIDTH : width;
		text += size;
	}
	attr_set(A_NORMAL, 0, NULL);
}

static void put_raw(struct pen *pen, attr_t style, const char *raw)
{
	OP_AUTO_FREE char *text = op_printable(raw);

	put(pen, style, text);
}

/* The next `width` columns, which the pen passes over with a gap. */
static struct pen take_field(struct pen *pen, int width)
{
	struct pen field = { pen->y, pen->x, OP_MIN(pen->x + width, pen->end) };

	pen->x += width + GAP;
	return field;
}

static void put_bar(struct pen field, attr_t style, double percent)
{
	static const char *const eighths[] = { "",	 "\u258f", "\u258e", "\u258d", "\u258c",
					       "\u258b", "\u258a", "\u2589", "\u2588" };
	bool has_blocks = !strcmp(nl_langinfo(CODESET), "UTF-8");

	for (int left = (int)(OP_MIN(percent, 100) * (BAR_WIDTH * 8) / 100 + 0.5); left > 0;
	     left -= 8)
		put(&field, style, has_blocks ? eighths[OP_MIN(left, 8)] : left >= 4 ? "#" : "");
}

static void draw_title(const struct optop_browser *browser)
{
	const char *state = browser->paused ? " PAUSED " : browser->ended ? " ENDED " : "";
	struct pen pen = start_line(TITLE_LINE, A_NORMAL), corner = pen;

	corner.x = pen.end = OP_MAX(pen.end - width_of(state), 0);
	put(&pen, A_BOLD, "optop  ");

	struct pen field = take_field(&pen, OP_MIN(width_of(browser->target), COLS / 3));

	put(&field, colour(ACCENT) | A_BOLD, browser->target);
	put(&pen, A_NORMAL, browser->listing->summary);
	put(&corner, colour(WARM) | A_REVERSE | A_BOLD, state);
}

static void draw_tabs(const struct optop_browser *browser)
{
	static const char *const keys[] = { "1", "2", "3", "4", "5", "c", "l", "d" };
	const struct optop_subject *subject = &optop_browser_level(browser)->view.subject;
	OP_AUTO_FREE char *process =
		subject->pid > 0 ? op_asprintf("process %d", subject->pid) : NULL;
	const char *way[] = { subject->cgroup, process,
			      subject->application ? op_basename(subject->application) : NULL,
			      subject->symbol ? subject->symbol :
			      subject->image  ? op_basename(subject->image) :
						NULL };
	enum optop_kind first = subject->symbol ? OPTOP_CALLS : OPTOP_SYMBOLS;
	enum optop_kind last = subject->symbol ? OPTOP_CODE : OPTOP_PROCESSES;
	struct pen pen = start_line(TABS_LINE, A_NORMAL);
	const char *lead = " of ";

	for (enum optop_kind kind = first; kind <= last; kind++) {
		put(&pen, colour(ACCENT), keys[kind]);
		put(&pen, A_NORMAL, " ");
		put(&pen, kind == browser->listing->kind ? A_BOLD | A_UNDERLINE : A_DIM,
		    optop_kind_name(kind));
		put(&pen, A_NORMAL, "  ");
	}
	for (size_t i = OP_ARRAY_SIZE(way); i--;) {
		if (!way[i])
			continue;
		put(&pen, A_NORMAL, lead);
		put_raw(&pen, A_BOLD, way[i]);
		lead = " in ";
	}
}

static int place_width(const struct optop_browser *browser)
{
	const struct optop_level *level = optop_browser_level(browser);
	const struct optop_row *row;
	int width = width_of(browser->listing->place_title ?: "");

	for (size_t i = 0; i < browser->page && (row = optop_browser_row(browser, level->top + i));
	     i++)
		width = OP_MAX(width, width_of(row->place));
	/* In steps, so that the last column stays where it is as rows come and go. */
	return OP_MIN((width + 7) / 8 * 8, COLS / 5);
}

/* A NULL row is the titles. `style` overrides the colours. */
static void draw_row(const struct optop_browser *browser, const struct optop_row *row, int y,
		     attr_t style, int width)
{
	const struct optop_listing *listing = browser->listing;
	bool by_total = listing->has_totals && optop_browser_level(browser)->view.other_order;
	double percent = !row ? 0 : by_total ? row->total_percent : row->percent;
	attr_t heat = style ?:
			      colour(percent >= HOT_PERCENT  ? HOT :
				     percent >= WARM_PERCENT ? WARM :
							       COOL);
	struct pen pen = start_line(y, style);
	OP_AUTO_BUF numbers = { 0 };

	if (row && row->is_heading) {
		put(&pen, style | A_BOLD, row->name);
		return;
	}
	optop_buf_numbers(&numbers, listing, row);
	put(&pen, heat, op_buf_text(&numbers));
	pen.x += GAP;
	if (COLS >= LEAST_COLUMNS_FOR_BARS)
		put_bar(take_field(&pen, BAR_WIDTH), heat, percent);
	if (listing->place_title) {
		struct pen field = take_field(&pen, width);

		put(&field, style ?: colour(ACCENT), row ? row->place : listing->place_title);
	}
	put(&pen, style, row ? row->name : listing->name_title);
}

static void draw_rows(struct optop_browser *browser)
{
	struct optop_level *level = optop_browser_level(browser);
	size_t count = browser->visible.count;
	const struct optop_row *row;

	browser->page = (size_t)OP_MAX(LINES - FIRST_ROW_LINE - FOOT_LINES, 1);
	level->top = OP_MIN(level->top, count - OP_MIN(count, browser->page));
	if (level->cursor <= level->top)
		level->top = level->cursor - (level->cursor && browser->page > 1);
	if (level->cursor >= level->top + browser->page)
		level->top = level->cursor - browser->page + 1;

	int width = place_width(browser);

	draw_row(browser, NULL, HEAD_LINE, A_BOLD | A_UNDERLINE, width);
	for (size_t i = 0; i < browser->page && (row = optop_browser_row(browser, level->top + i));
	     i++)
		draw_row(browser, row, FIRST_ROW_LINE + (int)i,
			 level->top + i == level->cursor ? A_REVERSE : A_NORMAL, width);
	if (!count) {
		struct pen pen = start_line(FIRST_ROW_LINE, A_NORMAL);

		put(&pen, A_NORMAL,
		    browser->listing->rows.count ? "No row holds the filter's text." :
		    browser->listing->remark	 ?:
						   "No samples here.");
	}
}

static void draw_help(void)
{
	for (int i = 0; i < (int)OP_ARRAY_SIZE(help); i++) {
		struct pen pen = start_line(FIRST_ROW_LINE + i, A_NORMAL);

		pen.x = GAP;

		struct pen field = take_field(&pen, width_of(help[0][0]));

		put(&field, colour(ACCENT) | A_BOLD, help[i][0]);
		put(&pen, A_NORMAL, help[i][1]);
	}
}

/* Advice and C++ names are long, so what does not fit goes on in the next line. */
static void put_detail(attr_t style, const char *text)
{
	struct pen first = start_line(LINES - FOOT_LINES, A_NORMAL);
	struct pen second = start_line(first.y + 1, A_NORMAL);
	const char *end = text, *space = NULL;

	for (int used = 0, width, size; *end; end += size) {
		size = measure(end, &width);
		used += width < 0 ? ESCAPED_WIDTH : width;
		if (used > COLS)
			break;
		space = *end == ' ' && used > COLS / 2 ? end + 1 : space;
	}
	if (*end && space)
		end = space;

	OP_AUTO_FREE char *start = op_strndup(text, (size_t)(end - text));

	put(*end ? &first : &second, style, start);
	put(&second, style, end);
}

static void draw_detail(const struct optop_browser *browser)
{
	const struct optop_row *row =
		optop_browser_row(browser, optop_browser_level(browser)->cursor);

	if (browser->notice != browser->seen_notice)
		put_detail(colour(WARM), browser->notice);
	else if (row && browser->listing->remark)
		put_detail(colour(WARM), browser->listing->remark);
	else if (row)
		put_detail(A_DIM, row->detail);
}

static void put_hint(struct pen *pen, const char *key, const char *meaning)
{
	if (pen->x + width_of(key) + 1 + width_of(meaning) > pen->end)
		return;
	put(pen, colour(ACCENT) | A_BOLD, key);
	pen->x++;
	put(pen, A_NORMAL, meaning);
	pen->x += GAP;
}

static void draw_hints(const struct optop_browser *browser)
{
	const char *filter = optop_browser_level(browser)->view.filter;
	enum optop_kind kind = browser->listing->kind;
	struct pen pen = start_line(LINES - 1, A_NORMAL);

	if (browser->helping) {
		put_hint(&pen, "Any key", "goes back");
		return;
	}
	if (browser->typing || *filter) {
		put(&pen, A_NORMAL, "Filter: ");
		put_raw(&pen, colour(WARM) | A_BOLD, filter);
		put(&pen, A_REVERSE, browser->typing ? " " : "");
		pen.x += GAP;
		put_hint(&pen, "Esc", "clear");
	}
	if (browser->typing) {
		put_hint(&pen, "Enter", "keep");
		return;
	}
	put_hint(&pen, "q", "quit");
	put_hint(&pen, "?", "help");
	if (browser->levels.count > 1 && !*filter)
		put_hint(&pen, "Esc", "back");
	if (kind <= OPTOP_CALLS)
		put_hint(&pen, "Enter", "open");
	put_hint(&pen, "/", "filter");
	put_hint(&pen, "p", browser->paused ? "go on" : "pause");
	if (kind == OPTOP_SYMBOLS)
		put_hint(&pen, "l", "lines");
	if (kind > OPTOP_CALLS || browser->listing->has_totals)
		put_hint(&pen, "o", "order");
	if (browser->pack->events.count > 1)
		put_hint(&pen, "e", "event");
}

void optop_draw(struct optop_browser *browser)
{
	erase();
	draw_title(browser);
	if (browser->helping) {
		draw_help();
	} else {
		draw_tabs(browser);
		draw_rows(browser);
	}
	if (LINES > FIRST_ROW_LINE + FOOT_LINES) {
		if (!browser->helping)
			draw_detail(browser);
		draw_hints(browser);
	}
	refresh();
}
