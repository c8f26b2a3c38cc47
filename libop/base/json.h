/*
 * Writes JSON into a buffer. Each call adds one value: a member of the open object if `key` is
 * given, and otherwise an element of the open array, or a whole document.
 *
 * There is no state beside the buffer, whose last byte tells whether a comma is due. So a buffer
 * holds JSON alone, a newline ends a document, and cutting a buffer back takes values back.
 */
#ifndef OP_BASE_JSON_H
#define OP_BASE_JSON_H

#include <stdbool.h>

#include "libop/base/buf.h"

void op_json_begin_object(struct op_buf *buf, const char *key);
void op_json_end_object(struct op_buf *buf);
void op_json_begin_array(struct op_buf *buf, const char *key);
void op_json_end_array(struct op_buf *buf);

/*
 * NULL is null. The string is safe inside a <script> too. A byte that is not UTF-8 becomes the
 * text \xNN; all else reads back as it was.
 */
void op_json_string(struct op_buf *buf, const char *key, const char *text);
void op_json_uint(struct op_buf *buf, const char *key, uint64_t value);
void op_json_int(struct op_buf *buf, const char *key, int64_t value);
void op_json_bool(struct op_buf *buf, const char *key, bool value);
void op_json_null(struct op_buf *buf, const char *key);
/* A number with the digits that `format` gives it. JSON has no infinity and no NaN. */
void op_json_number(struct op_buf *buf, const char *key, const char *format, ...) OP_PRINTF(3, 4);

#endif
