/*
 * From an instruction to its line. CPython has had three forms of table, which its source describes
 * in Objects/lnotab_notes.txt and InternalDocs/code_objects.md.
 */
#include "daemon/frames/runtime/python/python.h"

#include "libop/base/bisect.h"

enum { CODE_UNIT = 2, NO_LINE_STEP = 128 };

/* The forms of an entry from 3.11. Those below the first keep the line, and have one more byte. */
enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM, NO_LOCATION };

static void add(struct opd_python_lines *lines, uint32_t offset, uint32_t line)
{
	if (!lines->count || lines->items[lines->count - 1].line != line)
		op_vec_push(lines, { offset, line });
}

/* A step is a signed byte. */
static uint32_t stepped(uint32_t line, uint32_t step)
{
	return line + step - (step & 128) * 2;
}

/* Up to 3.9: each pair says how far on the line changes, and by how much. */
static void decode_starts(struct op_cursor *table, uint32_t line, struct opd_python_lines *ret)
{
	for (uint32_t offset = 0; op_cursor_left(table) >= 2;) {
		offset += op_cursor_u8(table);
		line = stepped(line, op_cursor_u8(table));
		add(ret, offset, line);
	}
}

/* 3.10: each pair is a run of instructions, and the step to its line. */
static void decode_runs(struct op_cursor *table, uint32_t line, struct opd_python_lines *ret)
{
	for (uint32_t offset = 0; op_cursor_left(table) >= 2;) {
		uint8_t size = op_cursor_u8(table);
		uint8_t step = op_cursor_u8(table);

		if (step != NO_LINE_STEP)
			line = stepped(line, step);
		if (size && step != NO_LINE_STEP)
			add(ret, offset, line);
		offset += size;
	}
}

/* Six bits a byte, the lowest first; the lowest of all is the sign. */
static uint32_t take_step(struct op_cursor *table)
{
	uint32_t value = 0;
	uint8_t byte = 64;

	for (unsigned shift = 0; byte & 64 && shift < 32; shift += 6) {
		byte = op_cursor_u8(table);
		value |= (uint32_t)(byte & 63) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: only an entry's first byte has its top bit set, so columns need not be decoded. */
static void decode_locations(struct op_cursor *table, uint32_t line, struct opd_python_lines *ret)
{
	for (uint32_t offset = 0; op_cursor_left(table);) {
		uint8_t first = op_cursor_u8(table), form = first >> 3 & 15;

		if (!(first & 128))
			continue;
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += take_step(table);
		else if (form >= ONE_LINE && form < NO_COLUMNS)
			line += form - (uint32_t)ONE_LINE;
		if (form != NO_LOCATION)
			add(ret, offset, line);
		offset += ((first & 7U) + 1) * CODE_UNIT;
	}
}

void opd_python_decode_lines(unsigned minor, struct op_cursor table, uint32_t first_line,
			     struct opd_python_lines *ret)
{
	add(ret, 0, first_line);
	if (minor <= 9)
		decode_starts(&table, first_line, ret);
	else if (minor == 10)
		decode_runs(&table, first_line, ret);
	else
		decode_locations(&table, first_line, ret);
}

uint32_t opd_python_line_of(const struct opd_function *function, int32_t instruction)
{
	const struct opd_python_line *rows = function->data;

	if (instruction < 0)
		return function->first_line;

	size_t above = op_bisect(i, function->data_size / sizeof(*rows),
				 rows[i].offset <= (uint32_t)instruction);

	return above ? rows[above - 1].line : 0;
}
