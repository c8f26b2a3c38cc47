#include "libpp/format/escape.h"

#include "libop/base/text.h"

/* Controls, markup, and what changes direction or ends a line in JavaScript. */
static bool needs_json_escape(uint32_t c)
{
	return c < 0x20 || c == '<' || c == '>' || c == '&' || (c >= 0x7f && c < 0xa0) ||
	       c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

void pp_buf_json(struct op_buf *buf, const char *text)
{
	op_vec_push(buf, '"');
	while (*text) {
		uint32_t c = (uint8_t)*text;
		size_t length = c < 0x80 ? 1 : op_utf8_decode(text, &c);

		if (!length)
			op_buf_printf(buf, "\\\\x%02x", (uint8_t)*text);
		else if (c == '"' || c == '\\')
			op_buf_printf(buf, "\\%c", *text);
		else if (needs_json_escape(c))
			op_buf_printf(buf, "\\u%04x", c);
		else
			op_buf_append(buf, text, length);
		text += OP_MAX(length, 1);
	}
	op_vec_push(buf, '"');
}

void pp_buf_xml(struct op_buf *buf, const char *text)
{
	OP_AUTO_FREE char *safe = op_printable(text);

	for (const char *at = safe; *at; at++) {
		const char *entity = *at == '&'	 ? "&amp;" :
				     *at == '<'	 ? "&lt;" :
				     *at == '>'	 ? "&gt;" :
				     *at == '"'	 ? "&quot;" :
				     *at == '\'' ? "&#39;" :
						   NULL;

		if (entity)
			op_buf_puts(buf, entity);
		else
			op_vec_push(buf, (uint8_t)*at);
	}
}

void pp_buf_csv(struct op_buf *buf, const char *text)
{
	OP_AUTO_FREE char *safe = op_printable(text);
	/* In many locales a spreadsheet splits at semicolons. */
	bool quoted = strpbrk(safe, ",;\"") || *safe == ' ' || op_ends_with(safe, " ");

	if (quoted)
		op_vec_push(buf, '"');
	if (strspn(safe + strspn(safe, " "), "=+-@"))
		op_vec_push(buf, '\'');
	for (const char *at = safe; *at; at++) {
		if (*at == '"')
			op_vec_push(buf, '"');
		op_vec_push(buf, (uint8_t)*at);
	}
	if (quoted)
		op_vec_push(buf, '"');
}

void pp_buf_flush(struct op_buf *buf, FILE *out)
{
	if (buf->count)
		fwrite(buf->items, 1, buf->count, out);
	buf->count = 0;
}
