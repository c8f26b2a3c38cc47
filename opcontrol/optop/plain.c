/* Tables as plain text. */
#include <errno.h>
#include <poll.h>
#include <time.h>

#include "libop/base/file.h"
#include "opcontrol/optop/display.h"
#include "opcontrol/optop/measure.h"

#define PLACE_WIDTH 24

static void put_row(struct op_buf *text, const struct optop_listing *listing,
		    const struct optop_row *row)
{
	optop_buf_numbers(text, listing, row);
	if (listing->place_title)
		op_buf_printf(text, "  %-*s", PLACE_WIDTH, row ? row->place : listing->place_title);
	op_buf_printf(text, "  %s", row ? row->name : listing->name_title);
	while (text->items[text->count - 1] == ' ')
		text->count--;
	op_buf_puts(text, "\n");
}

static void put_table(struct op_buf *text, const struct optop_display *display,
		      const struct op_pack *pack, const struct optop_view *view)
{
	OP_AUTO(optop_listing) *listing = optop_listing_create(pack, view, &display->search);
	OP_AUTO_FREE char *target = optop_options_describe(display->options);
	uint64_t limit = display->options->rows, rows = 0;
	time_t now = time(NULL);
	struct tm local;
	char clock[sizeof("00:00:00")] = "";

	strftime(clock, sizeof(clock), "%T", localtime_r(&now, &local));
	op_buf_printf(text, "%s %s: %s\n", clock, target, listing->summary);
	put_row(text, listing, NULL);
	op_for_each (row, &listing->rows)
		if (row->samples && optop_row_matches(row, view->filter) &&
		    (!limit || rows++ < limit))
			put_row(text, listing, row);
	op_buf_puts(text, "\n");
}

struct op_error *optop_print(const struct optop_display *display)
{
	struct pollfd fds[] = { { optop_feed_fd(display->feed), POLLIN }, { STDOUT_FILENO } };
	struct optop_view view = display->options->view;
	uint64_t limit = display->options->refreshes, done = 0;

	for (struct optop_news news = { 0 }; !news.stage && (!limit || done < limit);) {
		poll(fds, OP_ARRAY_SIZE(fds), -1);
		if (fds[1].revents)
			return NULL;
		news = optop_feed_read(display->feed);
		if (!news.has_packs)
			continue;
		OP_AUTO(op_pack) *pack = optop_feed_merge(display->feed);
		OP_AUTO_BUF text = { 0 };

		for (view.event = 0; view.event < OP_MAX(optop_measure_count(pack), 1);
		     view.event++)
			if (!view.event || !optop_measure_at(pack, view.event).shows_idle)
				put_table(&text, display, pack, &view);
		if (!op_write_all(STDOUT_FILENO, text.items, text.count))
			return errno == EPIPE ? NULL :
						op_error_errno("cannot write the standard output");
		done++;
	}
	return NULL;
}
