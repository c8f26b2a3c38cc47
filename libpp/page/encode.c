#include "libpp/page/encode.h"

#include "libop/base/text.h"
#include "libpp/page/fold.h"

void pp_page_text(struct op_buf *buf, const char *key, const char *text)
{
	OP_AUTO_BUF safe = { 0 };

	op_buf_printable(&safe, text ? text : "");
	if (safe.count > PP_PAGE_MAX_NAME) {
		safe.count = PP_PAGE_MAX_NAME;
		while ((safe.items[safe.count] & 0xc0) == 0x80)
			safe.count--;
		op_buf_puts(&safe, "\u2026");
	}
	op_json_string(buf, key, op_buf_text(&safe));
}

void pp_page_digits(struct op_buf *buf, uint64_t value)
{
	static const uint8_t digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

	for (; value >= 32; value /= 32)
		op_vec_push(buf, digits[32 + value % 32]);
	op_vec_push(buf, digits[value]);
}

void pp_page_amount(struct op_buf *buf, const struct pp_flame_series *series,
		    struct pp_amount amount)
{
	bool is_unusual = amount.period != amount.samples * pp_page_usual_period(series);

	pp_page_digits(buf, amount.samples * 2 + is_unusual);
	if (is_unusual)
		pp_page_digits(buf, amount.period);
}
