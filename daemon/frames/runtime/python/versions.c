/*
 * What a build of CPython looks like. From 3.13 its file says so itself, in the _Py_DebugOffsets
 * with which _PyRuntime begins. Earlier versions' offsets never change within a minor version, and
 * are the same on x86-64 and arm64.
 */
#include "daemon/frames/runtime/python/python.h"
#include "libop/base/sort.h"
#include "libop/elf/frames.h"

#define COOKIE "xdebugpy"

enum { FIRST_MINOR = 8, FIRST_SELF_DESCRIBED = 13, LAST_MINOR = 15 };
enum { DEBUG_OFFSETS_WORDS = 96, MAX_EVALUATOR_SIZE = 1 << 20, LEAST_COLD_JUMPS = 16 };

#define OBJECTS(ascii, wide)                                                              \
	.thread_next = 8, .string_length = 16, .string_state = 32, .ascii_data = (ascii), \
	.wide_data = (wide), .kind_shift = 2, .bytes_size = 16, .bytes_data = 32
#define HEAP_FRAMES                                                                               \
	.interpreters_vaddr = 32, .interpreter_threads = 8, .thread_id = 176, .thread_frame = 24, \
	.frame_code = 32, .frame_previous = 24, .code_first_line = 40, .code_name = 112,          \
	.code_file = 104, .code_lines = 120, OBJECTS(48, 72)

static const struct opd_python_layout fixed[] = {
	{ .minor = 8, HEAP_FRAMES, .frame_instruction = 104 },
	{ .minor = 9, HEAP_FRAMES, .frame_instruction = 104 },
	{ .minor = 10,
	  HEAP_FRAMES,
	  .frame_instruction = 96,
	  .thread_cframe = 48,
	  .cframe_previous = 8 },
	{ .minor = 11,
	  .interpreters_vaddr = 40,
	  .interpreter_threads = 16,
	  .thread_id = 152,
	  .thread_cframe = 56,
	  .cframe_frame = 8,
	  .cframe_previous = 16,
	  .frame_code = 32,
	  .frame_previous = 48,
	  .frame_instruction = 56,
	  .frame_entry = 68,
	  .code_first_line = 72,
	  .code_name = 128,
	  .code_file = 112,
	  .code_lines = 136,
	  .code_bytecode = 184,
	  OBJECTS(48, 72) },
	{ .minor = 12,
	  .interpreters_vaddr = 40,
	  .interpreter_threads = 72,
	  .thread_id = 136,
	  .thread_cframe = 56,
	  .frame_previous = 8,
	  .frame_instruction = 56,
	  .frame_entry = 70,
	  .code_first_line = 68,
	  .code_name = 128,
	  .code_file = 112,
	  .code_lines = 136,
	  .code_bytecode = 192,
	  OBJECTS(40, 56) },
};

/* Where in _Py_DebugOffsets each part begins, in words. A part's first word is its size. */
struct parts {
	uint8_t thread, thread_id, frame, frame_owner, code, bytes, string;
};

static const struct parts described[] = {
	{ 19, 24, 28, 33, 34, 64, 67 }, /* 3.13 */
	{ 22, 27, 31, 36, 39, 74, 77 }, /* 3.14 */
	{ 22, 30, 39, 44, 47, 86, 89 }, /* 3.15 */
};

static uint8_t end_of(const uint8_t *offsets, size_t count)
{
	uint8_t last = 0;

	for (size_t i = 0; i < count; i++)
		last = OP_MAX(last, offsets[i]);
	return (uint8_t)((last | 7) + 1);
}

static void finish(struct opd_python_layout *layout, uint64_t runtime_vaddr)
{
	const uint8_t frame[] = { layout->frame_code, layout->frame_previous, layout->frame_copy,
				  layout->frame_instruction, layout->frame_entry };
	const uint8_t code[] = { layout->code_first_line, layout->code_name, layout->code_file,
				 layout->code_lines, layout->code_copies };

	layout->interpreters_vaddr += runtime_vaddr;
	layout->frame_size = end_of(frame, OP_ARRAY_SIZE(frame));
	layout->code_size = end_of(code, OP_ARRAY_SIZE(code));
}

bool opd_python_fixed_layout(unsigned minor, uint64_t runtime_vaddr, struct opd_python_layout *ret)
{
	if (minor - FIRST_MINOR >= OP_ARRAY_SIZE(fixed))
		return false;
	*ret = fixed[minor - FIRST_MINOR];
	finish(ret, runtime_vaddr);
	return true;
}

struct description {
	uint64_t words[DEBUG_OFFSETS_WORDS];
	bool is_odd; /* an offset is beyond what a layout holds */
};

static uint32_t large(struct description *description, unsigned index, uint32_t limit)
{
	description->is_odd |= description->words[index] >= limit;
	return (uint32_t)description->words[index];
}

static uint8_t small(struct description *description, unsigned index)
{
	return (uint8_t)large(description, index, 240);
}

static bool read_layout(struct opd_exports *file, unsigned minor, uint64_t runtime_vaddr,
			struct opd_python_layout *ret)
{
	const struct parts *at = &described[minor - FIRST_SELF_DESCRIBED];
	struct description it = { 0 };

	if (!opd_exports_read(file, runtime_vaddr, it.words, sizeof(it.words)) ||
	    memcmp(it.words, COOKIE, strlen(COOKIE)) != 0)
		return false;

	bool has_copies = it.words[2] && minor >= 14; /* it is free-threaded */

	*ret = (struct opd_python_layout){
		.minor = (uint8_t)minor,
		.interpreters_vaddr = it.words[5],
		.interpreter_next = large(&it, 8, UINT32_MAX),
		.interpreter_threads = large(&it, 9, UINT32_MAX),
		.thread_next = (uint16_t)large(&it, at->thread + 2U, UINT16_MAX),
		.thread_frame = (uint16_t)large(&it, at->thread + 4U, UINT16_MAX),
		.thread_id = (uint16_t)large(&it, at->thread_id, UINT16_MAX),
		.frame_previous = small(&it, at->frame + 1U),
		.frame_code = small(&it, at->frame + 2U),
		.frame_instruction = small(&it, at->frame + 3U),
		.frame_entry = small(&it, at->frame_owner),
		.frame_copy = has_copies ? small(&it, at->frame_owner + 2U) : 0,
		.code_file = small(&it, at->code + 1U),
		.code_name = small(&it, at->code + 3U),
		.code_lines = small(&it, at->code + 4U),
		.code_first_line = small(&it, at->code + 5U),
		.code_bytecode = (uint16_t)large(&it, at->code + 9U, UINT16_MAX),
		.code_copies = has_copies ? small(&it, at->code + 10U) : 0,
		.bytes_size = small(&it, at->bytes + 1U),
		.bytes_data = small(&it, at->bytes + 2U),
		.string_state = small(&it, at->string + 1U),
		.string_length = small(&it, at->string + 2U),
		.ascii_data = small(&it, at->string + 3U),
		.wide_data = (uint8_t)(small(&it, at->string + 3U) + 16),
		.kind_shift = has_copies ? 8 : 2,
	};
	finish(ret, runtime_vaddr);
	/* A preview may have its fields in another order, which these two would show. */
	return !it.is_odd && ret->string_state == ret->string_length + 16 &&
	       ret->code_lines == ret->code_name + 8;
}

/* Py_Version came with 3.11. Each earlier version is known by a function that it brought. */
static unsigned find_minor(struct opd_exports *file)
{
	static const char *const novelties[] = { "Py_InitializeFromConfig", "PyFrame_GetBack",
						 "Py_NewRef" };
	uint64_t version_vaddr = opd_exports_find(file, "Py_Version").elf_vaddr;
	uint32_t version;
	unsigned minor = 0;

	if (version_vaddr)
		return opd_exports_read(file, version_vaddr, &version, sizeof(version)) &&
				       version >> 24 == 3 ?
			       version >> 16 & 255 :
			       0;
	for (unsigned i = 0; i < OP_ARRAY_SIZE(novelties); i++)
		if (opd_exports_find(file, novelties[i]).elf_vaddr)
			minor = FIRST_MINOR + i;
	return minor;
}

static bool take_if_holding(void *context, const struct op_elf_frame *frame)
{
	struct opd_python_range *range = context;

	if (range->elf_vaddr - frame->start >= frame->size)
		return true;
	*range = (struct opd_python_range){ frame->start, frame->size };
	return false;
}

/*
 * The cold part has no exported name, but nearly every conditional jump that leaves the hot part
 * goes there. Bytes that only look like one are few, so the median of the targets lies in it.
 */
static void find_cold_part(struct opd_exports *file, struct opd_python_evaluator *evaluator)
{
	const struct opd_python_range hot = evaluator->hot;
	OP_AUTO_FREE struct op_u64_vec targets = { 0 };
	OP_AUTO_BUF code = { 0 };

	if (file->elf.machine != EM_X86_64 || !hot.size || hot.size > MAX_EVALUATOR_SIZE ||
	    !opd_exports_read(file, hot.elf_vaddr, op_buf_extend(&code, hot.size), hot.size))
		return;
	for (size_t end = 6; end <= code.count; end++) {
		int32_t distance;

		if (code.items[end - 6] != 0x0f || code.items[end - 5] >> 4 != 8)
			continue;
		memcpy(&distance, code.items + end - 4, sizeof(distance));
		if (end + (uint64_t)distance >= hot.size)
			op_vec_push(&targets, hot.elf_vaddr + end + (uint64_t)distance);
	}
	if (targets.count < LEAST_COLD_JUMPS)
		return;
	op_vec_sort(&targets, op_compare_u64);
	evaluator->cold.elf_vaddr = targets.items[targets.count / 2];
	op_elf_scan_frames(&file->elf, take_if_holding, &evaluator->cold);
}

bool opd_python_inspect(struct opd_exports *file, struct opd_vm_build *build)
{
	struct opd_python_layout *layout = (void *)build->plan.layout;
	struct opd_python_evaluator *evaluator = build->layout;
	uint64_t runtime_vaddr = opd_exports_find(file, "_PyRuntime").elf_vaddr;
	struct opd_export hot = opd_exports_find(file, "_PyEval_EvalFrameDefault");
	unsigned minor = find_minor(file);

	if (minor)
		snprintf(build->version, sizeof(build->version), "3.%u", minor);
	/* Py_TRACE_REFS puts two more pointers at the head of every object, until 3.13. */
	if (!runtime_vaddr || minor > LAST_MINOR ||
	    (minor < FIRST_SELF_DESCRIBED &&
	     opd_exports_find(file, "_Py_ForgetReference").elf_vaddr))
		return false;
	if (minor < FIRST_SELF_DESCRIBED ? !opd_python_fixed_layout(minor, runtime_vaddr, layout) :
					   !read_layout(file, minor, runtime_vaddr, layout))
		return false;
	evaluator->hot = (struct opd_python_range){ hot.elf_vaddr, hot.size };
	find_cold_part(file, evaluator);
	build->plan.program = OPD_CAPTURE_PYTHON;
	return true;
}
