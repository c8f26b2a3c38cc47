/*
 * What a function's machine code says. A probe that is not on the first byte of an instruction
 * would corrupt the program, and one on each return instruction is a return probe that changes no
 * return address: exceptions, Go's moving stacks and unwinding all go on working.
 */
#ifndef PR_CODE_H
#define PR_CODE_H

#include "libprobe/find/image.h"

enum pr_exits {
	PR_EXITS_OWN,
	PR_EXITS_SHARED, /* some are those of functions that it jumps to, which others may call */
	PR_EXITS_UNKNOWN, /* it may leave through a pointer or the PLT, or cannot be decoded */
};

/* Appends the addresses of the return instructions that end a call, following tail calls. */
enum pr_exits pr_code_exits(struct pr_image *image, const struct pr_function *function,
			    struct op_u64_vec *ret);
/* False only if the address is known to lie inside an instruction. */
bool pr_code_is_boundary(struct pr_image *image, uint64_t address);
/* Whether the function that holds the address has a jump to it, or to anywhere before it. */
bool pr_code_loops_back(struct pr_image *image, uint64_t address);

#endif
