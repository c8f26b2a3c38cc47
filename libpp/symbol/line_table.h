/*
 * One unit's line table, DWARF 2 to 5. libdw stores and sorts every row of a table, which is most
 * of the cost of a report with lines, and mixes in the rows of functions that the linker discarded,
 * which then shadow real code. This runs the table's program, leaves those rows out, and stores
 * nothing.
 */
#ifndef PP_SYMBOL_LINE_TABLE_H
#define PP_SYMBOL_LINE_TABLE_H

#include "libop/base/intern.h"
#include "libop/elf/file.h"

struct pp_line_sections {
	struct op_cursor line, line_str, str;
	bool big_endian;
};

struct pp_line_file {
	const char *name;
	uint64_t folder;
	const uint8_t *md5; /* of its contents, where DWARF 5 has it; or NULL */
	const char *path; /* once it has been asked for */
};

struct pp_line_file_vec OP_VEC_BODY(struct pp_line_file);

/* It borrows from the sections. */
struct pp_line_table {
	struct pp_line_file_vec folders, files;
	const char *compilation_dir;
	struct op_cursor program;
	const uint8_t *operand_counts;
	struct op_elf byte_order;
	uint16_t version;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	bool default_is_statement;
};

struct pp_line_row {
	uint64_t file;
	uint32_t line, column, discriminator;
	bool found;
	bool is_statement, ends_prologue, ends_sequence;
};

/* A damaged table comes out empty. `compilation_dir` may be NULL. */
void pp_line_table_init(struct pp_line_table *table, const struct pp_line_sections *sections,
			uint64_t offset, const char *compilation_dir);
void pp_line_table_deinit(struct pp_line_table *table);

/* Starts as { table }. */
struct pp_line_reader {
	const struct pp_line_table *table;
	uint64_t address; /* of `row`; the end of a sequence has the address after its last byte */
	struct pp_line_row row;

	struct op_cursor program;
	bool has_started, in_sequence, is_discarded;
};

/* Moves to the next row, in the table's order. False at the end. */
bool pp_line_reader_next(struct pp_line_reader *reader);

/* `ret` has a zeroed row for each of the sorted addresses. */
void pp_line_table_find(const struct pp_line_table *table, const struct op_u64_vec *addresses,
			struct pp_line_row *ret);
/* NULL if there is no such file. */
const char *pp_line_table_path(struct pp_line_table *table, uint64_t file,
			       struct op_interner *strings);

/* What linkers put in place of the address of code that they left out. */
static inline bool pp_address_is_discarded(uint64_t address)
{
	return address <= 1 || address >= UINT64_MAX - 1 || (address | 1) == UINT32_MAX;
}

#endif
