/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The functions in V8's frames, at the moment of a sample. */
#ifndef OPD_FRAMES_RUNTIME_V8_WALK_H
#define OPD_FRAMES_RUNTIME_V8_WALK_H

/* It comes after capture.bpf.h, or after blocked.h. */
#include "daemon/frames/runtime/v8/capture.h"

enum { FRAMES_IN_TURN = 48, MAX_FRAME_SIZE = 8 << 20 };
/*
 * Each read is a call into the kernel, and neighbouring frames have much in common. So besides its
 * place, the walk saves the closure and the script that it read last, and for closures and bytecode
 * the last map that proved to be of the right type.
 */
enum { SAVED_FP, SAVED_FLOOR, SAVED_PC };
enum { SAVED_CLOSURE = SAVED_PC + 1, SAVED_SHARED, SAVED_STAMP, SAVED_SCRIPT, SAVED_SCRIPT_ID };
enum { SAVED_CLOSURE_MAP = SAVED_SCRIPT_ID + 1, SAVED_BYTECODE_MAP };

/* Neither an object, nor the 0 of a read that failed. */
#define NOTHING 2

#ifdef OPD_HAS_X86_REGISTERS
enum { BYTECODE_REGISTER = OPD_R12, OFFSET_REGISTER = OPD_R9 };
#else
enum { BYTECODE_REGISTER = 20, OFFSET_REGISTER = 19 };
#endif

OPD_INLINE uint64_t field(uint64_t object, uint64_t offset)
{
	return opd_peek(object - 1 + offset);
}

OPD_INLINE uint16_t type_in(uint64_t map)
{
	/* The collector has just moved the object, and left its new address in place of its map. */
	if (!(map & 1))
		map = opd_peek(map);
	return (uint16_t)opd_peek32(map - 1 + OPD_V8_MAP_TYPE);
}

OPD_INLINE bool has_type(uint64_t object, uint16_t first_type, uint16_t type_count,
			 volatile uint64_t *saved_map)
{
	uint64_t map = field(object, 0);

	if ((map != *saved_map || map == NOTHING) &&
	    (uint16_t)(type_in(map) - first_type) >= type_count)
		return false;
	*saved_map = map;
	return true;
}

/* False if it is none. */
OPD_INLINE bool read_closure(struct opd_state *state, uint64_t closure)
{
	const struct opd_v8_plan *plan = opd_layout(state);
	volatile uint64_t *saved = state->saved;

	if (!has_type(closure, plan->first_closure_type, plan->closure_type_count,
		      &saved[SAVED_CLOSURE_MAP]))
		return false;

	uint64_t shared = field(closure, plan->closure_shared);
	uint64_t script = field(shared, plan->shared_script);

	if (script != saved[SAVED_SCRIPT]) {
		saved[SAVED_SCRIPT] = script;
		if (plan->debug_info_type && type_in(field(script, 0)) == plan->debug_info_type)
			script = field(script, OPD_V8_DEBUG_INFO_SCRIPT);
		saved[SAVED_SCRIPT_ID] = field(script, OPD_V8_SCRIPT_ID);
	}
	saved[SAVED_CLOSURE] = closure;
	saved[SAVED_SHARED] = shared;
	saved[SAVED_STAMP] = opd_v8_stamp(saved[SAVED_SCRIPT_ID],
					  opd_peek32(shared - 1 + plan->shared_literal_id));
	return true;
}

OPD_INLINE void capture_frame(struct opd_state *state, uint64_t fp,
			      const struct opd_v8_slots *slots)
{
	const struct opd_v8_plan *plan = opd_layout(state);
	volatile uint64_t *saved = state->saved;

	if (slots->closure != saved[SAVED_CLOSURE] && !read_closure(state, slots->closure))
		return;

	struct opd_v8_frame *frame = opd_append(state, sizeof(*frame));

	if (!frame)
		return;
	frame->fp = fp;
	frame->return_addr = slots->return_addr;
	frame->runtime_addr = saved[SAVED_PC];
	frame->shared = saved[SAVED_SHARED];
	frame->stamp = saved[SAVED_STAMP];
	frame->saved_offset = frame->live_offset = 0;
	/* Optimized code keeps anything in these two, and a read that faults costs a microsecond.
	 */
	if ((uint32_t)slots->bytecode_offset || !opd_v8_is_object(slots->bytecode) ||
	    !has_type(slots->bytecode, plan->bytecode_type, 1, &saved[SAVED_BYTECODE_MAP]))
		return;
	frame->saved_offset = (uint32_t)(slots->bytecode_offset >> 32);
	if (state->regs[BYTECODE_REGISTER] == slots->bytecode)
		frame->live_offset = (uint32_t)state->regs[OFFSET_REGISTER];
}

/* False at the end of the chain. */
OPD_INLINE bool step(struct opd_state *state)
{
	volatile uint64_t *saved = state->saved;
	struct opd_v8_head *head = (void *)state->bytes;
	uint64_t fp = saved[SAVED_FP], floor = saved[SAVED_FLOOR];
	struct opd_v8_slots slots;

	if (fp - floor > MAX_FRAME_SIZE ||
	    !opd_read(&slots, sizeof(slots),
		      fp - __builtin_offsetof(struct opd_v8_slots, caller_fp)))
		return false;
	head->last_fp = fp;
	saved[SAVED_FP] = slots.caller_fp;
	saved[SAVED_FLOOR] = fp + 16;
	/* A frame that is still being built has no closure above the stack pointer. */
	if (fp - floor >= 16 && slots.context & slots.closure & 1)
		capture_frame(state, fp, &slots);
	saved[SAVED_PC] = slots.return_addr - 1;
	return !*(volatile uint8_t *)&state->capture.is_cut;
}

OPD_CAPTURE_PROGRAM(state)
{
	if (!state->turn) {
		struct opd_v8_head *head = opd_append(state, sizeof(*head));

		if (!head)
			return OPD_CAPTURE_DONE;
		head->pc = state->saved[SAVED_PC] = state->regs[OPD_PC];
		head->instruction = opd_peek(head->pc);
		head->first_fp = state->saved[SAVED_FP] = state->regs[OPD_FP];
		head->last_fp = 0;
		state->saved[SAVED_CLOSURE] = state->saved[SAVED_SCRIPT] = NOTHING;
		state->saved[SAVED_CLOSURE_MAP] = state->saved[SAVED_BYTECODE_MAP] = NOTHING;
		state->saved[SAVED_FLOOR] = state->regs[OPD_SP];
	}
	for (int i = 0; i < FRAMES_IN_TURN; i++)
		if (!step(state))
			return OPD_CAPTURE_DONE;
	return OPD_CAPTURE_AGAIN;
}

#endif
