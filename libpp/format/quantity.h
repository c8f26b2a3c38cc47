/* Amounts of time and events as people read them. */
#ifndef PP_FORMAT_QUANTITY_H
#define PP_FORMAT_QUANTITY_H

#include "libop/base/buf.h"
#include "libpp/query/change.h"

/* How the values of one column are written, so that they align and can be compared at a glance. */
struct pp_notation {
	double divisor;
	int decimals;
	const char *suffix;
};

/* One that gives the largest value three or four digits. */
struct pp_notation pp_notation_for(enum pp_unit unit, double largest);
void pp_buf_noted(struct op_buf *buf, struct pp_notation notation, double value, bool has_sign);
/* In a notation of its own, such as "1.50 s" or "2.31 G". */
void pp_buf_quantity(struct op_buf *buf, enum pp_unit unit, double value);
/* Such as "+82.7%", "new" or "gone". */
void pp_buf_growth(struct op_buf *buf, struct pp_change change);
/* With commas between the thousands. */
void pp_buf_grouped(struct op_buf *buf, uint64_t number);

#endif
