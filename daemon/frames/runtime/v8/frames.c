/* From a capture of V8 to named frames, each with the native frame that runs it. */
#include "daemon/frames/native/walk.h"
#include "daemon/frames/runtime/v8/v8.h"

/* Of the code and the lines that one VM remembers. */
#define MAX_STATE_SIZE ((size_t)16 << 20)
/* Without the signature that arm64 may put in a return address. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

enum { RECORD_SIZE = 16, MAX_PROLOGUE_SIZE = 32, MAX_BYTECODE_SIZE = 1 << 20 };

struct reading {
	struct opd_vm *vm;
	const struct opd_vm_sample *sample;
	struct opd_script_stack *frames;
	size_t first; /* of its own among those */
	struct opd_v8_head head;
	struct op_cursor rest; /* of the capture, after `next` */
	struct opd_v8_frame next; /* its `fp` is 0 at the end */
	uint32_t native;
	uint64_t runtime_addr; /* within the instruction that the frame was at */
	bool has_unnamed, lacks_inlined;
	bool may_have_missed; /* a frame that only the process's memory could have told of */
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

static void add_at_source(struct reading *reading, const struct opd_v8_code *code,
			  struct opd_v8_function_key key, uint32_t source)
{
	struct opd_function *function = opd_v8_function(reading->vm, key);
	uint32_t line = function ? opd_v8_line_of_source(function, source) : 0;

	reading->lacks_inlined |= source == OPD_V8_MAYBE_INLINED;
	add(reading, function, function && !line && !code->is_maglev ? function->first_line : line);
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

	if (!code->positions.count) {
		reading->lacks_inlined |= code->inlinings.count > 0;
		add(reading, opd_v8_function(reading->vm, code->function), 0);
		return;
	}
	for (unsigned depth = 0; position.inlining; depth++) {
		if (position.inlining > code->inlinings.count || depth == OPD_V8_MAX_INLINE_DEPTH) {
			add(reading, NULL, 0);
			position.source = 0;
			break;
		}

		const struct opd_v8_inlining *inlining =
			&code->inlinings.items[position.inlining - 1];

		add_at_source(reading, code, inlining->function, position.source);
		position = inlining->call;
	}
	add_at_source(reading, code, code->function, position.source);
}

static bool is_generated(const struct reading *reading)
{
	const struct opd_space *space = reading->sample->space;
	const struct opd_mapping *mapping = space->find(space->context, reading->runtime_addr);

	return mapping && opd_is_anonymous(mapping);
}

static const struct opd_v8_code *code_here(const struct reading *reading)
{
	if (!is_generated(reading))
		return NULL;
	return opd_v8_code_at(reading->vm, reading->runtime_addr);
}

static void add_own(struct reading *reading, struct opd_function *function)
{
	op_vec_push(reading->frames, { function, 0, reading->native });
}

/* Of the frame at `fp`, as it was at the sample; 0 if that was not copied. */
#define SLOT(reading, fp, name)                                             \
	stack_word(reading, (fp)-offsetof(struct opd_v8_slots, caller_fp) + \
				    offsetof(struct opd_v8_slots, name))

static uint64_t stack_word(const struct reading *reading, uint64_t stack_addr)
{
	uint64_t word;

	return opd_stack_read(&reading->sample->stack, reading->sample->arch, stack_addr, &word) ?
		       word :
		       0;
}

/* The interpreter calls a handler for each bytecode, and both give way to the function. */
static void add_interpreted(struct reading *reading, const struct opd_v8_frame *frame,
			    struct opd_function *function)
{
	const struct opd_v8_layout *layout = reading->vm->layout;
	uint32_t first = layout->bytecode_start - 1U;
	bool is_in_handler = reading->native == 1 && frame->live_offset &&
			     reading->frames->count == reading->first &&
			     !reading->sample->native[0].function;
	uint32_t offset = is_in_handler && frame->live_offset - first < MAX_BYTECODE_SIZE ?
				  frame->live_offset :
				  frame->saved_offset;

	add(reading, function, opd_v8_line_of_bytecode(function, (int64_t)offset - first));
	if (is_in_handler && reading->frames->count > reading->first) {
		reading->frames->items[reading->first].native = 0;
		add_own(reading, opd_vm_dispatch(reading->vm));
	}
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

	if (!function || opd_v8_is_builtin(function)) {
		add(reading, function, 0);
	} else if (code && code->kind == OPD_V8_BASELINE) {
		bool has_line = code->positions.count &&
				code->bytecode == SLOT(reading, frame->fp, bytecode);
		int64_t offset = (int64_t)position_in(reading, code).source - 1;

		add(reading, function, has_line ? opd_v8_line_of_bytecode(function, offset) : 0);
	} else if (frame->saved_offset &&
		   (code ? code->kind == OPD_V8_STUB : !is_generated(reading))) {
		add_interpreted(reading, frame, function);
	} else {
		/* If its code has gone, so has the word on what was inlined there. */
		reading->has_unnamed |= code ? code->kind == OPD_V8_OPTIMIZED :
					       !frame->saved_offset && is_generated(reading);
		add(reading, function, 0);
	}
}

/*
 * The capture has no frames if C code was using the frame pointer's register for something else.
 * The closure is then read late, and believed only if it has the frame's code or bytecode.
 */
static void add_late(struct reading *reading, const struct opd_v8_code *code, uint64_t fp)
{
	struct opd_vm *vm = reading->vm;
	const struct opd_v8_layout *layout = vm->layout;
	uint64_t bytecode = SLOT(reading, fp, bytecode),
		 offset = SLOT(reading, fp, bytecode_offset);
	bool is_optimized = code && code->kind == OPD_V8_OPTIMIZED;

	if (!is_optimized && !opd_v8_is_object(SLOT(reading, fp, context)))
		return;
	if (!is_optimized && opd_v8_type(vm, bytecode) != layout->plan.bytecode_type) {
		bool may_be_frame = opd_v8_is_object(SLOT(reading, fp, closure));

		reading->may_have_missed |= may_be_frame;
		/* A heap goes before its process does: a worker's when that ends, and all at exit.
		 */
		if (may_be_frame && opd_v8_is_object(bytecode) && !(uint32_t)offset &&
		    opd_v8_type(vm, SLOT(reading, fp, closure)) == UINT16_MAX)
			add(reading, NULL, 0);
		return;
	}

	struct opd_v8_function_key key = opd_v8_key_of(
		vm, opd_v8_field(vm, SLOT(reading, fp, closure), layout->plan.closure_shared));
	struct opd_v8_frame frame = { .fp = fp,
				      .shared = key.shared,
				      .stamp = key.stamp,
				      .saved_offset =
					      (uint32_t)offset ? 0 : (uint32_t)(offset >> 32) };

	if (is_optimized ? key.stamp == code->function.stamp :
			   opd_v8_bytecode_of(vm, key.shared) == bytecode)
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

static void add_uncaptured(struct reading *reading, const struct opd_v8_code *code, uint64_t fp)
{
	bool was_passed = fp >= reading->head.first_fp && fp <= reading->head.last_fp;

	reading->may_have_missed |= !code && is_generated(reading);
	if (code && !reading->native && has_code_changed(reading))
		add(reading, NULL, 0);
	else if (code && code->kind == OPD_V8_REGEXP)
		add_own(reading, opd_vm_own_function(reading->vm, "[V8]", "(regular expression)"));
	else if (code && code->kind == OPD_V8_OPTIMIZED && !reading->native)
		add_optimized(reading, code); /* Its frame is being built or taken down. */
	else if (reading->native && (!was_passed || (code && code->kind == OPD_V8_OPTIMIZED)))
		add_late(reading, code, fp);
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

static void trim(struct opd_vm *vm)
{
	const struct opd_v8 *v8 = vm->state;

	if (v8->size > MAX_STATE_SIZE)
		opd_v8_forget(vm);
}

static enum op_counter find_frames(struct opd_vm *vm, const struct opd_vm_sample *sample,
				   struct opd_script_stack *ret)
{
	struct reading reading = { vm, sample, ret, ret->count,
				   .rest = op_cursor_over(sample->capture + 1,
							  sample->capture->size) };
	const void *head = op_cursor_bytes(&reading.rest, sizeof(reading.head));

	if (!head)
		return OP_SCRIPT_NO_CAPTURE;
	trim(vm);
	memcpy(&reading.head, head, sizeof(reading.head));
	advance(&reading);
	for (; reading.native + 1 < sample->native_count; reading.native++)
		read_native_frame(&reading);
	if (sample->native_end != OP_STACK_WHOLE && sample->native_end != OP_STACK_DEPTH)
		read_rest(&reading);
	if (ret->count > reading.first && sample->capture->is_cut)
		return OP_SCRIPT_DEPTH;
	if ((reading.has_unnamed || reading.may_have_missed) &&
	    !opd_vm_read(vm, reading.head.pc, &(char){ 0 }, 1))
		return OP_SCRIPT_UNREADABLE;
	if (ret->count == reading.first)
		return 0;
	if (reading.has_unnamed)
		return OP_SCRIPT_CHANGED;
	return reading.lacks_inlined ? OP_SCRIPT_INLINED : OP_SCRIPT_WHOLE;
}

/* A function has its frame at every call but the one in its prologue, and the record tops it. */
static enum op_counter step(struct opd_vm *vm, const struct opd_arch *arch,
			    const struct opd_stack_copy *stack, bool in_call, struct opd_regs *regs)
{
	uint64_t runtime_addr = regs->values[arch->pc] - 1, fp = regs->values[arch->fp];

	trim(vm);

	const struct opd_v8_code *code = in_call ? opd_v8_code_at(vm, runtime_addr) : NULL;

	if (!code || code->kind < OPD_V8_BASELINE ||
	    runtime_addr - code->start < MAX_PROLOGUE_SIZE ||
	    opd_step_by_frame_pointer(arch, stack, regs) != OPD_STEPPED)
		return OPD_VM_NOT_MINE;
	regs->values[arch->sp] = fp + RECORD_SIZE;
	regs->known |= UINT64_C(1) << arch->sp;
	return OPD_VM_STEPPED;
}

const struct opd_language opd_v8 = {
	.name = "V8",
	.library = "libnode",
	.symbol = "v8dbg_SmiTag",
	.advice = "those of Node.js 18 to 24 are; start any other with node --perf-basic-prof "
		  "--interpreted-frames-native-stack",
	.layout_size = sizeof(struct opd_v8_layout),
	.state_size = sizeof(struct opd_v8),
	.inspect = opd_v8_inspect,
	.detach = opd_v8_forget,
	.step = step,
	.frames = find_frames,
	.capture_blocked = opd_v8_capture_blocked,
	.launcher = "*/node_modules/*",
};
