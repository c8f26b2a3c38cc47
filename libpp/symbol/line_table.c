#include "libpp/symbol/line_table.h"

#include <dwarf.h>

#include "libpp/symbol/lookup.h"

struct header {
	struct op_cursor cursor;
	const struct pp_line_sections *sections;
	const struct op_elf *byte_order;
	size_t offset_size;
};

static const char *string_at(struct header *header, struct op_cursor strings)
{
	op_cursor_seek(&strings,
		       op_elf_uint(header->byte_order, &header->cursor, header->offset_size));
	return op_cursor_string(&strings);
}

/* A field of a folder or a file. Every form takes at least a byte, which bounds the tables. */
static uint64_t read_field(struct header *header, uint64_t form, const char **ret_text)
{
	struct op_cursor *cursor = &header->cursor;

	switch (form) {
	case DW_FORM_string:
		*ret_text = op_cursor_string(cursor);
		return 0;
	case DW_FORM_line_strp:
		*ret_text = string_at(header, header->sections->line_str);
		return 0;
	case DW_FORM_strp:
		*ret_text = string_at(header, header->sections->str);
		return 0;
	case DW_FORM_udata:
		return op_cursor_varint(cursor);
	case DW_FORM_data1:
		return op_cursor_u8(cursor);
	case DW_FORM_data2:
		return op_elf_uint(header->byte_order, cursor, 2);
	case DW_FORM_data4:
		return op_elf_uint(header->byte_order, cursor, 4);
	case DW_FORM_data8:
		return op_elf_uint(header->byte_order, cursor, 8);
	case DW_FORM_data16:
		*ret_text = op_cursor_bytes(cursor, 16);
		return 0;
	case DW_FORM_block:
		op_cursor_bytes(cursor, op_cursor_varint(cursor));
		return 0;
	default:
		cursor->failed = true;
		return 0;
	}
}

static void read_described_entries(struct header *header, struct pp_line_file_vec *ret)
{
	struct op_cursor *cursor = &header->cursor;
	unsigned field_count = op_cursor_u8(cursor);
	const struct op_cursor first_format = *cursor;

	for (unsigned i = 0; i < 2 * field_count; i++)
		op_cursor_varint(cursor);
	for (uint64_t left = op_cursor_varint(cursor); left && field_count && !cursor->failed;
	     left--) {
		struct pp_line_file entry = { .name = "" };
		struct op_cursor format = first_format;

		for (unsigned i = 0; i < field_count; i++) {
			uint64_t content = op_cursor_varint(&format);
			const char *text = "";
			uint64_t form = op_cursor_varint(&format);
			uint64_t number = read_field(header, form, &text);

			if (form == DW_FORM_data16)
				entry.md5 =
					content == DW_LNCT_MD5 ? (const uint8_t *)text : entry.md5;
			else if (content == DW_LNCT_path)
				entry.name = text;
			else if (content == DW_LNCT_directory_index)
				entry.folder = number;
		}
		op_vec_push(ret, entry);
	}
}

/* Before version 5 both lists count from 1, and folder 0 is the unit's own. */
static void read_plain_entries(struct op_cursor *cursor, struct pp_line_table *table)
{
	op_vec_push(&table->folders, { .name = table->compilation_dir });
	for (const char *name; *(name = op_cursor_string(cursor));)
		op_vec_push(&table->folders, { .name = name });
	op_vec_push(&table->files, { .name = "" });
	for (const char *name; *(name = op_cursor_string(cursor));) {
		op_vec_push(&table->files, { .name = name, .folder = op_cursor_varint(cursor) });
		op_cursor_varint(cursor);
		op_cursor_varint(cursor);
	}
}

static bool read_header(struct header *header, struct pp_line_table *table)
{
	struct op_cursor *cursor = &header->cursor;

	table->instruction_size = op_cursor_u8(cursor);
	op_cursor_bytes(cursor, table->version >= 4 ? 1 : 0);
	table->default_is_statement = op_cursor_u8(cursor);
	table->line_base = (int8_t)op_cursor_u8(cursor);
	table->line_range = op_cursor_u8(cursor);
	table->opcode_base = op_cursor_u8(cursor);
	table->operand_counts = op_cursor_bytes(cursor, table->opcode_base - UINT64_C(1));
	if (table->version >= 5) {
		read_described_entries(header, &table->folders);
		read_described_entries(header, &table->files);
	} else {
		read_plain_entries(cursor, table);
	}
	return !cursor->failed && table->line_range;
}

void pp_line_table_init(struct pp_line_table *table, const struct pp_line_sections *sections,
			uint64_t offset, const char *compilation_dir)
{
	const struct op_elf *order = &table->byte_order;
	struct header header = { .sections = sections, .byte_order = order, .offset_size = 4 };
	struct op_cursor all = sections->line;

	*table = (struct pp_line_table){
		.compilation_dir = compilation_dir ? compilation_dir : "",
		.byte_order.big_endian = sections->big_endian,
	};
	op_cursor_seek(&all, offset);
	uint64_t size = op_elf_u32(order, &all);

	if (size == UINT32_MAX) {
		header.offset_size = 8;
		size = op_elf_uint(order, &all, 8);
	}
	struct op_cursor unit = op_cursor_slice(&all, size);

	table->version = (uint16_t)op_elf_uint(order, &unit, 2);
	op_cursor_bytes(&unit, table->version >= 5 ? 2 : 0);
	header.cursor = op_cursor_slice(&unit, op_elf_uint(order, &unit, header.offset_size));
	if (table->version >= 2 && table->version <= 5 && read_header(&header, table))
		table->program = unit;
	else
		table->files.count = 0;
}

void pp_line_table_deinit(struct pp_line_table *table)
{
	op_vec_deinit(&table->folders);
	op_vec_deinit(&table->files);
}

/* Adds to a path, or replaces it with an absolute one. ".." stays, since it may follow a link. */
static void join(struct op_buf *path, const char *more)
{
	if (*more == '/') {
		path->count = 0;
		op_buf_puts(path, "/");
	}
	for (size_t length; *more; more += length + (more[length] == '/')) {
		length = strcspn(more, "/");
		if (!length || (length == 1 && *more == '.' && path->count))
			continue;
		if (path->count && path->items[path->count - 1] != '/')
			op_buf_puts(path, "/");
		op_buf_append(path, more, length);
	}
}

const char *pp_line_table_path(struct pp_line_table *table, uint64_t file,
			       struct op_interner *strings)
{
	if (file >= table->files.count || !table->files.items[file].name[0])
		return NULL;
	struct pp_line_file *entry = &table->files.items[file];
	OP_AUTO_BUF path = { 0 };

	if (entry->path)
		return entry->path;
	if (entry->folder < table->folders.count) {
		if (entry->folder)
			join(&path, table->folders.items[0].name);
		join(&path, table->folders.items[entry->folder].name);
	}
	join(&path, entry->name);
	entry->path = op_intern(strings, op_buf_text(&path));
	return entry->path;
}

/* These three return whether the operation makes a row. */
static bool run_extended(struct pp_line_reader *reader)
{
	struct op_cursor operation =
		op_cursor_slice(&reader->program, op_cursor_varint(&reader->program));
	uint8_t opcode = op_cursor_u8(&operation);
	size_t size = op_cursor_left(&operation);

	if (opcode == DW_LNE_set_address && size && size <= 8)
		reader->address = op_elf_uint(&reader->table->byte_order, &operation, size);
	else if (opcode == DW_LNE_set_discriminator)
		reader->row.discriminator = (uint32_t)op_cursor_varint(&operation);
	reader->row.ends_sequence = opcode == DW_LNE_end_sequence;
	return reader->row.ends_sequence;
}

static bool run_standard(struct pp_line_reader *reader, uint8_t opcode)
{
	const struct pp_line_table *table = reader->table;
	struct op_cursor *program = &reader->program;

	switch (opcode) {
	case DW_LNS_copy:
		return true;
	case DW_LNS_advance_pc:
		reader->address += op_cursor_varint(program) * table->instruction_size;
		break;
	case DW_LNS_advance_line:
		reader->row.line += (uint32_t)op_cursor_sleb(program);
		break;
	case DW_LNS_set_file:
		reader->row.file = op_cursor_varint(program);
		break;
	case DW_LNS_set_column:
		reader->row.column = (uint32_t)op_cursor_varint(program);
		break;
	case DW_LNS_negate_stmt:
		reader->row.is_statement = !reader->row.is_statement;
		break;
	case DW_LNS_set_prologue_end:
		reader->row.ends_prologue = true;
		break;
	case DW_LNS_const_add_pc:
		reader->address += (uint64_t)((255U - table->opcode_base) / table->line_range) *
				   table->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		reader->address += op_elf_uint(&table->byte_order, program, 2);
		break;
	default:
		for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
			op_cursor_varint(program);
	}
	return false;
}

static inline bool run_operation(struct pp_line_reader *reader)
{
	const struct pp_line_table *table = reader->table;
	uint8_t opcode = op_cursor_u8(&reader->program);

	if (opcode < table->opcode_base)
		return opcode ? run_standard(reader, opcode) : run_extended(reader);

	unsigned step = opcode - table->opcode_base;

	reader->address += (uint64_t)(step / table->line_range) * table->instruction_size;
	reader->row.line += (uint32_t)table->line_base + step % table->line_range;
	return true;
}

static inline bool next_row(struct pp_line_reader *reader)
{
	if (!reader->has_started)
		reader->program = reader->table->program;
	if (!reader->has_started || reader->row.ends_sequence) {
		reader->address = 0;
		reader->row = (struct pp_line_row){
			.file = 1,
			.line = 1,
			.found = true,
			.is_statement = reader->table->default_is_statement,
		};
		reader->has_started = true;
		reader->in_sequence = false;
	}
	reader->row.discriminator = 0;
	reader->row.ends_prologue = false;
	while (op_cursor_left(&reader->program))
		if (run_operation(reader))
			return true;
	return false;
}

bool pp_line_reader_next(struct pp_line_reader *reader)
{
	while (next_row(reader)) {
		/* Only the first address tells: the rest count on from it, into real code. */
		if (!reader->in_sequence)
			reader->is_discarded = pp_address_is_discarded(reader->address);
		reader->in_sequence = true;
		if (!reader->is_discarded)
			return true;
	}
	return false;
}

void pp_line_table_find(const struct pp_line_table *table, const struct op_u64_vec *addresses,
			struct pp_line_row *ret)
{
	struct pp_line_reader reader = { .table = table };
	struct pp_line_row previous = { .ends_sequence = true }; /* it lasts until the next row */
	size_t next = 0; /* the first address that the sequence has not passed */

	for (size_t unfound = addresses->count; unfound && pp_line_reader_next(&reader);
	     previous = reader.row) {
		if (previous.ends_sequence)
			next = pp_addresses_find(addresses, reader.address);
		for (; next < addresses->count && addresses->items[next] < reader.address; next++)
			if (!ret[next].found) {
				ret[next] = previous;
				unfound--;
			}
	}
}
