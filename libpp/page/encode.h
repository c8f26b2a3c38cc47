/*
 * What the writers of a page's JSON share. Long runs of numbers are strings of digits, in which
 * each character holds five bits, the lowest first, and a sixth for "more follow".
 */
#ifndef PP_PAGE_ENCODE_H
#define PP_PAGE_ENCODE_H

#include "libop/base/json.h"
#include "libpp/page/processes.h"
#include "libpp/page/slots.h"
#include "libpp/page/tree.h"

struct pp_page {
	const struct pp_report *report;
	const struct pp_flame *flame;
	const struct pp_slots *slots;
	const uint32_t *frame_numbers; /* by frame: its place among those that are written */
	const struct pp_page_processes *processes;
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

/* A slot is split by run in a difference, and otherwise by process. */
static inline uint32_t pp_page_cells_per_slot(const struct pp_page *page)
{
	return (uint32_t)page->processes->names.count ?: page->flame->runs;
}

static inline uint32_t pp_page_cells_per_series(const struct pp_page *page)
{
	return (uint32_t)page->slots->spans.count * pp_page_cells_per_slot(page);
}

/* A series, a slot and its part as one number. A difference's old side is all in its first slot. */
static inline uint32_t pp_page_cell(const struct pp_page *page, const struct pp_flame_leaf *leaf)
{
	uint32_t slot =
		leaf->series % page->flame->sides ? 0 : page->slots->by_window[leaf->window];
	const struct op_count *counts = page->report->profile->pack->counts.items;
	uint32_t part = page->processes->names.count ?
				page->processes->by_context[counts[leaf->count].context] :
				leaf->run;

	return leaf->series * pp_page_cells_per_series(page) + slot * pp_page_cells_per_slot(page) +
	       part;
}

#endif
