/* From a capture of V8 to named frames, each with the native frame that runs it. */
#include "daemon/frames/native/walk.h"
#include "daemon/frames/runtime/v8/v8.h"

/* Of the code and the lines that one VM remembers. */
#define MAX_STATE_SIZE ((size_t)16 << 20)
/* Without the signature that arm64 may put in a return address. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

enum { RECORD_SIZE = 16 };

struct reading {
	struct opd_vm *vm;
	const struct opd_vm_sample *sample;
	struct opd_script_stack *frames;
	struct opd_v8_head head;
	struct op_cursor rest; /* of the capture, after `next` */
	struct opd_v8_frame next; /* its `fp` is 0 at the end */
	uint32_t native;
	uint64_t runtime_addr; /* within the instruction that the frame was at */
	bool has_unnamed;
};

static void advance(struct reading *reading)
{
	const void *bytes = op_cursor_bytes(&reading->rest, sizeof(reading->next));

	reading->next.fp = 0;
	if (bytes)
		memcpy(&reading->next, bytes, sizeof(reading->next));
}

static void add(struct reading *reading, struct opd_function *function, uint32_t line)
{
	reading->has_unnamed |= !function;
	if (!function || !opd_v8_is_builtin(function))
		op_vec_push(reading->frames, { function, line, reading->native });
}

static void add_at_source(struct reading *reading, struct opd_v8_function_key key, uint32_t source)
{
	struct opd_function *function = opd_v8_function(reading->vm, key);

	add(reading, function,
	    function ? opd_v8_line_of_source(function, source) ?: function->first_line : 0);
}

static struct opd_v8_position position_in(const struct reading *reading,
					  const struct opd_v8_code *code)
{
	return opd_v8_position_at(code->positions.items, code->positions.count,
				  (int64_t)(reading->runtime_addr - code->start));
}

static void add_optimized(struct reading *reading, const struct opd_v8_code *code)
{
	struct opd_v8_position position = position_in(reading, code);

	for (unsigned depth = 0; position.inlining; depth++) {
		if (position.inlining > code->inlinings.count || depth == OPD_V8_MAX_INLINE_DEPTH) {
			add(reading, NULL, 0);
			position.source = 0;
			break;
		}

		const struct opd_v8_inlining *inlining =
			&code->inlinings.items[position.inlining - 1];

		add_at_source(reading, inlining->function, position.source);
		position = inlining->call;
	}
	add_at_source(reading, code->function, position.source);
}

static uint32_t interpreted_line(const struct reading *reading, const struct opd_v8_frame *frame,
				 const struct opd_function *function)
{
	const struct opd_v8_layout *layout = reading->vm->layout;
	/* Only a bytecode's own handler, which the frame calls, is sure to have the register. */
	uint32_t offset =
		reading->native <= 1 && frame->live_offset >= layout->bytecode_start - 1U ?
			frame->live_offset :
			frame->saved_offset;

	return offset ? opd_v8_line_of_bytecode(function,
						(int64_t)offset + 1 - layout->bytecode_start) :
			0;
}

static bool is_generated(const struct reading *reading)
{
	const struct opd_space *space = reading->sample->space;
	const struct opd_mapping *mapping =
		space->find(space->context, reading->runtime_addr);

	return mapping && opd_is_anonymous(mapping);
}

static const struct opd_v8_code *code_here(const struct reading *reading)
{
	if (!is_generated(reading))
		return NULL;
	return opd_v8_code_at(reading->vm, reading->runtime_addr);
}

static void add_frame(struct reading *reading, const struct opd_v8_frame *frame,
		      const struct opd_v8_code *code)
{
	if (code && code->kind == OPD_V8_OPTIMIZED && code->function.stamp == frame->stamp) {
		add_optimized(reading, code);
		return;
	}

	struct opd_function *function = opd_v8_function(
		reading->vm, (struct opd_v8_function_key){ frame->shared, frame->stamp });
	uint32_t line = 0;

	if (function && code && code->kind == OPD_V8_BASELINE && code->positions.count)
		line = opd_v8_line_of_bytecode(function,
					       (int64_t)position_in(reading, code).source - 1);
	else if (function && (!code || code->kind == OPD_V8_STUB))
		line = interpreted_line(reading, frame, function);
	/* Its code has gone, and with it the word on what was inlined there. */
	reading->has_unnamed |= code && code->kind == OPD_V8_OPTIMIZED;
	add(reading, function, line);
}

/* The function of an interpreted or baseline frame, if its closure still has that bytecode. */
static bool read_late(const struct reading *reading, uint64_t fp, uint64_t bytecode,
		      struct opd_v8_frame *ret)
{
	const struct opd_vm_sample *sample = reading->sample;
	const struct opd_v8_layout *layout = reading->vm->layout;
	uint64_t closure = 0, offset = 0;

	opd_stack_read(&sample->stack, sample->arch, fp - 16, &closure);
	opd_stack_read(&sample->stack, sample->arch, fp - 40, &offset);

	struct opd_v8_function_key key = opd_v8_key_of(
		reading->vm, opd_v8_field(reading->vm, closure, layout->plan.closure_shared));

	*ret = (struct opd_v8_frame){ fp, 0, 0, key.shared, key.stamp,
				      (uint32_t)offset ? 0 : (uint32_t)(offset >> 32) };
	return bytecode && opd_v8_bytecode_of(reading->vm, key.shared) == bytecode;
}

/*
 * The capture lacks a frame that is being built or taken down. It lacks all of them if C code was
 * using the frame pointer's register for something else.
 */
static void add_uncaptured(struct reading *reading, const struct opd_v8_code *code, uint64_t fp)
{
	const struct opd_vm_sample *sample = reading->sample;
	const struct opd_v8_layout *layout = reading->vm->layout;
	bool was_passed = fp >= reading->head.first_fp && fp <= reading->head.last_fp;
	uint64_t context = 0, bytecode = 0;
	struct opd_v8_frame frame;

	if (code && code->kind == OPD_V8_REGEXP) {
		struct opd_function_info info = { "[V8]", "(regular expression)" };

		op_vec_push(reading->frames,
			    { opd_vm_remember(reading->vm, 0, 0, &info), 0, reading->native });
		return;
	}
	if (code && code->kind == OPD_V8_OPTIMIZED) {
		add_optimized(reading, code);
		return;
	}
	if (!reading->native || was_passed ||
	    !opd_stack_read(&sample->stack, sample->arch, fp - 8, &context) ||
	    !opd_stack_read(&sample->stack, sample->arch, fp - 32, &bytecode) ||
	    !opd_v8_is_object(context) ||
	    opd_v8_type(reading->vm, bytecode) != layout->bytecode_type)
		return;
	if (read_late(reading, fp, bytecode, &frame))
		add_frame(reading, &frame, code);
	else
		add(reading, NULL, 0);
}

static bool has_code_changed(const struct reading *reading)
{
	uint64_t now;

	return opd_vm_read(reading->vm, reading->head.pc, &now, sizeof(now)) &&
	       now != reading->head.instruction;
}

/* A frame belongs to the native one whose caller it returns to. */
static bool is_next_here(const struct reading *reading)
{
	const struct opd_native_frame *caller = &reading->sample->native[reading->native + 1];

	if (caller->sp)
		return reading->next.fp + RECORD_SIZE <= caller->sp;
	return ((reading->next.return_addr - 1) & ADDRESS_MASK) ==
	       (caller->runtime_addr & ADDRESS_MASK);
}

static void read_native_frame(struct reading *reading)
{
	const struct opd_native_frame *native = &reading->sample->native[reading->native];
	/* Code with tables for unwinding is C++, which may save a closure just where a frame would.
	 */
	bool is_v8 = !native->function;
	bool is_captured = false;

	reading->runtime_addr = native->runtime_addr;

	const struct opd_v8_code *code = is_v8 ? code_here(reading) : NULL;

	while (reading->next.fp && is_next_here(reading) && (native[1].sp || !is_captured)) {
		if (is_v8)
			add_frame(reading, &reading->next, code);
		is_captured = true;
		advance(reading);
	}
	if (is_captured || !is_v8 || (!reading->next.fp && reading->sample->capture->is_cut))
		return;
	if (code && !reading->native && has_code_changed(reading))
		add(reading, NULL, 0);
	else
		add_uncaptured(reading, code, native[1].sp - RECORD_SIZE);
}

/* Where the native stack was cut, the frame pointers lead on. */
static void read_rest(struct reading *reading)
{
	for (reading->native = OPD_BEYOND_NATIVE; reading->next.fp; advance(reading)) {
		reading->runtime_addr = reading->next.runtime_addr & ADDRESS_MASK;
		add_frame(reading, &reading->next, code_here(reading));
	}
}

static enum op_counter find_frames(struct opd_vm *vm, const struct opd_vm_sample *sample,
				   struct opd_script_stack *ret)
{
	const struct opd_v8 *v8 = vm->state;
	struct reading reading = {
		vm, sample, ret, .rest = op_cursor_over(sample->capture + 1, sample->capture->size)
	};
	const void *head = op_cursor_bytes(&reading.rest, sizeof(reading.head));
	size_t first = ret->count;

	if (!head)
		return OP_SCRIPT_NO_CAPTURE;
	if (v8->size > MAX_STATE_SIZE)
		opd_v8_forget(vm);
	memcpy(&reading.head, head, sizeof(reading.head));
	advance(&reading);
	for (; reading.native + 1 < sample->native_count; reading.native++)
		read_native_frame(&reading);
	if (sample->native_end != OP_STACK_WHOLE && sample->native_end != OP_STACK_DEPTH)
		read_rest(&reading);
	if (ret->count == first)
		return 0;
	if (sample->capture->is_cut)
		return OP_SCRIPT_DEPTH;
	if (!reading.has_unnamed)
		return OP_SCRIPT_WHOLE;
	return opd_vm_read(vm, reading.head.pc, &(char){ 0 }, 1) ? OP_SCRIPT_CHANGED :
								   OP_SCRIPT_UNREADABLE;
}

const struct opd_language opd_v8 = {
	.name = "V8",
	.library = "libnode",
	.symbol = "v8dbg_SmiTag",
	.advice =
		"those of Node.js 18, 20, 22 and 24 are; start any other with node --perf-basic-prof "
		"--interpreted-frames-native-stack",
	.layout_size = sizeof(struct opd_v8_layout),
	.state_size = sizeof(struct opd_v8),
	.inspect = opd_v8_inspect,
	.detach = opd_v8_forget,
	.frames = find_frames,
};
