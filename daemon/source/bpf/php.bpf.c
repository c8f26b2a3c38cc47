/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PHP's frames, at the moment of a sample. */
#include "daemon/source/bpf/capture.bpf.h"

#include "daemon/frames/runtime/php/walk.h"

#ifdef __TARGET_ARCH_x86
enum { FRAME_REGISTER = OPD_R14, OP_REGISTER = OPD_R15 };
#else
enum { FRAME_REGISTER = 27, OP_REGISTER = 28 };
#endif

OPD_CAPTURE_PROGRAM(state)
{
	struct walk *walk = (struct walk *)state->saved;

	_Static_assert(sizeof(*walk) <= sizeof(state->saved), "a walk is kept between turns");
	if (!state->turn) {
		begin_walk(state, walk);
		walk->frame_register = state->regs[FRAME_REGISTER];
		walk->op_register = state->regs[OP_REGISTER];
	}
	return walk_turn(state, walk) ? OPD_CAPTURE_AGAIN : OPD_CAPTURE_DONE;
}
