#include "libpp/format/quantity.h"

#include <math.h>

struct pp_notation pp_notation_for(enum pp_unit unit, double largest)
{
	static const char *const counts[] = { "", " k", " M", " G", " T", " P" };
	static const char *const rates[] = { "/s", " k/s", " M/s", " G/s", " T/s", " P/s" };
	struct pp_notation notation = { .divisor = 1 };
	size_t power = 0;

	if (unit >= PP_UNIT_CPUS)
		return (struct pp_notation){ 1,
					     largest < 0.1 ? 4 :
					     largest < 10  ? 3 :
							     2,
					     unit == PP_UNIT_CPUS ? " CPUs" : " threads" };
	if (unit == PP_UNIT_SECONDS && largest < 1)
		return (struct pp_notation){ 1e-3, largest < 0.01, " ms" };
	if (unit == PP_UNIT_SECONDS)
		return (struct pp_notation){ 1, largest < 10 ? 3 : largest < 100 ? 2 : 1, " s" };
	for (; largest >= (power ? 1e3 : 1e4) && power + 1 < OP_ARRAY_SIZE(counts); power++) {
		largest /= 1e3;
		notation.divisor *= 1e3;
	}
	if (power || unit == PP_UNIT_EVENTS_PER_SECOND)
		notation.decimals = largest < 10 ? 3 : largest < 100 ? 2 : 1;
	notation.suffix = (unit == PP_UNIT_EVENTS ? counts : rates)[power];
	return notation;
}

void pp_buf_noted(struct op_buf *buf, struct pp_notation notation, double value, bool has_sign)
{
	double shown = value / notation.divisor;

	if (fabs(shown) < pow(10, -notation.decimals) / 2)
		op_buf_printf(buf, "%.*f", notation.decimals, 0.0);
	else
		op_buf_printf(buf, has_sign ? "%+.*f" : "%.*f", notation.decimals, shown);
	op_buf_puts(buf, notation.suffix);
}

void pp_buf_quantity(struct op_buf *buf, enum pp_unit unit, double value)
{
	pp_buf_noted(buf, pp_notation_for(unit, value), value, false);
}

void pp_buf_growth(struct op_buf *buf, struct pp_change change)
{
	double growth = pp_change_growth(change);

	if (isinf(growth))
		op_buf_puts(buf, "new");
	else if (change.old > 0 && change.now <= 0)
		op_buf_puts(buf, "gone");
	else if (fabs(growth) < 0.05)
		op_buf_puts(buf, "0.0%");
	else
		op_buf_printf(buf, "%+.*f%%", growth < 1000, growth);
}

void pp_buf_grouped(struct op_buf *buf, uint64_t number)
{
	uint64_t group = 1;

	while (number / group >= 1000)
		group *= 1000;
	op_buf_decimal(buf, number / group);
	for (group /= 1000; group; group /= 1000)
		op_buf_printf(buf, ",%03u", (unsigned)(number / group % 1000));
}
