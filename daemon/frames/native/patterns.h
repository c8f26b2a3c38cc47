/*
 * Rules read from the instructions themselves, for code that no table describes. Only sequences
 * that fix the layout of the frame are recognised.
 */
#ifndef OPD_FRAMES_NATIVE_PATTERNS_H
#define OPD_FRAMES_NATIVE_PATTERNS_H

#include "daemon/frames/native/rule.h"

enum { OPD_CODE_BEFORE = 8, OPD_CODE_AFTER = 16 };

/* The bytes around an address, which is at `bytes[OPD_CODE_BEFORE]`. Zero where unknown. */
struct opd_code {
	uint8_t bytes[OPD_CODE_BEFORE + OPD_CODE_AFTER];
};

/* At an instruction that was about to run: in a prologue, or at a return. */
bool opd_match_frame_edge(const struct opd_arch *arch, const struct opd_code *code,
			  struct opd_rule_draft *ret);
/* The same, in a section of import stubs. */
bool opd_match_stub(const struct opd_arch *arch, const struct opd_code *code,
		    struct opd_rule_draft *ret);
/* In the code to which a signal handler returns, or just past it, where its system call stands. */
bool opd_match_signal_return(const struct opd_arch *arch, const struct opd_code *code, bool in_call,
			     struct opd_rule_draft *ret);
/* At a return address: whether the call before it went through a register or memory. */
bool opd_follows_indirect_call(const struct opd_arch *arch, const struct opd_code *code);
/*
 * Whether there is a call of any kind. A direct one's target is `*ret_distance` on; else that is 0.
 */
bool opd_follows_call(const struct opd_arch *arch, const struct opd_code *code,
		      int32_t *ret_distance);
/* At a return address: whether the C library ends a thread or a context there. */
bool opd_match_stack_end(const struct opd_arch *arch, const struct opd_code *code);

#endif
