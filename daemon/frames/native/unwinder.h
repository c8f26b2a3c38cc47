/*
 * Walks a sample's user stack: by rules over the copied bytes, by the frame pointer where there is
 * no rule, and past the end of the copy along the kernel's frame-pointer chain, for as long as
 * each function is known to keep one. It ends, with a reason, rather than guess a frame.
 */
#ifndef OPD_FRAMES_NATIVE_UNWINDER_H
#define OPD_FRAMES_NATIVE_UNWINDER_H

#include "daemon/frames/native/request.h"

/*
 * Replaces `ret` with the stack, the innermost first. Returns the OP_STACK_ counter that says how
 * it ended. A sample with no copy of its stack gets the kernel's chain as it is.
 */
enum op_counter opd_unwind(struct opd_rules *rules, const struct opd_walk_request *request,
			   struct opd_native_stack *ret);

#endif
