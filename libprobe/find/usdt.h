/* The probes that sys/sdt.h leaves as notes in a file, and their arguments. */
#ifndef PR_USDT_H
#define PR_USDT_H

#include "libprobe/find/image.h"

struct pr_usdt {
	const char *provider, *name;
	const char *arguments; /* assembly operands, such as "-4@%edi 8@16(%rsp)" */
	uint64_t address;
	uint64_t semaphore; /* its address, or 0 */
};

struct pr_usdt_vec OP_VEC_BODY(struct pr_usdt);

/* Appends the image's probes, whose strings live as long as it does. */
void pr_usdt_list(struct pr_image *image, struct pr_usdt_vec *ret);

/* Appends the operands, one for each argument. */
void pr_usdt_split(const char *arguments, struct op_string_vec *ret);
/* Fails with ENODATA, and the reason alone. */
OP_MUST_CHECK struct op_error *pr_usdt_compile(struct pr_image *image, uint64_t address,
					       const char *operand, struct pr_fetch *ret);

#endif
