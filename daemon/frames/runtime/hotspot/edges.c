/*
 * How much of a compiled frame is on the stack. In a method's body it is all there. In a prologue
 * or an epilogue the instructions tell, since HotSpot makes only a few kinds (build_frame,
 * verified_entry and remove_frame in its macro assemblers).
 */
#include "daemon/frames/native/patterns.h"
#include "daemon/frames/runtime/hotspot/jvm.h"

enum { MAX_PROLOGUE_SIZE = 256, MAX_EPILOGUE_SIZE = 32, RECORD_SIZE = 16 };

/* The instructions before an address, which is at `bytes[count]`. */
struct code {
	uint8_t bytes[MAX_PROLOGUE_SIZE];
	size_t count;
};

bool opd_jvm_may_follow_call(const struct opd_jvm *jvm, const struct opd_arch *arch, uint64_t pc)
{
	struct opd_code code = { 0 };

	return jvm->is_gone ||
	       !opd_vm_read(jvm->vm, pc - OPD_CODE_BEFORE, code.bytes, OPD_CODE_BEFORE) ||
	       opd_follows_call(arch, &code, &(int32_t){ 0 });
}

static bool has(const struct code *code, size_t at, const char *bytes)
{
	size_t size = strlen(bytes);

	return at <= code->count && size <= code->count - at &&
	       !memcmp(code->bytes + at, bytes, size);
}

static uint32_t number_at(const struct code *code, size_t at, size_t size)
{
	struct op_cursor cursor = op_cursor_over(code->bytes, code->count);

	op_cursor_seek(&cursor, at);
	return (uint32_t)op_cursor_uint(&cursor, size);
}

/* Whether `add` or `sub`, as `operation` says, changes rsp by `amount` and ends at `end`. */
static bool x86_moves_sp(const struct code *code, size_t end, uint8_t operation, uint32_t amount)
{
	return (has(code, end - 4, "\x48\x83") && number_at(code, end - 2, 1) == operation &&
		number_at(code, end - 1, 1) == amount) ||
	       (has(code, end - 7, "\x48\x81") && number_at(code, end - 5, 1) == operation &&
		number_at(code, end - 4, 4) == amount);
}

/* Either `push rbp; [mov rbp, rsp;] sub rsp`, or `sub rsp; mov [rsp + ...], rbp`. */
static struct opd_jvm_extent x86_prologue(const struct code *code, uint32_t frame_size)
{
	size_t pc = code->count;

	for (size_t end = pc; end; end--) {
		if (x86_moves_sp(code, end, 0xec, frame_size - RECORD_SIZE))
			return (struct opd_jvm_extent){ frame_size, true, true };
		if (x86_moves_sp(code, end, 0xec, frame_size - 8))
			return (struct opd_jvm_extent){ frame_size, end < pc, true };
	}
	if (has(code, pc - 1, "\x55") || has(code, pc - 4, "\x55\x48\x8b\xec"))
		return (struct opd_jvm_extent){ RECORD_SIZE, true, true };
	return (struct opd_jvm_extent){ 8, false, true };
}

/* The length of an instruction of the safepoint poll that comes just before a return, or 0. */
static size_t x86_poll_length(const struct code *code, size_t at)
{
	static const struct {
		const char *bytes;
		size_t length;
	} known[] = {
		{ "\x49\x3b\x67", 4 }, { "\x49\x3b\xa7", 7 }, /* cmp rsp, [r15 + ...] */
		{ "\x0f\x87", 6 }, /* ja */
		{ "\x4d\x8b\x57", 4 }, { "\x4d\x8b\x97", 7 }, /* mov r10, [r15 + ...] */
		{ "\x41\x85\x02", 3 }, /* test [r10], eax */
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(known); i++)
		if (has(code, at, known[i].bytes))
			return known[i].length;
	return 0;
}

/* `add rsp; pop rbp`, the poll, and `ret`. */
static struct opd_jvm_extent x86_epilogue(const struct code *code, uint32_t frame_size)
{
	size_t pc = code->count;

	if (x86_moves_sp(code, pc, 0xc4, frame_size - RECORD_SIZE))
		return (struct opd_jvm_extent){ RECORD_SIZE, true, true };
	for (size_t pop = 0; pop < pc; pop++) {
		size_t at = pop + 1, length;

		if (code->bytes[pop] != 0x5d ||
		    !x86_moves_sp(code, pop, 0xc4, frame_size - RECORD_SIZE))
			continue;
		while (at < pc && (length = x86_poll_length(code, at)))
			at += length;
		if (at == pc)
			return (struct opd_jvm_extent){ 8, false, true };
	}
	return (struct opd_jvm_extent){ frame_size, true, true };
}

/* The amount of `add sp, sp, #n` or `sub sp, sp, #n`, as `opcode` says; or 0. */
static uint32_t arm64_sp_change(uint32_t word, uint32_t opcode)
{
	if ((word & 0xff8003ff) != (opcode | 0x3ff))
		return 0;
	return (word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
}

/* Either `sub sp; stp x29, x30`, or `stp x29, x30, [sp, #-16]!; [mov x29, sp;] sub sp`. */
static struct opd_jvm_extent arm64_prologue(const struct code *code, uint32_t frame_size)
{
	struct opd_jvm_extent extent = { 0 };

	for (size_t at = 0; at < code->count; at += 4) {
		uint32_t word = number_at(code, at, 4);

		extent.size += arm64_sp_change(word, 0xd1000000);
		if (word == 0xa9bf7bfd)
			extent = (struct opd_jvm_extent){ RECORD_SIZE, true, true };
		else if ((word & 0xffc07fff) == 0xa9007bfd || /* stp x29, x30, [sp, #n] */
			 (word & 0xffe0ffff) == 0xcb2063ff) /* sub sp, sp, xN */
			extent = (struct opd_jvm_extent){ frame_size, true, true };
	}
	return extent;
}

/* Either `ldp x29, x30; add sp`, or `add sp; ldp x29, x30, [sp], #16`; then the poll, and `ret`. */
static struct opd_jvm_extent arm64_epilogue(const struct code *code, uint32_t frame_size)
{
	for (size_t end = code->count; end >= 4; end -= 4) {
		uint32_t word = number_at(code, end - 4, 4);
		uint32_t added = arm64_sp_change(word, 0x91000000);

		/* A branch or a return that is always taken: other code begins after it. */
		if ((word & 0x7c000000) == 0x14000000 || (word & 0xfe000000) == 0xd6000000)
			break;
		if (word == 0xa8c17bfd || added == frame_size)
			return (struct opd_jvm_extent){ 0 };
		if (end == code->count && ((added && added == frame_size - RECORD_SIZE) ||
					   (word & 0xffe0ffff) == 0x8b2063ff)) /* add sp, sp, xN */
			return (struct opd_jvm_extent){ RECORD_SIZE, true, true };
	}
	return (struct opd_jvm_extent){ frame_size, true, true };
}

struct opd_jvm_extent opd_jvm_extent_at(const struct opd_jvm *jvm, const struct opd_arch *arch,
					const struct opd_jvm_blob *blob, uint64_t pc)
{
	uint64_t code_offset = pc - blob->code_start;
	bool is_prologue = code_offset < blob->prologue_size;
	struct code code;

	code.count =
		(size_t)OP_MIN(code_offset, is_prologue ? MAX_PROLOGUE_SIZE : MAX_EPILOGUE_SIZE);
	if (jvm->is_gone || !opd_vm_read(jvm->vm, pc - code.count, code.bytes, code.count))
		code.count = 0;
	if (arch->machine == EM_AARCH64)
		return is_prologue ? arm64_prologue(&code, blob->frame_size) :
				     arm64_epilogue(&code, blob->frame_size);
	return is_prologue ? x86_prologue(&code, blob->frame_size) :
			     x86_epilogue(&code, blob->frame_size);
}
