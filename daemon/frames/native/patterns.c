#include "daemon/frames/native/patterns.h"

#include <elf.h>

#include "libop/base/cursor.h"

#define HAS(code, at, text) \
	(!memcmp((code)->bytes + OPD_CODE_BEFORE + (at), text, sizeof(text) - 1))

#define X86_ENDBR "\xf3\x0f\x1e\xfa"
#define X86_PUSH_FP "\x55"
#define X86_SET_FP "\x48\x89\xe5"
#define X86_SET_FP_TOO "\x48\x8b\xec"
#define X86_SIGRETURN "\xc7\xc0\x0f\0\0\0\x0f\x05"
#define ARM64_SIGRETURN "\x68\x11\x80\xd2\x01\0\0\xd4"

static uint32_t word_at(const struct opd_code *code, int at)
{
	struct op_cursor cursor = op_cursor_over(code->bytes + OPD_CODE_BEFORE + at, 4);

	return op_cursor_u32(&cursor);
}

static bool x86_sets_fp(const struct opd_code *code, int at)
{
	return HAS(code, at, X86_SET_FP) || HAS(code, at, X86_SET_FP_TOO);
}

/* stp x29, x30, [sp, #-N]! */
static bool arm64_pushes_record(uint32_t word)
{
	return (word & 0xffc07fff) == 0xa9807bfd;
}

bool opd_match_frame_edge(const struct opd_arch *arch, const struct opd_code *code,
			  struct opd_rule_draft *ret)
{
	int32_t pushed = 0;

	if (arch->machine == EM_X86_64) {
		if (HAS(code, -1, X86_PUSH_FP) && x86_sets_fp(code, 0))
			pushed = 8;
		else if (!HAS(code, 0, "\xc3") && !HAS(code, 0, "\xc2") &&
			 !HAS(code, 0, X86_ENDBR X86_PUSH_FP) &&
			 !(HAS(code, 0, X86_PUSH_FP) && x86_sets_fp(code, 1)))
			return false;
	} else if (arch->machine == EM_AARCH64) {
		uint32_t word = word_at(code, 0), before = word_at(code, -4);

		if (word == 0x910003fd && arm64_pushes_record(before)) /* mov x29, sp */
			pushed = 8 * (128 - (int32_t)(before >> 15 & 127));
		else if (word != 0xd65f03c0 && !arm64_pushes_record(word)) /* ret */
			return false;
	} else {
		return false;
	}
	opd_draft_frameless(ret, arch, pushed);
	return true;
}

bool opd_match_stub(const struct opd_arch *arch, const struct opd_code *code,
		    struct opd_rule_draft *ret)
{
	/*
	 * A stub only jumps. Binding it pushes, which takes the few instructions that are refused.
	 */
	bool only_jumps = arch->machine == EM_AARCH64 || HAS(code, 0, "\xff\x25") ||
			  HAS(code, 0, "\xf2\xff\x25") || HAS(code, 0, "\xff\xa3") ||
			  HAS(code, 0, X86_ENDBR) || HAS(code, 0, "\x41\xbb") ||
			  HAS(code, 0, "\x68");

	opd_draft_frameless(ret, arch, 0);
	return only_jumps && !HAS(code, -6, "\xff\x35");
}

/* mov $15, %rax; syscall, or mov x8, #139; svc #0. Only the last eight bytes before are known. */
static bool is_at_sigreturn(const struct opd_arch *arch, const struct opd_code *code, bool in_call)
{
	if (arch->machine == EM_X86_64)
		return HAS(code, 0, "\x48" X86_SIGRETURN) ||
		       (!in_call &&
			(HAS(code, -7, "\x48" X86_SIGRETURN) || HAS(code, -8, X86_SIGRETURN)));
	return arch->machine == EM_AARCH64 &&
	       (HAS(code, 0, ARM64_SIGRETURN) ||
		(!in_call && (HAS(code, -4, ARM64_SIGRETURN) || HAS(code, -8, ARM64_SIGRETURN))));
}

/* The stack pointer is at the kernel's struct rt_sigframe. */
bool opd_match_signal_return(const struct opd_arch *arch, const struct opd_code *code, bool in_call,
			     struct opd_rule_draft *ret)
{
	/* Where uc_mcontext has each register, in words. */
	static const uint8_t x86_64_places[] = { 13, 12, 14, 11, 9, 8, 10, 15, 0,
						 1,  2,	 3,  4,	 5, 6, 7,  16 };
	bool is_x86_64 = arch->machine == EM_X86_64;

	if (!is_at_sigreturn(arch, code, in_call))
		return false;
	opd_draft_init(ret, arch->sp, is_x86_64 ? 40 : 312);
	for (unsigned reg = 0; reg < arch->reg_count; reg++)
		opd_draft_save(ret, reg, 8 * (is_x86_64 ? x86_64_places[reg] : (int32_t)reg));
	ret->rule.is_signal_frame = true;
	return true;
}

/* The length of `call *operand` from its opcode, by its ModRM and SIB bytes. */
static int x86_call_length(uint8_t modrm, uint8_t sib)
{
	static const int displacements[] = { 0, 1, 4, 0 };
	int mode = modrm >> 6, has_sib = mode != 3 && (modrm & 7) == 4;
	bool is_absolute = !mode && ((has_sib ? sib : modrm) & 7) == 5;

	return 2 + has_sib + (is_absolute ? 4 : displacements[mode]);
}

bool opd_follows_indirect_call(const struct opd_arch *arch, const struct opd_code *code)
{
	if (arch->machine == EM_AARCH64)
		return (word_at(code, -4) & 0xfefff000) == 0xd63f0000; /* blr */
	for (int length = 2; length < OPD_CODE_BEFORE; length++) {
		const uint8_t *call = code->bytes + OPD_CODE_BEFORE - length;

		if (call[0] == 0xff && (call[1] & 0x38) == 0x10 &&
		    x86_call_length(call[1], call[2]) == length)
			return true;
	}
	return false;
}

bool opd_follows_call(const struct opd_arch *arch, const struct opd_code *code,
		      int32_t *ret_distance)
{
	uint32_t last = word_at(code, -4);

	*ret_distance = 0;
	if (arch->machine == EM_AARCH64 && last >> 26 == 0x25) /* bl */
		*ret_distance = (int32_t)(last << 6) / 16 - 4;
	else if (arch->machine != EM_AARCH64 && HAS(code, -5, "\xe8"))
		*ret_distance = (int32_t)last;
	else
		return opd_follows_indirect_call(arch, code);
	return true;
}

/* On x86 both end in `hlt`, and so need no pattern. */
bool opd_match_stack_end(const struct opd_arch *arch, const struct opd_code *code)
{
	int at = (word_at(code, 0) & 0xfffff01f) == 0xd503201f ? 4 : 0; /* nop, bti */
	uint32_t first = word_at(code, at), second = word_at(code, at + 4);

	if (arch->machine != EM_AARCH64)
		return false;
	/* musl's clone: mov x8, #93; svc #0. glibc's __startcontext: mov x0, x19; cbnz x0. */
	return (first == 0xd2800ba8 && second == 0xd4000001) ||
	       (first == 0xaa1303e0 && (second & 0xfe00001f) == 0xb4000000 &&
		!opd_follows_call(arch, code, &(int32_t){ 0 }));
}
