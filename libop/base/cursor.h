/*
 * The bounds-checked reader through which all outside bytes are parsed. The first overrun is
 * remembered and every later read gives zero, so a parser checks `failed` once, after a group of
 * reads and before it trusts them. Integers are little-endian.
 */
#ifndef OP_BASE_CURSOR_H
#define OP_BASE_CURSOR_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct op_cursor {
	const uint8_t *bytes;
	size_t size;
	size_t position; /* of the next read, or of the one that failed */
	bool failed;
};

static inline struct op_cursor op_cursor_over(const void *bytes, size_t size)
{
	return (struct op_cursor){ .bytes = bytes ? bytes : (const void *)"", .size = size };
}

static inline size_t op_cursor_left(const struct op_cursor *cursor)
{
	return cursor->failed ? 0 : cursor->size - cursor->position;
}

/* The next `size` bytes, or NULL. */
static inline const void *op_cursor_bytes(struct op_cursor *cursor, uint64_t size)
{
	if (cursor->failed || size > cursor->size - cursor->position) {
		cursor->failed = true;
		return NULL;
	}
	cursor->position += (size_t)size;
	return cursor->bytes + cursor->position - size;
}

/* The next `count` items of `item_size` bytes, or NULL. */
static inline const void *op_cursor_array(struct op_cursor *cursor, uint64_t count,
					  uint64_t item_size)
{
	uint64_t size;

	return op_cursor_bytes(cursor,
			       __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* A cursor over the next `size` bytes; a failed one if they are not there. */
static inline struct op_cursor op_cursor_slice(struct op_cursor *cursor, uint64_t size)
{
	const void *bytes = op_cursor_bytes(cursor, size);
	struct op_cursor slice = op_cursor_over(bytes, bytes ? (size_t)size : 0);

	slice.failed = !bytes;
	return slice;
}

/* The same, for a field that is padded to a multiple of eight bytes. */
static inline struct op_cursor op_cursor_padded(struct op_cursor *cursor, uint64_t size)
{
	struct op_cursor slice = op_cursor_slice(cursor, size);

	op_cursor_bytes(cursor, -size % 8);
	return slice;
}

static inline void op_cursor_seek(struct op_cursor *cursor, uint64_t position)
{
	if (position > cursor->size)
		cursor->failed = true;
	else if (!cursor->failed)
		cursor->position = (size_t)position;
}

/* An integer of one to eight bytes. */
static inline uint64_t op_cursor_uint(struct op_cursor *cursor, size_t size)
{
	const void *bytes = op_cursor_bytes(cursor, size <= 8 ? size : UINT64_MAX);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return le64toh(value);
}

static inline uint8_t op_cursor_u8(struct op_cursor *cursor)
{
	return (uint8_t)op_cursor_uint(cursor, 1);
}

static inline uint16_t op_cursor_u16(struct op_cursor *cursor)
{
	return (uint16_t)op_cursor_uint(cursor, 2);
}

static inline uint32_t op_cursor_u32(struct op_cursor *cursor)
{
	return (uint32_t)op_cursor_uint(cursor, 4);
}

static inline uint64_t op_cursor_u64(struct op_cursor *cursor)
{
	return op_cursor_uint(cursor, 8);
}

/* Unsigned LEB128. */
static inline uint64_t op_cursor_varint(struct op_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = op_cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return cursor->failed ? 0 : value;
	}
	cursor->failed = true;
	return 0;
}

/* Signed LEB128, in two's complement. */
static inline uint64_t op_cursor_sleb(struct op_cursor *cursor)
{
	size_t start = cursor->position;
	uint64_t value = op_cursor_varint(cursor);
	size_t bits = 7 * (cursor->position - start);
	uint64_t sign = bits && bits < 64 ? UINT64_C(1) << (bits - 1) : 0;

	return (value ^ sign) - sign;
}

/* A signed value, zigzag-coded in a varint. */
static inline int64_t op_cursor_zigzag(struct op_cursor *cursor)
{
	uint64_t value = op_cursor_varint(cursor);

	return (int64_t)((value >> 1) ^ -(value & 1));
}

/* A string that ends in a NUL, in place; "" if there is none. */
static inline const char *op_cursor_string(struct op_cursor *cursor)
{
	size_t length =
		strnlen((const char *)cursor->bytes + cursor->position, op_cursor_left(cursor));
	const char *text = op_cursor_bytes(cursor, length + 1);

	return text ? text : "";
}

#endif
