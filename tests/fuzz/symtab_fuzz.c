/*
 * A kept symbol table. The input is given a right checksum, so that what lies behind it is reached.
 */
#include "tests/fuzz/symtab_fuzz.h"
#include "libop/base/hash.h"
#include "libop/elf/trim.h"

static void check_trimming(const struct op_symtab *table, const uint8_t *bytes, size_t size)
{
	OP_CLEANUP(op_table_deinit) union op_needed needed = { 0 };
	OP_AUTO_CLOSE int fd = file_holding(bytes, size);
	OP_AUTO_SYMTAB_WRITER writer = { 0 };

	op_needed_add(&needed, 0x1100);
	op_symtab_needed(table, &needed);
	op_symtab_writer_init(&writer, -1, 1 << 20, &table->header);
	op_symtab_trim(fd, &needed, &writer);
	check_written(&writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_AUTO_FREE uint8_t *bytes = op_malloc(size + 16);
	struct op_segment segments[4];
	struct op_symtab table;

	op_error_destroy(op_symtab_parse(data, size, &table));
	memcpy(bytes, data, size);
	op_hash128(data, size, bytes + size);
	OP_AUTO(op_error) *error = op_symtab_parse(bytes, size + 16, &table);

	if (!error) {
		op_symtab_segments(&table, segments, OP_ARRAY_SIZE(segments));
		check_lookup(&table);
		check_trimming(&table, bytes, size + 16);
	}
	return 0;
}
