/*
 * What probes need to know of a processor beyond what the unwinder does: its registers' names, its
 * calling convention, and where the kernel saves each register. Registers go by DWARF's numbers.
 */
#ifndef PR_ARCH_H
#define PR_ARCH_H

#include "daemon/frames/native/arch.h"
#include "libprobe/find/fetch.h"

struct pr_arch {
	const struct opd_arch *base;
	const uint8_t *arguments; /* the registers of the first integer arguments */
	uint8_t argument_count;
	uint8_t result;
	uint8_t entry_frame_size; /* what a call pushes */
	bool result_address_is_argument; /* a large result's address takes the first of them */
	uint8_t goroutine; /* the register in which Go keeps the running one; 0 if none */
};

/* NULL for code that cannot run on this machine. */
const struct pr_arch *pr_arch_find(uint16_t machine);

/* These add to a program the reading of a register, and are false if it is not a general one. */
bool pr_arch_push_register(const struct pr_arch *arch, unsigned number, struct pr_fetch *fetch);
/* By its name in assembly, without the %. `*ret_size` is the size that the name implies. */
bool pr_arch_push_named(const struct pr_arch *arch, const char *name, struct pr_fetch *fetch,
			uint32_t *ret_size);
/* At a function's entry, the word that holds an integer argument, counted from 0. */
void pr_arch_push_argument(const struct pr_arch *arch, unsigned index, struct pr_fetch *fetch);

/* Where struct pt_regs has the register that perf gives this number. */
int16_t pr_arch_saved_offset(uint64_t perf_number);
/* All general registers, for sample_regs_user. */
uint64_t pr_arch_register_mask(void);

#endif
