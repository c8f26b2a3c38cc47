/*
 * What a function's machine code says. A probe that is not on the first byte of an instruction
 * would corrupt the program, and one on each return instruction is a return probe that changes no
 * return address: exceptions, Go's moving stacks and unwinding all go on working.
 */
#ifndef PR_CODE_H
#define PR_CODE_H

#include "libprobe/find/image.h"

/* What an instruction means to a call of one function. libprobe/calls.h says how they are used. */
enum pr_call_role {
	PR_CALL_BEGINS = 1 << 0, /* the function's entry */
	PR_CALL_JUMPS = 1 << 1, /* a jump to that, or to the entry of a function that is followed */
	PR_CALL_ARRIVES = 1 << 2, /* such another entry */
	/* A jump that cannot be followed, as through a pointer or the PLT. */
	PR_CALL_LEAVES = 1 << 3,
	PR_CALL_STAYS = 1 << 4, /* what follows either kind of jump, if that is conditional */
	PR_CALL_ENDS = 1 << 5, /* a return instruction */
	PR_CALL_IS_SHARED = 1 << 6, /* with that: it is another function's, which others may call */
	PR_CALL_LANDS = 1 << 7, /* the instruction in a caller to which the call returns */
	PR_CALL_READS_CALLER = 1 << 8, /* the return address is to be read here */
	/* With ARRIVES, JUMPS or STAYS: it serves to count calls, as libprobe/turns.h says. */
	PR_CALL_LOOPS = 1 << 9,
};

struct pr_waypoint {
	uint64_t address;
	uint32_t roles;
};

/* The ways that a call can take, from the function's entry and through its tail calls. */
struct pr_course {
	OP_TABLE(struct pr_waypoint) points; /* the entry is the first */
	uint32_t roles; /* of all together */
	bool has_tail_call; /* one that is followed */
};

void pr_course_deinit(struct pr_course *course);
/* Fills a zeroed `ret`. False if some of the code cannot be decoded. */
bool pr_code_course(struct pr_image *image, const struct pr_function *function,
		    struct pr_course *ret);

/*
 * The jumps by which a function goes back to its entry, and what follows the conditional ones.
 * Fills a zeroed `ret`, with the entry first, or leaves it empty if there is no such loop.
 */
void pr_code_entry_loop(struct pr_image *image, uint64_t entry, struct pr_course *ret);
/*
 * Whether an inlined copy begins with a loop that has no instruction from outside the copy. That
 * may be its own, or a caller's such as `while (!try_lock(lock));`. The code is the same for both.
 */
bool pr_code_copy_loops(struct pr_image *image, uint64_t entry, Dwarf_Die *copy);

/*
 * Appends the named functions that the code from an entry calls or jumps to, as far as its first
 * branch. `copy` is the DIE of an inlined copy, or NULL.
 */
void pr_code_first_callees(struct pr_image *image, uint64_t entry, Dwarf_Die *copy,
			   struct pr_function_refs *ret);

/* False only if the address is known to lie inside an instruction. */
bool pr_code_is_boundary(struct pr_image *image, uint64_t address);
/* True only if it is known to begin one. */
bool pr_code_begins_instruction(struct pr_image *image, uint64_t address);
/* Whether the function that holds the address has a jump to it, or to anywhere before it. */
bool pr_code_loops_back(struct pr_image *image, uint64_t address);

#endif
