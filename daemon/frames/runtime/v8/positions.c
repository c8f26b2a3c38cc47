/* V8's tables that lead from code to source. */
#include "daemon/frames/runtime/v8/v8.h"

/* That of a function's entry, before its first bytecode. */
#define ENTRY_OFFSET (-1)

/* The first four bytecodes are prefixes, which double or quadruple the width of the operands. */
enum { PREFIX_COUNT = 4 };

/* A SourcePosition. With its low bit set, it is a line in V8's own source. */
struct opd_v8_position opd_v8_unpack_position(uint64_t packed)
{
	return (struct opd_v8_position){ .source = packed & 1 ? 0 : packed >> 1 & 0x3fffffff,
					 .inlining = packed >> 31 & 0xffff };
}

/* Each entry is two differences. The first is complemented if no statement begins there. */
bool opd_v8_decode_positions(struct op_cursor table, struct opd_v8_positions *ret)
{
	int64_t code_offset = ENTRY_OFFSET;
	uint64_t packed = 0;

	while (op_cursor_left(&table)) {
		int64_t distance = op_cursor_zigzag(&table);

		distance = distance < 0 ? ~distance : distance;
		packed += (uint64_t)op_cursor_zigzag(&table);
		if (table.failed || distance > INT32_MAX - code_offset)
			return false;
		code_offset += distance;

		struct opd_v8_position position = opd_v8_unpack_position(packed);

		position.code_offset = (int32_t)code_offset;
		op_vec_push(ret, position);
	}
	return true;
}

static bool skip_bytecode(const struct opd_v8_layout *layout, struct op_cursor *bytecode)
{
	unsigned opcode = op_cursor_u8(bytecode), width = 0;

	if (opcode < PREFIX_COUNT) {
		width = 1 + opcode % 2;
		opcode = op_cursor_u8(bytecode);
	}
	return opcode < layout->bytecode_count &&
	       op_cursor_bytes(bytecode,
			       layout->bytecode_sizes[width * layout->bytecode_count + opcode] -
				       1U);
}

/* The table has the size of the prologue, and then that of the code for each bytecode. */
bool opd_v8_decode_baseline(const struct opd_v8_layout *layout, struct op_cursor table,
			    struct op_cursor bytecode, struct opd_v8_positions *ret)
{
	uint64_t code_offset = op_cursor_varint(&table);

	while (op_cursor_left(&table) && op_cursor_left(&bytecode)) {
		uint64_t size = op_cursor_varint(&table);

		if (code_offset > INT32_MAX || size > INT32_MAX)
			return false;
		if (size)
			op_vec_push(ret, { (int32_t)code_offset, (uint32_t)bytecode.position + 1 });
		code_offset += size;
		if (!skip_bytecode(layout, &bytecode))
			return false;
	}
	return !table.failed;
}

struct opd_v8_position opd_v8_position_at(const struct opd_v8_position *positions, size_t count,
					  int64_t code_offset)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (positions[middle].code_offset <= code_offset)
			low = middle + 1;
		else
			count = middle;
	}
	return low ? positions[low - 1] : (struct opd_v8_position){ 0 };
}
