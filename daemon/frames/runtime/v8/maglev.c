/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Positions for the code of Maglev, the quicker of V8's two optimizers, which keeps no table of
 * them. Each call and each check has an exit by which the code is deoptimized, and Node.js has V8
 * note each exit's position in the relocation information. The calls and checks are thus landmarks.
 * An inlined function's code is in one piece, so what lies between two landmarks of a function is
 * its own, unless it inlined something that has no landmark.
 */
#include "daemon/frames/runtime/v8/v8.h"

/* The modes of relocations, counted from that of the first with data. */
enum { CONST_POOL, VENEER_POOL, SCRIPT_OFFSET, INLINING_ID, REASON, DEOPT_ID, NODE_ID, PC_JUMP };
enum { TAG_BITS = 2, LONG_TAG = 3, SHORT_DISTANCE_BITS = 6 };

enum landmark_kind {
	CALL,
	CHECK, /* its position is where the function would resume, which may be lines earlier */
	JUMP_BACK, /* it has no position, and may end one of the slow paths that follow the body */
};

struct landmark {
	struct opd_v8_position position;
	enum landmark_kind kind;
};

struct landmarks OP_VEC_BODY(struct landmark);

/* V8 writes this table from its end to its start. */
static bool decode_exits(struct op_cursor table, unsigned first_mode, struct opd_v8_positions *ret)
{
	OP_AUTO_BUF reversed = { 0 };
	uint64_t offset = 0;
	uint32_t source = 0;

	for (size_t i = table.size; i--;)
		op_vec_push(&reversed, table.bytes[i]);
	for (table = op_cursor_over(reversed.items, reversed.count);
	     op_cursor_left(&table) && offset <= INT32_MAX;) {
		unsigned head = op_cursor_u8(&table), mode = (head >> TAG_BITS) - first_mode;

		if ((head & LONG_TAG) != LONG_TAG) {
			offset += head >> TAG_BITS;
		} else if (mode == PC_JUMP) {
			offset += op_cursor_varint(&table) << SHORT_DISTANCE_BITS;
		} else {
			offset += op_cursor_u8(&table);

			uint32_t value = mode == REASON ? op_cursor_u8(&table) :
					 mode < PC_JUMP ? op_cursor_u32(&table) :
							  0;

			if (mode == SCRIPT_OFFSET)
				source = value + 1;
			else if (mode == INLINING_ID && source)
				op_vec_push(ret, { (int32_t)offset, source, value + 1 });
		}
	}
	return !table.failed && offset <= INT32_MAX;
}

static void add_landmark(struct landmarks *landmarks, const struct opd_v8_positions *exits,
			 int64_t exit, int32_t offset, enum landmark_kind kind)
{
	struct opd_v8_position position = opd_v8_position_at(exits->items, exits->count, exit);

	if (position.source && position.code_offset == exit)
		op_vec_push(landmarks, { { offset, position.source, position.inlining }, kind });
}

/* On x86-64, a check is a jump with 32 bits that lead exactly to an exit. */
static bool find_checks(struct opd_vm *vm, const struct opd_v8_code *code,
			const struct opd_v8_positions *exits, struct landmarks *ret)
{
	static const uint8_t epilogue[] = { 0x48, 0x8b, 0xe5, 0x5d }; /* mov %rbp,%rsp; pop %rbp */
	int32_t size = (int32_t)(code->end - code->start), distance;
	OP_AUTO_FREE uint8_t *bytes = op_malloc((size_t)size);

	if (!opd_vm_read(vm, code->start, bytes, (size_t)size))
		return false;
	for (int32_t at = 1; at + 5 <= size; at++) {
		bool is_jump = bytes[at] == 0xe9;

		if (bytes[at] == *epilogue && !memcmp(bytes + at, epilogue, sizeof(epilogue)))
			op_vec_push(ret, { { at }, CHECK });
		if (!is_jump && (bytes[at - 1] != 0x0f || bytes[at] >> 4 != 8))
			continue;
		memcpy(&distance, bytes + at + 1, sizeof(distance));
		if (is_jump && distance < 0 && distance >= -at)
			op_vec_push(ret, { { at }, JUMP_BACK });
		else
			add_landmark(ret, exits, (int64_t)at + 5 + distance, at, CHECK);
	}
	return true;
}

static int compare_landmarks(const void *a, const void *b)
{
	return ((const struct landmark *)a)->position.code_offset -
	       ((const struct landmark *)b)->position.code_offset;
}

static uint32_t caller_of(const struct opd_v8_code *code, uint32_t inlining)
{
	return code->inlinings.items[inlining - 1].call.inlining;
}

/* Marks each function that inlined one without landmarks. False if the tables disagree. */
static bool find_hiders(const struct opd_v8_code *code, const struct landmarks *landmarks,
			bool *ret)
{
	OP_AUTO_FREE bool *is_seen = op_calloc(code->inlinings.count + 1, sizeof(bool));

	op_for_each (landmark, landmarks) {
		if (landmark->position.inlining > code->inlinings.count)
			return false;
		is_seen[landmark->position.inlining] = true;
	}
	for (uint32_t inlining = (uint32_t)code->inlinings.count; inlining; inlining--) {
		uint32_t caller = caller_of(code, inlining);

		if (caller >= inlining)
			return false;
		if (is_seen[inlining])
			is_seen[caller] = true;
		else
			ret[caller] = true;
	}
	return true;
}

/* What is known of the code between two neighbours. A call's own position is exact. */
static struct opd_v8_position between(const struct opd_v8_code *code, const bool *hides,
				      const struct landmark *before, const struct landmark *after)
{
	struct opd_v8_position ret = before->position;
	uint32_t other = after->position.inlining;
	bool has_jump = before->kind == JUMP_BACK || after->kind == JUMP_BACK;

	ret.code_offset++;
	if (code->inlinings.count && (has_jump || ret.inlining != other || hides[other]))
		ret.source = OPD_V8_MAYBE_INLINED;
	else if (ret.source != after->position.source ||
		 (before->kind != CALL && after->kind != CALL))
		ret.source = 0;
	/* It is within the innermost function that has both. */
	for (unsigned steps = 0; ret.inlining != other; steps++) {
		uint32_t *later = ret.inlining > other ? &ret.inlining : &other;

		*later = steps < OPD_V8_MAX_INLINE_DEPTH ? caller_of(code, *later) : 0;
	}
	return ret;
}

void opd_v8_find_maglev_positions(struct opd_vm *vm, struct op_cursor relocations,
				  const struct opd_v8_calls *calls, struct opd_v8_code *code)
{
	const struct opd_v8_layout *layout = vm->layout;
	OP_AUTO_FREE struct opd_v8_positions exits = { 0 };
	OP_AUTO_FREE struct landmarks landmarks = { 0 };
	OP_AUTO_FREE bool *hides = op_calloc(code->inlinings.count + 1, sizeof(bool));
	bool has_checks = vm->host->machine == EM_X86_64;

	op_vec_push(&landmarks, { { -1 }, CHECK });
	op_vec_push(&landmarks, { { (int32_t)(code->end - code->start) }, JUMP_BACK });
	if (!decode_exits(relocations, layout->first_data_mode, &exits))
		return;
	op_for_each (call, calls)
		add_landmark(&landmarks, &exits, call->exit_offset, call->return_offset - 1, CALL);
	if ((has_checks && !find_checks(vm, code, &exits, &landmarks)) ||
	    !find_hiders(code, &landmarks, hides))
		return;
	qsort(landmarks.items, landmarks.count, sizeof(*landmarks.items), compare_landmarks);
	for (size_t i = 0; i + 1 < landmarks.count; i++) {
		const struct landmark *landmark = &landmarks.items[i];
		struct opd_v8_position next = between(code, hides, landmark, landmark + 1);

		/* Where the jumps are not read, the slow paths cannot be told from the body. */
		if (!has_checks && code->inlinings.count)
			next = (struct opd_v8_position){ next.code_offset, OPD_V8_MAYBE_INLINED };
		if (landmark->kind == CALL)
			op_vec_push(&code->positions, landmark->position);
		op_vec_push(&code->positions, next);
	}
}
