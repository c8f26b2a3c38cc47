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

/* A series and a slot as one number. The old side of a difference is all in its first slot. */
static inline uint32_t pp_page_cell(const struct pp_page *page, const struct pp_flame_leaf *leaf)
{
	return leaf->series * (uint32_t)page->slots->spans.count +
	       (leaf->series % page->flame->sides ? 0 : page->slots->by_window[leaf->window]);
}

#endif
