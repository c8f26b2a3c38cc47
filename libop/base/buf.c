#include "libop/base/buf.h"

#include <endian.h>
#include <stdio.h>

void *op_buf_extend(struct op_buf *buf, size_t size)
{
	op_vec_reserve(buf, buf->count + size + 1);
	buf->count += size;
	return buf->items + buf->count - size;
}

void op_buf_append(struct op_buf *buf, const void *bytes, size_t size)
{
	if (size)
		memcpy(op_buf_extend(buf, size), bytes, size);
}

void op_buf_uint(struct op_buf *buf, uint64_t value, size_t size)
{
	uint64_t little = htole64(value);

	op_buf_append(buf, &little, OP_MIN(size, sizeof(little)));
}

void op_buf_varint(struct op_buf *buf, uint64_t value)
{
	op_vec_reserve(buf, buf->count + 10);
	for (; value >= 0x80; value >>= 7)
		buf->items[buf->count++] = (uint8_t)(value | 0x80);
	buf->items[buf->count++] = (uint8_t)value;
}

void op_buf_zigzag(struct op_buf *buf, int64_t value)
{
	op_buf_varint(buf, ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0));
}

void op_buf_string(struct op_buf *buf, const char *text)
{
	op_buf_append(buf, text, strlen(text) + 1);
}

void op_buf_puts(struct op_buf *buf, const char *text)
{
	op_buf_append(buf, text, strlen(text));
}

void op_buf_printf(struct op_buf *buf, const char *format, ...)
{
	char brief[256];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(brief, sizeof(brief), format, args);
	va_end(args);
	if (length >= 0 && (size_t)length < sizeof(brief)) {
		op_buf_puts(buf, brief);
		return;
	}
	va_start(args, format);
	OP_AUTO_FREE char *text = op_vasprintf(format, args);
	va_end(args);
	op_buf_puts(buf, text);
}

void op_buf_decimal(struct op_buf *buf, uint64_t value)
{
	char digits[20];
	size_t first = sizeof(digits);

	do {
		digits[--first] = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	op_buf_append(buf, digits + first, sizeof(digits) - first);
}

char *op_buf_text(struct op_buf *buf)
{
	*(char *)op_buf_extend(buf, 0) = '\0';
	return (char *)buf->items;
}

char *op_buf_take_text(struct op_buf *buf)
{
	char *text = op_buf_text(buf);

	*buf = (struct op_buf){ 0 };
	return text;
}
