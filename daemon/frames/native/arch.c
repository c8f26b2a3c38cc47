#include "daemon/frames/native/arch.h"

#include <elf.h>

#include "daemon/frames/native/regs.h"
#include "daemon/host/host.h"

/* ax dx cx bx si di bp sp r8-r15 ip */
static const uint8_t x86_64_numbers[] = {
	0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8
};
/* ax cx dx bx sp bp si di ip */
static const uint8_t i386_numbers[] = { 0, 2, 3, 1, 7, 6, 4, 5, 8 };
/* x0-x30 sp pc */
static const uint8_t arm64_numbers[] = { 0,  1,	 2,  3,	 4,  5,	 6,  7,	 8,  9,	 10,
					 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 };

const struct opd_arch opd_arch_x86_64 = {
	.machine = EM_X86_64,
	.word_size = 8,
	.pc = 16,
	.sp = 7,
	.fp = 6,
	.return_column = 16,
	.reg_count = sizeof(x86_64_numbers),
	.perf_numbers = x86_64_numbers,
	.preserved =
		OPD_BIT(3) | OPD_BIT(6) | OPD_BIT(12) | OPD_BIT(13) | OPD_BIT(14) | OPD_BIT(15),
	.record_ends_frame = true,
};

const struct opd_arch opd_arch_i386 = {
	.machine = EM_386,
	.word_size = 4,
	.pc = 8,
	.sp = 4,
	.fp = 5,
	.return_column = 8,
	.reg_count = sizeof(i386_numbers),
	.perf_numbers = i386_numbers,
	.preserved = OPD_BIT(3) | OPD_BIT(5) | OPD_BIT(6) | OPD_BIT(7),
	.record_ends_frame = true,
};

const struct opd_arch opd_arch_arm64 = {
	.machine = EM_AARCH64,
	.word_size = 8,
	.pc = 32,
	.sp = 31,
	.fp = 29,
	.return_column = 30,
	.reg_count = sizeof(arm64_numbers),
	.perf_numbers = arm64_numbers,
	.preserved = OPD_BIT(30) - OPD_BIT(19), /* x19 to x29 */
	.signs_addresses = true,
};

const struct opd_arch *opd_arch_find(uint16_t machine, uint32_t abi)
{
	if (abi == PERF_SAMPLE_REGS_ABI_32)
		return machine == EM_X86_64 || machine == EM_386 ? &opd_arch_i386 : NULL;
	if (abi != PERF_SAMPLE_REGS_ABI_64)
		return NULL;
	if (machine == EM_X86_64)
		return &opd_arch_x86_64;
	return machine == EM_AARCH64 ? &opd_arch_arm64 : NULL;
}

uint64_t opd_unwind_regs_mask(void)
{
	const struct opd_arch *arch =
		opd_arch_find(OPD_NATIVE_MACHINE, sizeof(void *) == 8 ? PERF_SAMPLE_REGS_ABI_64 :
									PERF_SAMPLE_REGS_ABI_32);
	uint64_t mask = 0;

	for (size_t i = 0; arch && i < arch->reg_count; i++)
		mask |= OPD_BIT(arch->perf_numbers[i]);
	return mask;
}

uint64_t opd_unwind_extended_regs_mask(void)
{
	return OPD_NATIVE_MACHINE == EM_AARCH64 ? OPD_BIT(OPD_ARM64_VG) : 0;
}
