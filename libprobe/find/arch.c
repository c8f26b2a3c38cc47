#include "libprobe/find/arch.h"

#include "daemon/host/host.h"
#include "libop/base/text.h"

static const uint8_t x86_64_arguments[] = { 5, 4, 1, 2, 8, 9 };
static const uint8_t arm64_arguments[] = { 0, 1, 2, 3, 4, 5, 6, 7 };

static const struct pr_arch x86_64 = { &opd_arch_x86_64, x86_64_arguments, 6, 0, 8, true, 14 };
static const struct pr_arch x86_32 = { &opd_arch_i386, NULL, 0, 0, 4, true, 0 };
static const struct pr_arch arm64 = { &opd_arch_arm64, arm64_arguments, 8, 0, 0, false, 28 };

const struct pr_arch *pr_arch_find(uint16_t machine)
{
	if (OPD_NATIVE_MACHINE == EM_X86_64)
		return machine == EM_X86_64 ? &x86_64 : machine == EM_386 ? &x86_32 : NULL;
	return OPD_NATIVE_MACHINE == EM_AARCH64 && machine == EM_AARCH64 ? &arm64 : NULL;
}

bool pr_arch_push_register(const struct pr_arch *arch, unsigned number, struct pr_fetch *fetch)
{
	if (number >= arch->base->reg_count)
		return false;
	pr_fetch_add(fetch, PR_OP_REGISTER, arch->base->perf_numbers[number]);
	return true;
}

static bool push_x86(const char *name, struct pr_fetch *fetch, uint32_t *ret_size)
{
	/* In perf's order, and by size: 8, 4, 2 and 1 bytes, and then the second byte. */
	static const char *const names[][5] = {
		{ "rax", "eax", "ax", "al", "ah" },
		{ "rbx", "ebx", "bx", "bl", "bh" },
		{ "rcx", "ecx", "cx", "cl", "ch" },
		{ "rdx", "edx", "dx", "dl", "dh" },
		{ "rsi", "esi", "si", "sil" },
		{ "rdi", "edi", "di", "dil" },
		{ "rbp", "ebp", "bp", "bpl" },
		{ "rsp", "esp", "sp", "spl" },
		{ "rip", "eip", "ip" },
		[16] = { "r8", "r8d", "r8w", "r8b" },
		{ "r9", "r9d", "r9w", "r9b" },
		{ "r10", "r10d", "r10w", "r10b" },
		{ "r11", "r11d", "r11w", "r11b" },
		{ "r12", "r12d", "r12w", "r12b" },
		{ "r13", "r13d", "r13w", "r13b" },
		{ "r14", "r14d", "r14w", "r14b" },
		{ "r15", "r15d", "r15w", "r15b" },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(names); i++)
		for (unsigned form = 0; form < 5 && names[i][form]; form++) {
			if (strcasecmp(name, names[i][form]) != 0)
				continue;
			pr_fetch_add(fetch, PR_OP_REGISTER, i);
			if (form == 4)
				pr_fetch_apply(fetch, PR_OP_SHIFT_RIGHT, 8);
			*ret_size = form == 4 ? 1 : 8U >> form;
			return true;
		}
	return false;
}

bool pr_arch_push_named(const struct pr_arch *arch, const char *name, struct pr_fetch *fetch,
			uint32_t *ret_size)
{
	uint64_t number;

	if (arch != &arm64)
		return push_x86(name, fetch, ret_size);
	*ret_size = *name == 'w' ? 4 : 8;
	if (!strcmp(name, "sp") || !strcmp(name, "pc"))
		return pr_arch_push_register(arch, *name == 's' ? arch->base->sp : arch->base->pc,
					     fetch);
	if (*name != 'x' && *name != 'w')
		return false;
	if (!strcmp(name + 1, "zr")) {
		pr_fetch_add(fetch, PR_OP_CONSTANT, 0);
		return true;
	}
	return op_parse_u64(name + 1, &number) && number < arch->base->sp &&
	       pr_arch_push_register(arch, (unsigned)number, fetch);
}

void pr_arch_push_argument(const struct pr_arch *arch, unsigned index, struct pr_fetch *fetch)
{
	uint64_t word_size = arch->base->word_size;

	if (index < arch->argument_count) {
		pr_arch_push_register(arch, arch->arguments[index], fetch);
		return;
	}
	pr_arch_push_register(arch, arch->base->sp, fetch);
	pr_fetch_apply(fetch, PR_OP_ADD,
		       arch->entry_frame_size + word_size * (index - arch->argument_count));
	pr_fetch_add(fetch, PR_OP_LOAD, word_size);
}

int16_t pr_arch_saved_offset(uint64_t perf_number)
{
	static const uint8_t x86_words[24] = {
		10, 5, 11, 12, 13, 14, 4, 19, 16, [16] = 9, 8, 7, 6, 3, 2, 1, 0
	};

	return (int16_t)(8 * (OPD_NATIVE_MACHINE == EM_X86_64 ? x86_words[perf_number % 24] :
								perf_number));
}

uint64_t pr_arch_register_mask(void)
{
	return OPD_NATIVE_MACHINE == EM_X86_64 ? 0xff01ff : (UINT64_C(1) << 33) - 1;
}
