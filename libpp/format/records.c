#include "libpp/format/records.h"

#include <inttypes.h>
#include <math.h>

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

/* Whether the value is still to be written. */
static bool begin_field(struct pp_records *records, const char *name, bool has_value)
{
	struct op_buf *line = &records->line;
	bool is_json = records->syntax == PP_RECORDS_JSON;

	if (records->fields++)
		op_buf_puts(line, ",");
	else if (is_json)
		op_buf_puts(line, records->rows > 1 ? ",\n{" : "[\n{");
	if (!records->rows) {
		op_buf_puts(line, name);
		return false;
	}
	if (is_json) {
		pp_buf_json(line, name);
		op_buf_puts(line, has_value ? ":" : ":null");
	}
	return has_value;
}

void pp_records_text(struct pp_records *records, const char *name, const char *value)
{
	if (begin_field(records, name, value && *value))
		(records->syntax == PP_RECORDS_JSON ? pp_buf_json : pp_buf_csv)(&records->line,
										value);
}

void pp_records_number(struct pp_records *records, const char *name, uint64_t value)
{
	if (begin_field(records, name, true))
		op_buf_decimal(&records->line, value);
}

void pp_records_id(struct pp_records *records, const char *name, int64_t value)
{
	if (begin_field(records, name, value >= 0))
		op_buf_printf(&records->line, "%" PRId64, value);
}

void pp_records_real(struct pp_records *records, const char *name, double value)
{
	if (begin_field(records, name, isfinite(value)))
		op_buf_printf(&records->line, "%.4f", value);
}

void pp_records_flag(struct pp_records *records, const char *name, bool value)
{
	if (begin_field(records, name, true))
		op_buf_puts(&records->line, value ? "true" : "false");
}

void pp_records_end_row(struct pp_records *records)
{
	op_buf_puts(&records->line, records->syntax == PP_RECORDS_JSON ? "}" : "\n");
	if (records->rows++ || records->syntax == PP_RECORDS_CSV)
		pp_buf_flush(&records->line, records->out);
	records->line.count = 0;
	records->fields = 0;
}
