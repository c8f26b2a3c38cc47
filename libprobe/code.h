/*
 * What a function's machine code says. A probe that is not on the first byte of an instruction
 * would corrupt the program, and one on each return instruction is a return probe that changes no
 * return address: exceptions, Go's moving stacks and unwinding all go on working.
 */
#ifndef PR_CODE_H
#define PR_CODE_H

#include "libprobe/image.h"

/*
 * Appends the addresses of the function's return instructions. False if it may leave in another
 * way, by a tail call for one, or cannot be decoded.
 */
bool pr_code_exits(struct pr_image *image, const struct pr_function *function,
		   struct op_u64_vec *ret);
/* False only if the address is known to lie inside an instruction. */
bool pr_code_is_boundary(struct pr_image *image, uint64_t address);
/* Whether the function that holds the address has a jump to it, or to anywhere before it. */
bool pr_code_loops_back(struct pr_image *image, uint64_t address);

#endif
