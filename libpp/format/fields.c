#include "libpp/format/fields.h"

#include <math.h>

void pp_text_repeat(struct op_buf *buf, char c, size_t count)
{
	if (count)
		memset(op_buf_extend(buf, count), c, count);
}

size_t pp_text_width(const struct op_buf *buf, size_t start)
{
	size_t width = 0, i = start;

	for (uint64_t word; i + 8 <= buf->count; i += 8, width += 8) {
		memcpy(&word, buf->items + i, 8);
		if (word & UINT64_C(0x8080808080808080))
			break;
	}
	for (; i < buf->count; i++)
		width += (buf->items[i] & 0xc0) != 0x80;
	return width;
}

void pp_text_change(struct op_buf *buf, const struct pp_table *table, uint32_t row, uint32_t column)
{
	struct pp_shares shares = pp_table_sum(table, row) == PP_SUM_TOTAL ?
					  pp_table_total_shares(table, row, column) :
					  pp_table_shares(table, row, column);

	if (!shares.old.part.samples || !shares.now.part.samples) {
		op_buf_puts(buf, shares.now.part.samples ? "+++" :
				 shares.old.part.samples ? "---" :
							   "0");
	} else {
		double change = pp_change_percent(shares.old, shares.now), size = fabs(change);

		if (size < 0.00005)
			op_buf_puts(buf, "0");
		else
			op_buf_printf(buf, "%+.*f", size < 100 ? 4 : size < 10000 ? 2 : 0, change);
	}
	if (pp_table_share_has_changed(table, row, column))
		op_buf_puts(buf, "*");
}

/*
 * Other reports are loaded with `even_samples`. A difference cannot be, since its noise depends on
 * how many samples were really taken. Both sides are put in the unit that the heading gives.
 */
uint64_t pp_text_samples(const struct pp_table *table, uint32_t column, struct pp_amount amount,
			 bool is_old)
{
	const struct op_event_info *event = pp_profile_event(table->profile, column);

	if (!table->pairing || !(event->flags & PP_EVENT_SUM) || !amount.samples ||
	    (is_old && table->pairing->scales[column].is_of_shares))
		return amount.samples;
	return OP_MAX((amount.period + event->count / 2) / event->count, 1);
}
