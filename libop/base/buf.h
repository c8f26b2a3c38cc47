/*
 * A growable run of bytes: what op_cursor reads, this writes. It doubles as a string builder.
 * A zeroed one is empty, and OP_AUTO_BUF guards one.
 */
#ifndef OP_BASE_BUF_H
#define OP_BASE_BUF_H

#include "libop/base/vec.h"

struct op_buf OP_VEC_BODY(uint8_t);
#define OP_AUTO_BUF OP_AUTO_FREE struct op_buf

/* Adds `size` uninitialised bytes, and returns them. */
void *op_buf_extend(struct op_buf *buf, size_t size);
void op_buf_append(struct op_buf *buf, const void *bytes, size_t size);
/* The low `size` bytes of `value`, little-endian. */
void op_buf_uint(struct op_buf *buf, uint64_t value, size_t size);
void op_buf_varint(struct op_buf *buf, uint64_t value);
void op_buf_zigzag(struct op_buf *buf, int64_t value);
/* With its NUL. */
void op_buf_string(struct op_buf *buf, const char *text);

/* These three add no NUL. */
void op_buf_decimal(struct op_buf *buf, uint64_t value);
void op_buf_puts(struct op_buf *buf, const char *text);
void op_buf_printf(struct op_buf *buf, const char *format, ...) OP_PRINTF(2, 3);
/* The contents as a string, good until the next change. The NUL is not counted. */
char *op_buf_text(struct op_buf *buf);
/* The same, but the caller owns it, and the buffer is left empty. */
char *op_buf_take_text(struct op_buf *buf);

#endif
