/*
 * The calls of optimized code, from its table of safepoints. When code is deoptimized while it has
 * frames, V8 changes the address to which each returns into that of the call's *exit*. The exits
 * follow the code, where the table of positions has nothing more to say.
 */
#include "daemon/frames/runtime/v8/v8.h"

enum { HAS_EXITS = 1 };

bool opd_v8_read_calls(struct opd_vm *vm, const struct opd_v8_code *code, struct opd_v8_calls *ret)
{
	const struct opd_v8_layout *layout = vm->layout;
	uint64_t code_size = code->end - code->start, at = code->end + layout->safepoints_start;
	struct {
		uint32_t count, widths;
	} head;
	OP_AUTO_BUF bytes = { 0 };

	if (!opd_vm_read(vm, at, &head, sizeof(head)) || head.count > code_size ||
	    code_size > INT32_MAX)
		return false;
	if (!head.count || !(head.widths & HAS_EXITS))
		return true;

	/* Maglev has one more word in the head, and one more byte in each entry. */
	size_t rest_size = (head.widths >> 1 & 7) + code->is_maglev;
	size_t pc_size = head.widths >> 4 & 7, index_size = head.widths >> 7 & 7;
	size_t size = head.count * (2 * pc_size + index_size + rest_size);

	at += sizeof(head) + code->is_maglev * sizeof(uint32_t);
	if (!pc_size || size > OPD_VM_MAX_READ_SIZE ||
	    !opd_vm_read(vm, at, op_buf_extend(&bytes, size), size))
		return false;
	for (struct op_cursor table = op_cursor_over(bytes.items, size); op_cursor_left(&table);) {
		uint64_t after = op_cursor_uint(&table, pc_size);

		op_cursor_bytes(&table, index_size);

		/* One more than its offset, or 0 if the call has no exit. */
		uint64_t exit = op_cursor_uint(&table, pc_size);

		op_cursor_bytes(&table, rest_size);
		if (!after || after > code_size || exit > code_size || (exit && exit <= after))
			return false;
		if (exit)
			op_vec_push(ret, { (int32_t)after, (int32_t)exit - 1 });
	}
	return true;
}

bool opd_v8_position_exits(const struct opd_v8_calls *calls, struct opd_v8_positions *positions)
{
	int32_t last_exit = 0;

	while (calls->count && positions->count &&
	       positions->items[positions->count - 1].code_offset >= calls->items[0].exit_offset)
		positions->count--;

	size_t body_count = positions->count;

	op_for_each (call, calls) {
		struct opd_v8_position position =
			opd_v8_position_at(positions->items, body_count, call->return_offset - 1);

		if (call->exit_offset <= last_exit)
			return false;
		last_exit = call->exit_offset;
		/* A caller is looked up by the byte before the one to which it returns. */
		position.code_offset = call->exit_offset - 1;
		op_vec_push(positions, position);
	}
	return true;
}
