/*
 * What the writers of a page's JSON share. Long runs of numbers are strings of digits, in which
 * each character holds five bits, the lowest first, and a sixth for "more follow".
 */
#ifndef PP_PAGE_ENCODE_H
#define PP_PAGE_ENCODE_H

#include "libop/base/json.h"
#include "libpp/page/slots.h"
#include "libpp/page/tree.h"

struct pp_page {
	const struct pp_report *report;
	const struct pp_flame *flame;
	const struct pp_slots *slots;
	const uint32_t *frame_numbers; /* by frame: its place among those that are written */
};

/* A JSON string that is printable and of bounded length. NULL is "". */
void pp_page_text(struct op_buf *buf, const char *key, const char *text);
void pp_page_digits(struct op_buf *buf, uint64_t value);
/* The period is left out where it is the series' usual one. */
void pp_page_amount(struct op_buf *buf, const struct pp_flame_series *series,
		    struct pp_amount amount);

static inline uint64_t pp_page_usual_period(const struct pp_flame_series *series)
{
	return series->amount.samples ? series->amount.period / series->amount.samples : 0;
}

static inline uint32_t pp_page_cells_per_series(const struct pp_page *page)
{
	return (uint32_t)page->slots->spans.count * page->flame->runs;
}

/* A series, a slot and a run as one number. A difference's old side is all in its first slot. */
static inline uint32_t pp_page_cell(const struct pp_page *page, const struct pp_flame_leaf *leaf)
{
	uint32_t slot =
		leaf->series % page->flame->sides ? 0 : page->slots->by_window[leaf->window];

	return leaf->series * pp_page_cells_per_series(page) + slot * page->flame->runs + leaf->run;
}

#endif
