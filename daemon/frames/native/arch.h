/* What the unwinder knows of each kind of processor. Registers go by their DWARF numbers. */
#ifndef OPD_FRAMES_NATIVE_ARCH_H
#define OPD_FRAMES_NATIVE_ARCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* arm64's VG, the length of SVE's vectors in words, is 46 to DWARF and perf, and last to us. */
enum { OPD_ARM64_VG = 46, OPD_REG_VG = 33, OPD_MAX_REGS = 34 };

/* Sets of registers are words with a bit for each. */
#define OPD_BIT(number) (UINT64_C(1) << (number))

struct opd_arch {
	uint16_t machine;
	uint8_t word_size;
	uint8_t pc, sp, fp;
	uint8_t return_column; /* where a return address is found: `pc`, or a link register */
	uint8_t reg_count;
	const uint8_t *perf_numbers; /* by register: its bit in sample_regs_user */
	uint64_t preserved; /* the registers that a call leaves as they were */
	bool signs_addresses; /* a return address may have a signature in its upper bits */
	/* Whether a frame record says where the caller's stack pointer is: just above it. */
	bool record_ends_frame;
};

extern const struct opd_arch opd_arch_x86_64, opd_arch_i386, opd_arch_arm64;

/* For a kernel's e_machine and a sample's PERF_SAMPLE_REGS_ABI_; NULL if there is none. */
const struct opd_arch *opd_arch_find(uint16_t machine, uint32_t abi);

#endif
