#include "daemon/unwind/golang.h"

/* From runtime/symtab.go and runtime/runtime2.go. */
enum {
	INDEX_ROW_SIZE = 8,
	FRAME_SIZES_FIELD = 16,
	FLAGS_FIELD_1_18 = 37,
	FLAGS_FIELD_1_20 = 41,
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
	MAX_FRAME_SIZES_BYTES = 4096,
};

static struct op_cursor read_part(const struct op_elf *elf, const struct op_go_table *table,
				  uint64_t offset, size_t size, struct op_buf *buffer)
{
	if (offset > table->size || !op_elf_read(elf, table->file_offset + offset,
						 OP_MIN(size, table->size - offset), size, buffer))
		buffer->count = 0;
	return op_cursor_over(buffer->items, buffer->count);
}

/* Gives the function's start, and a cursor over its description. */
static bool find_function(const struct op_elf *elf, const struct op_go_table *table,
			  uint64_t text_offset, struct op_buf *buffer, uint64_t *ret_start,
			  struct op_cursor *ret)
{
	for (uint64_t low = 0, high = table->function_count; low < high;) {
		uint64_t middle = (low + high) / 2;
		struct op_cursor row =
			read_part(elf, table, table->functions_offset + middle * INDEX_ROW_SIZE,
				  INDEX_ROW_SIZE + 4, buffer);
		uint64_t start = op_cursor_u32(&row), detail = op_cursor_u32(&row);
		uint64_t end = op_cursor_u32(&row);

		if (row.failed)
			return false;
		if (text_offset < start) {
			high = middle;
		} else if (text_offset >= end) {
			low = middle + 1;
		} else {
			*ret_start = start;
			*ret = read_part(elf, table, table->functions_offset + detail,
					 FLAGS_FIELD_1_20 + 1, buffer);
			return true;
		}
	}
	return false;
}

/* The table is pairs: a change of the size, and the instructions for which that holds. -1 if none.
 */
static int64_t frame_size_at(struct op_cursor sizes, uint64_t quantum, uint64_t offset)
{
	int64_t size = -1;

	for (uint64_t end = 0; !sizes.failed;) {
		int32_t change = (int32_t)op_cursor_zigzag(&sizes);

		if (!change && end)
			break;
		size += change;
		end += op_cursor_varint(&sizes) * quantum;
		if (offset < end && !sizes.failed)
			return size;
	}
	return -1;
}

bool opd_go_decode(const struct op_elf *elf, const struct op_go_table *table,
		   const struct opd_arch *arch, uint64_t elf_vaddr, struct opd_rule_draft *ret)
{
	uint64_t text_offset = elf_vaddr - table->text_vaddr, start;
	OP_AUTO_BUF buffer = { 0 };
	struct op_cursor function;

	if (table->version < 18 ||
	    !find_function(elf, table, text_offset, &buffer, &start, &function))
		return false;
	op_cursor_seek(&function, FRAME_SIZES_FIELD);

	uint64_t sizes_offset = op_cursor_u32(&function);

	op_cursor_seek(&function, table->version < 20 ? FLAGS_FIELD_1_18 : FLAGS_FIELD_1_20);

	uint8_t flags = op_cursor_u8(&function);

	if (function.failed || !sizes_offset)
		return false;

	int64_t size = frame_size_at(read_part(elf, table, table->values_offset + sizes_offset,
					       MAX_FRAME_SIZES_BYTES, &buffer),
				     table->quantum, text_offset - start);

	if (size < 0 || size > INT32_MAX / 2)
		return false;
	opd_draft_frameless(ret, arch, (int32_t)size);
	if (size && arch->return_column != arch->pc) {
		opd_draft_save(ret, arch->return_column, (int32_t)-size);
		opd_draft_save(ret, arch->fp, (int32_t)-size - arch->word_size);
	} else if (size && arch->word_size == 8) {
		opd_draft_save(ret, arch->fp, -2 * arch->word_size);
	}
	ret->rule.has_frame_record = size && arch->word_size == 8;
	if (flags & FLAG_TOP_FRAME)
		ret->rule.kind = OPD_RULE_ROOT;
	else if (flags & FLAG_WRITES_SP) /* it moves to another stack */
		ret->rule.kind =
			ret->rule.has_frame_record ? OPD_RULE_FRAME_POINTER : OPD_RULE_DEAD_END;
	return true;
}
