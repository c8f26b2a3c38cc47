#include "libpp/format/escape.h"

#include "libop/base/text.h"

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
