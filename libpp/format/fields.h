/* What the text layouts share. */
#ifndef PP_FORMAT_FIELDS_H
#define PP_FORMAT_FIELDS_H

#include "libop/base/buf.h"
#include "libpp/format/report.h"

/* The relative change, or +++ or --- for what only one side has, and * if it is beyond noise. */
void pp_text_change(struct op_buf *buf, const struct pp_table *table, uint32_t row,
		    uint32_t column);
/* The samples to print for one side of a cell: in a column of waits, each stands for the same time.
 */
uint64_t pp_text_samples(const struct pp_table *table, uint32_t column, struct pp_amount amount,
			 bool is_old);
void pp_text_repeat(struct op_buf *buf, char c, size_t count);
/* In characters, from byte `start` on. */
size_t pp_text_width(const struct op_buf *buf, size_t start);

static inline const char *pp_text_label(const struct pp_view *view, struct pp_label label)
{
	return view->long_filenames ? label.full : label.brief;
}

static inline bool pp_shares_are_gone(struct pp_shares shares)
{
	return !shares.now.part.samples && shares.old.part.samples;
}

#endif
