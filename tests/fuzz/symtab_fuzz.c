/* A kept symbol table. The input is given a right checksum, so that what lies behind it is reached.
 */
#include "tests/fuzz/symtab_fuzz.h"
#include "libop/base/hash.h"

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
	}
	return 0;
}
