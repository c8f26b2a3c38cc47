/* Names as harmless text in each format, whatever bytes they hold. */
#ifndef PP_FORMAT_ESCAPE_H
#define PP_FORMAT_ESCAPE_H

#include "libop/base/buf.h"

/* As op_buf_printable(), for the content or a quoted attribute of XML, HTML or SVG. */
void pp_buf_xml(struct op_buf *buf, const char *text);
/* As op_buf_printable(), for a CSV field. What a spreadsheet would run gets a ' before it. */
void pp_buf_csv(struct op_buf *buf, const char *text);

/* Writes the buffer out and empties it. The stream keeps any error. */
void pp_buf_flush(struct op_buf *buf, FILE *out);

#endif
