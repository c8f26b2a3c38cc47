/*
 * Rows of named fields, as CSV with a header row or as a JSON array of objects. Every row has the
 * same fields in the same order. The header is made by writing one row after pp_records_start(),
 * whose values are thrown away, so names and values cannot drift apart.
 */
#ifndef PP_FORMAT_RECORDS_H
#define PP_FORMAT_RECORDS_H

#include <stdbool.h>

#include "libop/base/buf.h"

enum pp_records_syntax { PP_RECORDS_CSV, PP_RECORDS_CSV_NO_HEADER, PP_RECORDS_JSON };

struct pp_records {
	FILE *out;
	enum pp_records_syntax syntax;
	size_t rows; /* the header counts as one */
	size_t fields; /* in this row so far */
	struct op_buf line;
};

struct pp_records pp_records_start(FILE *out, enum pp_records_syntax syntax);
/* Ends the document, and releases the writer. */
void pp_records_finish(struct pp_records *records);

/* NULL and "" are an empty field, or null. */
void pp_records_text(struct pp_records *records, const char *name, const char *value);
void pp_records_number(struct pp_records *records, const char *name, uint64_t value);
/* A negative id is empty. */
void pp_records_id(struct pp_records *records, const char *name, int64_t value);
/* NAN is empty. */
void pp_records_real(struct pp_records *records, const char *name, double value);
void pp_records_flag(struct pp_records *records, const char *name, bool value);
void pp_records_end_row(struct pp_records *records);

#endif
