#include "libpp/format/records.h"

#include <math.h>

#include "libop/base/json.h"
#include "libpp/format/escape.h"

struct pp_records pp_records_start(FILE *out, enum pp_records_syntax syntax)
{
	return (struct pp_records){ .out = out, .syntax = syntax };
}

void pp_records_finish(struct pp_records *records)
{
	if (records->syntax == PP_RECORDS_JSON)
		fputs(records->rows > 1 ? "\n]\n" : "[]\n", records->out);
	op_vec_deinit(&records->line);
}

enum field_syntax { FIELD_DONE, FIELD_CSV, FIELD_JSON };

/* How the value is to be written. A name in the header, or an empty field, is done with here. */
static enum field_syntax begin_field(struct pp_records *records, const char *name, bool has_value)
{
	struct op_buf *line = &records->line;
	bool is_first = !records->fields++;

	if (records->syntax != PP_RECORDS_JSON) {
		op_buf_puts(line, is_first ? "" : ",");
		op_buf_puts(line, records->rows ? "" : name);
		return records->rows && has_value ? FIELD_CSV : FIELD_DONE;
	}
	if (is_first) {
		op_buf_puts(line, records->rows > 1 ? ",\n" : "[\n");
		op_json_begin_object(line, NULL);
	}
	if (!has_value)
		op_json_null(line, name);
	return has_value ? FIELD_JSON : FIELD_DONE;
}

void pp_records_text(struct pp_records *records, const char *name, const char *value)
{
	enum field_syntax syntax = begin_field(records, name, value && *value);

	if (syntax == FIELD_JSON)
		op_json_string(&records->line, name, value);
	else if (syntax == FIELD_CSV)
		pp_buf_csv(&records->line, value);
}

void pp_records_number(struct pp_records *records, const char *name, uint64_t value)
{
	enum field_syntax syntax = begin_field(records, name, true);

	if (syntax == FIELD_JSON)
		op_json_uint(&records->line, name, value);
	else if (syntax == FIELD_CSV)
		op_buf_decimal(&records->line, value);
}

void pp_records_id(struct pp_records *records, const char *name, int64_t value)
{
	if (value < 0)
		begin_field(records, name, false);
	else
		pp_records_number(records, name, (uint64_t)value);
}

void pp_records_real(struct pp_records *records, const char *name, double value)
{
	enum field_syntax syntax = begin_field(records, name, isfinite(value));

	if (syntax == FIELD_JSON)
		op_json_number(&records->line, name, "%.4f", value);
	else if (syntax == FIELD_CSV)
		op_buf_printf(&records->line, "%.4f", value);
}

void pp_records_flag(struct pp_records *records, const char *name, bool value)
{
	enum field_syntax syntax = begin_field(records, name, true);

	if (syntax == FIELD_JSON)
		op_json_bool(&records->line, name, value);
	else if (syntax == FIELD_CSV)
		op_buf_puts(&records->line, value ? "true" : "false");
}

void pp_records_end_row(struct pp_records *records)
{
	if (records->syntax == PP_RECORDS_JSON)
		op_json_end_object(&records->line);
	else
		op_buf_puts(&records->line, "\n");
	if (records->rows++ || records->syntax == PP_RECORDS_CSV)
		pp_buf_flush(&records->line, records->out);
	records->line.count = 0;
	records->fields = 0;
}
