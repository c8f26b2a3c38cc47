/* HotSpot as a language: it gives each native frame in generated code its methods, or its stub. */
#include "daemon/frames/runtime/hotspot/jvm.h"

#define STUBS_PATH "[JVM]"

/* One native frame of a sample. */
struct naming {
	struct opd_jvm *jvm;
	const struct opd_vm_sample *sample;
	uint32_t index;
	const struct opd_native_frame *native;
	bool is_interrupted; /* its address is not within a call */
	struct opd_script_stack *frames;
	bool *is_approximate; /* is set if what was inlined there is not certain */
};

static bool inspect(struct opd_exports *file, struct opd_vm_build *build)
{
	return opd_jvm_find_symbols(file, build->layout);
}

static enum op_counter attach(struct opd_vm *vm)
{
	struct opd_jvm *jvm = vm->state;
	enum op_counter failure = opd_jvm_read_layout(vm, &jvm->layout);

	if (failure)
		return failure;
	jvm->vm = vm;
	jvm->call_stub_return = opd_vm_read_uint(vm, jvm->layout.call_stub_return, 8);
	/* The interpreter comes after the collectors, and their counters. */
	if (!opd_vm_read_uint(vm, jvm->layout.interpreter, 8) || !opd_jvm_find_heaps(jvm))
		return OP_SCRIPT_STARTING;
	opd_jvm_find_counters(jvm);
	opd_jvm_count_collections(jvm);
	jvm->round = vm->round;
	return 0;
}

static void detach(struct opd_vm *vm)
{
	struct opd_jvm *jvm = vm->state;

	opd_jvm_forget_blobs(jvm);
	op_table_deinit(&jvm->methods);
}

static struct opd_jvm *make_current(struct opd_vm *vm)
{
	struct opd_jvm *jvm = vm->state;

	opd_jvm_trim_blobs(jvm);
	if (jvm->round != vm->round) {
		jvm->round = vm->round;
		opd_jvm_count_collections(jvm);
	}
	return jvm;
}

static enum op_counter step(struct opd_vm *vm, const struct opd_arch *arch,
			    const struct opd_stack_copy *stack, bool in_call, struct opd_regs *regs)
{
	return opd_jvm_step(make_current(vm), arch, stack, in_call, regs);
}

static bool add(const struct naming *naming, struct opd_script_frame frame)
{
	frame.native = naming->index;
	op_vec_push(naming->frames, frame);
	return frame.function;
}

static bool add_stub(const struct naming *naming, const char *name)
{
	return add(naming, (struct opd_script_frame){
				   opd_vm_own_function(naming->jvm->vm, STUBS_PATH, name) });
}

static bool add_method(const struct naming *naming, uint64_t method, int32_t bytecode_index)
{
	return add(naming, opd_jvm_name_method(naming->jvm, method, bytecode_index,
					       naming->sample->record->time_ns));
}

static bool add_interpreted(const struct naming *naming, const struct opd_jvm_blob *blob)
{
	const struct opd_vm_sample *sample = naming->sample;
	const struct opd_jvm_interrupted *interrupted = &naming->jvm->interrupted;
	uint64_t address = 0, pointer = 0;

	if (!naming->is_interrupted) {
		opd_jvm_read_interpreted(sample->arch, &sample->stack, naming->native->fp, &address,
					 &pointer);
	} else if (sample->stack.size && interrupted->sp == naming->native->sp) {
		address = interrupted->method;
		pointer = interrupted->bytecode_pointer;
	}
	/* Nothing tells the method where there is no copy of the stack, or between two frames. */
	if (!address)
		return add_stub(naming, blob->name);

	const struct opd_jvm_method *method = opd_jvm_method_at(naming->jvm, address);
	bool has_bytecode = method && method->bytecode_size && pointer;

	if (!method || (has_bytecode && pointer - method->bytecode >= method->bytecode_size))
		return add(naming, (struct opd_script_frame){ 0 });
	return add_method(naming, address,
			  has_bytecode ? (int32_t)(pointer - method->bytecode) : 0);
}

static bool add_compiled(const struct naming *naming, struct opd_jvm_blob *blob)
{
	const struct opd_vm_sample *sample = naming->sample;
	struct opd_jvm *jvm = naming->jvm;
	uint64_t pc = naming->native->runtime_addr, time_ns = sample->record->time_ns;
	uint32_t scope = OP_NONE;
	bool is_named = true;

	if (!naming->is_interrupted) {
		pc = opd_jvm_original_pc(sample->arch, &sample->stack, blob, pc + 1,
					 naming->native->sp);
		scope = opd_jvm_scope_of_call(blob, pc--);
	}

	/*
	 * A frame also vouches for code that has a call at just its address and is of just its
	 * size, unless a class has gone, of which this may be a copy under another name.
	 */
	bool is_vouched_for = scope != OP_NONE && sample->native_end == OP_STACK_WHOLE &&
			      time_ns > jvm->collections.class_doubt_ns;

	if (!opd_jvm_prove_blob(jvm, blob, time_ns) && !is_vouched_for)
		return add(naming, (struct opd_script_frame){ 0 });
	if (scope == OP_NONE) {
		struct opd_jvm_running running = opd_jvm_running_at(jvm, sample->arch, blob, pc);

		scope = running.scope;
		*naming->is_approximate |= !running.is_certain;
	}
	if (scope == OP_NONE) {
		struct opd_script_frame frame = opd_jvm_name_method(jvm, blob->method, 0, time_ns);

		if (pc >= blob->code_start + blob->prologue_size)
			frame.line = 0;
		return add(naming, frame);
	}
	for (unsigned depth = 0; scope != OP_NONE && depth < OPD_JVM_MAX_INLINE_DEPTH; depth++) {
		const struct opd_jvm_scope *inner = &blob->scopes.items[scope];

		is_named &= add_method(naming, inner->method, inner->bytecode_index);
		scope = inner->caller;
	}
	return is_named;
}

static bool add_frames(const struct naming *naming)
{
	uint64_t runtime_addr = naming->native->runtime_addr;
	struct opd_jvm_blob *blob = opd_jvm_blob_at(naming->jvm, runtime_addr);

	if (blob && blob->kind == OPD_JVM_NMETHOD)
		return add_compiled(naming, blob);
	if (!blob || !opd_jvm_prove_blob(naming->jvm, blob, naming->sample->record->time_ns))
		return add(naming, (struct opd_script_frame){ 0 });
	if (blob->kind == OPD_JVM_INTERPRETER)
		return add_interpreted(naming, blob);
	if (runtime_addr + 1 == naming->jvm->call_stub_return)
		return add_stub(naming, "call_stub");

	/* A return barrier is returned to at its very start. */
	const struct opd_jvm_part *part =
		opd_jvm_part_at(blob, runtime_addr + !naming->is_interrupted);

	return add_stub(naming, part ? part->name : blob->name);
}

static enum op_counter frames(struct opd_vm *vm, const struct opd_vm_sample *sample,
			      struct opd_script_stack *ret)
{
	struct opd_jvm *jvm = make_current(vm);
	bool has_java = false, is_whole = true, is_approximate = false;

	for (uint32_t i = 0; i < sample->native_count; i++) {
		const struct opd_native_frame *native = &sample->native[i];
		/* Past the innermost frame, only a signal interrupts one. */
		bool is_interrupted = !i || (native->runtime_addr == jvm->interrupted.pc &&
					     native->sp == jvm->interrupted.sp);

		if (!opd_jvm_owns(jvm, native->runtime_addr))
			continue;
		has_java = true;
		is_whole &= add_frames(&(struct naming){ jvm, sample, i, native, is_interrupted,
							 ret, &is_approximate });
	}
	jvm->interrupted = (struct opd_jvm_interrupted){ 0 };
	if (!has_java)
		return 0;
	if (is_whole)
		return is_approximate ? OP_SCRIPT_INLINED : OP_SCRIPT_WHOLE;
	return jvm->is_gone ? OP_SCRIPT_UNREADABLE : OP_SCRIPT_CHANGED;
}

const struct opd_language opd_hotspot = {
	.name = "Java",
	.library = "libjvm.so",
	.symbol = "gHotSpotVMStructs",
	.advice =
		"HotSpot 11, 17, 21 and 25 are known; start any other JVM with -agentpath:" OP_LIBDIR
		"/oprofile/libjvmti_oprofile.so -XX:+PreserveFramePointer",
	.layout_size = sizeof(struct opd_jvm_symbols),
	.state_size = sizeof(struct opd_jvm),
	.names_leaves = true,
	.inspect = inspect,
	.attach = attach,
	.detach = detach,
	.step = step,
	.frames = frames,
	.read_main = opd_jvm_read_main,
};
