#include "libop/base/json.h"

#include <inttypes.h>
#include <stdarg.h>

#include "libop/base/text.h"

/* Controls, markup, and what changes direction or ends a line in JavaScript. */
static bool needs_escape(uint32_t c)
{
	return c < 0x20 || c == '<' || c == '>' || c == '&' || (c >= 0x7f && c < 0xa0) ||
	       c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

static void add_quoted(struct op_buf *buf, const char *text)
{
	op_vec_push(buf, '"');
	while (*text) {
		uint32_t c = (uint8_t)*text;
		size_t length = c < 0x80 ? 1 : op_utf8_decode(text, &c);

		if (!length)
			op_buf_printf(buf, "\\\\x%02x", (uint8_t)*text);
		else if (c == '"' || c == '\\')
			op_buf_printf(buf, "\\%c", *text);
		else if (needs_escape(c))
			op_buf_printf(buf, "\\u%04x", c);
		else
			op_buf_append(buf, text, length);
		text += OP_MAX(length, 1);
	}
	op_vec_push(buf, '"');
}

static void begin_value(struct op_buf *buf, const char *key)
{
	if (buf->count && !strchr("{[\n", buf->items[buf->count - 1]))
		op_vec_push(buf, ',');
	if (key) {
		add_quoted(buf, key);
		op_vec_push(buf, ':');
	}
}

void op_json_begin_object(struct op_buf *buf, const char *key)
{
	begin_value(buf, key);
	op_vec_push(buf, '{');
}

void op_json_end_object(struct op_buf *buf)
{
	op_vec_push(buf, '}');
}

void op_json_begin_array(struct op_buf *buf, const char *key)
{
	begin_value(buf, key);
	op_vec_push(buf, '[');
}

void op_json_end_array(struct op_buf *buf)
{
	op_vec_push(buf, ']');
}

void op_json_string(struct op_buf *buf, const char *key, const char *text)
{
	begin_value(buf, key);
	if (text)
		add_quoted(buf, text);
	else
		op_buf_puts(buf, "null");
}

void op_json_uint(struct op_buf *buf, const char *key, uint64_t value)
{
	begin_value(buf, key);
	op_buf_decimal(buf, value);
}

void op_json_int(struct op_buf *buf, const char *key, int64_t value)
{
	begin_value(buf, key);
	op_buf_printf(buf, "%" PRId64, value);
}

void op_json_bool(struct op_buf *buf, const char *key, bool value)
{
	begin_value(buf, key);
	op_buf_puts(buf, value ? "true" : "false");
}

void op_json_null(struct op_buf *buf, const char *key)
{
	op_json_string(buf, key, NULL);
}

void op_json_number(struct op_buf *buf, const char *key, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	OP_AUTO_FREE char *digits = op_vasprintf(format, arguments);
	va_end(arguments);
	begin_value(buf, key);
	op_buf_puts(buf, digits);
}
