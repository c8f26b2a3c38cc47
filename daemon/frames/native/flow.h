/*
 * Rules found by following a function's instructions, for code that no table describes, as all of
 * musl, and as a second opinion where a table gives a frame that cannot be right.
 *
 * The code is run in the abstract: a register's value is "what register R first held, plus N", or
 * the word at such an address. Run from a sample to a `ret`, this
 *
 *	add $24, %rsp;  pop %rbx;  ret
 *
 * leaves rbx = *(rsp + 24) and the return address at rsp + 32, and that is the rule. A function
 * that never returns is run from its start to the sample instead. The result can be wrong, since
 * nothing says which calls return, so the unwinder checks each return address that it gives.
 */
#ifndef OPD_FRAMES_NATIVE_FLOW_H
#define OPD_FRAMES_NATIVE_FLOW_H

#include "daemon/frames/native/rule.h"

/* Code to follow. Addresses are the reader's own: offsets in a file, or places in memory. */
struct opd_text {
	const struct opd_arch *arch;
	/* Returns how many bytes it read. */
	size_t (*read)(const void *context, uint64_t addr, void *ret, size_t size);
	const void *context;
	uint32_t max_steps; /* the most instructions to follow for one answer */

	uint32_t steps;
	uint64_t window_start;
	size_t window_size; /* starts as 0 */
	uint8_t window[1024];
};

enum opd_flow_result { OPD_FLOW_FOUND, OPD_FLOW_NEVER_RETURNS, OPD_FLOW_UNKNOWN };

/* `pc` is the next instruction to run; with `in_call`, once a call has returned. */
enum opd_flow_result opd_flow_to_return(struct opd_text *text, uint64_t pc, bool in_call,
					struct opd_rule_draft *ret);
/* `function` is the start of the function that holds `pc`, or 0 to have it sought. */
bool opd_flow_from_start(struct opd_text *text, uint64_t function, uint64_t pc, bool in_call,
			 struct opd_rule_draft *ret);

/* Whether jumps lead from one address to the other, so that both have the same callers. */
bool opd_flow_leads_to(struct opd_text *text, uint64_t from, uint64_t to);
/* Whether the code runs from one address to the other with no jump. */
bool opd_flow_runs_into(struct opd_text *text, uint64_t from, uint64_t to);
/*
 * How far above the stack pointer a function's prologue leaves the frame pointer. False if it sets
 * none. The body may move the stack pointer again.
 */
bool opd_flow_frame_size(struct opd_text *text, uint64_t function, uint64_t *ret);
/* Whether it stops the program within a few instructions. */
bool opd_flow_traps(struct opd_text *text, uint64_t pc);
/* The return address of the last direct call of `callee` in a range of code; 0 if it has none. */
uint64_t opd_flow_find_call(struct opd_text *text, uint64_t start, uint64_t end, uint64_t callee);

#endif
