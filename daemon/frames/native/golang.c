#include "daemon/frames/native/golang.h"

/* From runtime/symtab.go and runtime/runtime2.go. */
enum {
	INDEX_ROW_SIZE = 8,
	NAME_FIELD = 4,
	FRAME_SIZES_FIELD = 16,
	FLAGS_FIELD_1_18 = 37,
	FLAGS_FIELD_1_20 = 41,
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
	MAX_FRAME_SIZES_BYTES = 4096,
	MAX_NAME_SIZE = 256,
	/* A function's literals come just after it. */
	MAX_LITERALS = 16,
};

static struct op_cursor read_part(const struct op_elf *elf, const struct op_go_table *table,
				  uint64_t offset, size_t size, struct op_buf *buffer)
{
	if (offset > table->size || !op_elf_read(elf, table->file_offset + offset,
						 OP_MIN(size, table->size - offset), size, buffer))
		buffer->count = 0;
	return op_cursor_over(buffer->items, buffer->count);
}

static bool read_function(const struct op_elf *elf, const struct op_go_table *table,
			  uint64_t offset, struct opd_go_function *ret)
{
	OP_AUTO_BUF buffer = { 0 };
	struct op_cursor fields = read_part(elf, table, table->functions_offset + offset,
					    FLAGS_FIELD_1_20 + 1, &buffer);

	op_cursor_seek(&fields, NAME_FIELD);
	ret->name_offset = op_cursor_u32(&fields);
	op_cursor_seek(&fields, FRAME_SIZES_FIELD);
	ret->sizes_offset = op_cursor_u32(&fields);
	op_cursor_seek(&fields, table->version < 20 ? FLAGS_FIELD_1_18 : FLAGS_FIELD_1_20);
	ret->flags = op_cursor_u8(&fields);
	return !fields.failed;
}

bool opd_go_find(const struct op_elf *elf, const struct op_go_table *table, uint64_t elf_vaddr,
		 struct opd_go_function *ret)
{
	uint64_t text_offset = elf_vaddr - table->text_vaddr;
	OP_AUTO_BUF buffer = { 0 };

	for (uint64_t low = 0, high = table->version < 18 ? 0 : table->function_count;
	     low < high;) {
		uint64_t middle = (low + high) / 2;
		struct op_cursor row =
			read_part(elf, table, table->functions_offset + middle * INDEX_ROW_SIZE,
				  INDEX_ROW_SIZE + 4, &buffer);
		uint64_t start = op_cursor_u32(&row), detail = op_cursor_u32(&row);
		uint64_t end = op_cursor_u32(&row);

		if (row.failed)
			return false;
		if (text_offset < start) {
			high = middle;
		} else if (text_offset >= end) {
			low = middle + 1;
		} else {
			ret->start_vaddr = table->text_vaddr + start;
			ret->end_vaddr = table->text_vaddr + end;
			return read_function(elf, table, detail, ret);
		}
	}
	return false;
}

/* "" if it is too long. It lies in `buffer`. */
static const char *name_of(const struct op_elf *elf, const struct op_go_table *table,
			   const struct opd_go_function *function, struct op_buf *buffer)
{
	struct op_cursor name = read_part(elf, table, table->names_offset + function->name_offset,
					  MAX_NAME_SIZE, buffer);

	return op_cursor_string(&name);
}

bool opd_go_find_parent(const struct op_elf *elf, const struct op_go_table *table,
			struct opd_go_function *function)
{
	OP_AUTO_BUF own = { 0 };
	OP_AUTO_BUF other = { 0 };
	const char *name = name_of(elf, table, function, &own), *suffix = strrchr(name, '.');

	if (!suffix || strncmp(suffix, ".func", strlen(".func")) != 0)
		return false;
	for (int i = 0;
	     i < MAX_LITERALS && opd_go_find(elf, table, function->start_vaddr - 1, function);
	     i++) {
		const char *before = name_of(elf, table, function, &other);

		if (strlen(before) == (size_t)(suffix - name) &&
		    !strncmp(name, before, strlen(before)))
			return true;
	}
	return false;
}

/* For a function that writes the stack pointer. These are in the runtime's asm_*.s. */
static enum opd_rule_kind kind_of_switch(const char *name, const struct opd_arch *arch,
					 bool has_frame)
{
	/*
	 * The scheduler has set the goroutine aside, and begins afresh on the thread's own stack.
	 */
	if (!strcmp(name, "runtime.mcall"))
		return OPD_RULE_ROOT;
	if (!strcmp(name, "runtime.morestack"))
		return OPD_RULE_GROWTH_SWITCH;
	if (has_frame)
		return OPD_RULE_SWITCH;
	/* Up to Go 1.20. */
	if (arch->machine == EM_X86_64 &&
	    (!strcmp(name, "runtime.systemstack") || !strcmp(name, "runtime.asmcgocall")))
		return OPD_RULE_FRAMELESS_SWITCH;
	return OPD_RULE_LOST_SWITCH;
}

/*
 * The table is pairs: a change of the size, and the instructions for which that holds. -1 if none.
 */
static int64_t frame_size_at(struct op_cursor sizes, uint64_t quantum, uint64_t offset,
			     bool *ret_makes_frame)
{
	int64_t size = -1, found = -1;

	for (uint64_t end = 0; !sizes.failed;) {
		int32_t change = (int32_t)op_cursor_zigzag(&sizes);

		if (!change && end)
			break;
		size += change;
		end += op_cursor_varint(&sizes) * quantum;
		if (found < 0 && offset < end && !sizes.failed)
			found = size;
		*ret_makes_frame |= size > 0;
	}
	return found;
}

bool opd_go_decode(const struct op_elf *elf, const struct op_go_table *table,
		   const struct opd_arch *arch, const struct opd_go_function *function,
		   uint64_t elf_vaddr, struct opd_rule_draft *ret)
{
	OP_AUTO_BUF buffer = { 0 };
	bool makes_frame = false;

	if (!function->sizes_offset)
		return false;

	int64_t size =
		frame_size_at(read_part(elf, table, table->values_offset + function->sizes_offset,
					MAX_FRAME_SIZES_BYTES, &buffer),
			      table->quantum, elf_vaddr - function->start_vaddr, &makes_frame);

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
	/* Go's own tracebacks end at its signal handler, but that has a caller like any other. */
	if (function->flags & FLAG_TOP_FRAME &&
	    strcmp(name_of(elf, table, function, &buffer), "runtime.sigtramp") != 0) {
		ret->rule.kind = OPD_RULE_ROOT;
	} else if (function->flags & FLAG_WRITES_SP) {
		enum opd_rule_kind kind = kind_of_switch(name_of(elf, table, function, &buffer),
							 arch, ret->rule.has_frame_record);

		/*
		 * Before it makes its frame, and after it leaves it, it is on its caller's stack.
		 */
		if (kind == OPD_RULE_ROOT || size || !makes_frame)
			ret->rule.kind = (uint16_t)kind;
	}
	return true;
}
