/*
 * From a frame in the JVM's generated code to its caller's.
 *
 * A frame that is in a call is complete: a compiled one has its blob's size, and any other has a
 * frame pointer. An interrupted frame may be half made, and a stub may have none. For those each
 * possible shape is tried, the smallest first, and one is taken only if it leads to a return
 * address from which the next few frames follow too.
 */
#include "daemon/frames/runtime/hotspot/jvm.h"
#include "libop/base/text.h"

enum { FRAMES_CHECKED = 3, RECORD_SIZE = 16 };

/* Below an interpreted frame's frame pointer (frame_x86.hpp and frame_aarch64.hpp). */
enum { SLOT_CALLER_SP = 8, SLOT_METHOD = 24, X86_SLOT_BYTECODE = 64, ARM64_SLOT_BYTECODE = 72 };

/* The interpreter's registers, by their DWARF numbers. */
enum { RAX = 0, RBX = 3, R13 = 13, X12 = 12, X13 = 13, X19 = 19, X22 = 22, X30 = 30 };

struct frame {
	uint64_t pc, sp, fp;
};

struct walk {
	struct opd_jvm *jvm;
	const struct opd_arch *arch;
	const struct opd_stack_copy *stack;
	const struct opd_regs *regs; /* of the frame that is being left */
	bool is_x86;
	bool has_left_copy;
};

/* 0 if it was not copied. */
static uint64_t word_at(struct walk *walk, uint64_t runtime_addr)
{
	const struct opd_stack_copy *stack = walk->stack;
	uint64_t word;

	if (opd_stack_read(stack, walk->arch, runtime_addr, &word))
		return word;
	/* Further off than any stack is long, it was no address at all. */
	walk->has_left_copy |= runtime_addr - stack->start < (1 << 20) + stack->size;
	return 0;
}

/* The JVM reserves its code below 2^48, so anything above that is a signature. */
static uint64_t unsigned_pc(const struct opd_arch *arch, uint64_t pc)
{
	return arch->signs_addresses ? pc & (OPD_BIT(48) - 1) : pc;
}

bool opd_jvm_read_interpreted(const struct opd_arch *arch, const struct opd_stack_copy *stack,
			      uint64_t fp, uint64_t *ret_method, uint64_t *ret_bytecode_pointer)
{
	uint64_t slot = arch->machine == EM_AARCH64 ? ARM64_SLOT_BYTECODE : X86_SLOT_BYTECODE;

	return opd_stack_read(stack, arch, fp - SLOT_METHOD, ret_method) &&
	       opd_stack_read(stack, arch, fp - slot, ret_bytecode_pointer);
}

uint64_t opd_jvm_original_pc(const struct opd_arch *arch, const struct opd_stack_copy *stack,
			     const struct opd_jvm_blob *blob, uint64_t pc, uint64_t sp)
{
	if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])
		opd_stack_read(stack, arch, sp + blob->original_pc_offset, &pc);
	return unsigned_pc(arch, pc);
}

/* Whether a frame has the slots that the interpreter gives one. A native method has no bytecode. */
static bool is_interpreted(struct walk *walk, uint64_t fp)
{
	uint64_t address, pointer;

	if (!word_at(walk, fp - SLOT_METHOD) ||
	    !opd_jvm_read_interpreted(walk->arch, walk->stack, fp, &address, &pointer))
		return false;

	const struct opd_jvm_method *method = opd_jvm_method_at(walk->jvm, address);

	/* Once the process has gone, the stack can still be followed past a nameless frame. */
	if (!method)
		return walk->jvm->is_gone;
	return !method->bytecode_size || pointer - method->bytecode < method->bytecode_size;
}

/* The blob of a frame that is in a call, or NULL if it is not such a frame. */
static const struct opd_jvm_blob *blob_of_caller(struct walk *walk, struct frame frame)
{
	const struct opd_jvm_blob *blob = opd_jvm_blob_at(walk->jvm, frame.pc - 1);

	if (!blob || frame.pc == walk->jvm->call_stub_return)
		return blob;
	if (blob->kind == OPD_JVM_INTERPRETER)
		return frame.fp > frame.sp && is_interpreted(walk, frame.fp) ? blob : NULL;

	uint64_t pc = opd_jvm_original_pc(walk->arch, walk->stack, blob, frame.pc, frame.sp);

	/* A call that cannot reach a safepoint has no place. */
	return opd_jvm_scope_of_call(blob, pc) != OP_NONE ||
			       opd_jvm_may_follow_call(walk->jvm, walk->arch, pc) ?
		       blob :
		       NULL;
}

/* The caller's frame pointer and the return address are the two words below its stack pointer. */
static struct frame caller_at(struct walk *walk, uint64_t caller_sp)
{
	return (struct frame){ unsigned_pc(walk->arch, word_at(walk, caller_sp - 8)), caller_sp,
			       word_at(walk, caller_sp - RECORD_SIZE) };
}

static struct frame leave_by_record(struct walk *walk, struct frame frame)
{
	if (frame.fp < frame.sp || frame.fp % 8)
		return (struct frame){ 0 };

	struct frame caller = caller_at(walk, frame.fp + RECORD_SIZE);

	/* On x86 the barrier at an nmethod's entry pushes -1 before it makes its frame. */
	if (caller.pc == UINT64_MAX)
		return (struct frame){ word_at(walk, caller.sp), caller.sp + 8, caller.fp };
	return caller;
}

/* The interpreter extends its caller's frame to hold its locals, and notes where that ended. */
static struct frame leave_interpreted(struct walk *walk, struct frame frame)
{
	struct frame caller = leave_by_record(walk, frame);
	uint64_t unextended_sp = caller.pc ? word_at(walk, frame.fp - SLOT_CALLER_SP) : 0;
	const struct opd_jvm_blob *blob = opd_jvm_blob_at(walk->jvm, caller.pc - 1);

	if (blob && blob->frame_size)
		caller.sp = OP_MAX(caller.sp, unextended_sp);
	return caller;
}

static struct frame leave_complete(struct walk *walk, const struct opd_jvm_blob *blob,
				   struct frame frame)
{
	if (blob->kind == OPD_JVM_INTERPRETER)
		return leave_interpreted(walk, frame);
	if (!blob->frame_size)
		return leave_by_record(walk, frame);

	struct frame caller = caller_at(walk, frame.sp + blob->frame_size);

	/* A stub may have aligned the stack pointer for a call into the JVM. */
	if (blob->kind == OPD_JVM_STUBS && !opd_jvm_owns(walk->jvm, caller.pc))
		return leave_by_record(walk, frame);
	return caller;
}

/* Native code enters Java through the call stub, or through a foreign function's upcall stub. */
static bool is_entry(const struct walk *walk, const struct opd_jvm_blob *blob, uint64_t pc)
{
	return pc == walk->jvm->call_stub_return || op_starts_with(blob->name, "upcall_stub");
}

/* A virtual thread's older frames may be on the Java heap, behind a barrier that fetches them. */
static bool is_return_barrier(struct walk *walk, uint64_t pc)
{
	const struct opd_jvm_blob *blob = opd_jvm_blob_at(walk->jvm, pc);

	return blob && blob->kind == OPD_JVM_STUBS && strcasestr(blob->name, "continuation") &&
	       !opd_jvm_may_follow_call(walk->jvm, walk->arch, pc);
}

static bool is_sound(struct walk *walk, struct frame frame)
{
	for (unsigned i = 0; i < FRAMES_CHECKED; i++) {
		walk->has_left_copy = false;
		if (is_return_barrier(walk, frame.pc))
			return true;

		const struct opd_jvm_blob *blob = blob_of_caller(walk, frame);

		if (!blob)
			return i && (walk->has_left_copy ||
				     (walk->jvm->is_gone && opd_jvm_owns(walk->jvm, frame.pc)));
		if (is_entry(walk, blob, frame.pc))
			return frame.fp > frame.sp;
		frame = leave_complete(walk, blob, frame);
		if (!frame.pc)
			return walk->has_left_copy;
	}
	return true;
}

/* The first of some possible callers that is sound. Its `pc` is 0 if there is none. */
static struct frame choose(struct walk *walk, const struct frame *callers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (callers[i].sp >= walk->regs->values[walk->arch->sp] &&
		    is_sound(walk, callers[i]))
			return callers[i];
	return (struct frame){ 0 };
}

static uint64_t link_register(const struct walk *walk)
{
	return unsigned_pc(walk->arch, walk->regs->values[X30]);
}

static struct frame leave_extent(struct walk *walk, struct frame frame,
				 struct opd_jvm_extent extent)
{
	uint64_t sp = frame.sp + extent.size;

	return (struct frame){
		extent.has_return_address ? unsigned_pc(walk->arch, word_at(walk, sp - 8)) :
					    link_register(walk),
		sp,
		extent.has_fp ? word_at(walk, sp - RECORD_SIZE) : frame.fp,
	};
}

static struct frame leave_frameless(struct walk *walk, struct frame frame)
{
	return leave_extent(walk, frame,
			    (struct opd_jvm_extent){ walk->is_x86 ? 8 : 0, false, walk->is_x86 });
}

/*
 * On the way into the interpreter, a register has the caller's stack pointer while the arguments
 * and locals are laid out. On x86 the return address is meanwhile taken off the stack, into rax.
 */
static struct frame leave_entering(struct walk *walk, struct frame frame)
{
	const uint64_t *values = walk->regs->values;

	if (!walk->is_x86) {
		uint64_t sp = values[walk->jvm->layout.release >= 21 ? X19 : X13];
		/* An interpreted caller's may lie below the callee's, and is not needed. */
		struct frame caller = { link_register(walk), OP_MAX(sp, frame.sp), frame.fp };

		return choose(walk, &caller, 1);
	}

	const struct frame callers[] = {
		{ word_at(walk, frame.sp), values[R13], frame.fp },
		{ values[RAX], values[R13], frame.fp },
		{ word_at(walk, frame.sp + 8), values[R13], frame.fp },
	};

	return choose(walk, callers, OP_ARRAY_SIZE(callers));
}

/* Whether a method that is being entered has made the frame pointer its own. */
static bool has_own_record(struct walk *walk, const struct opd_jvm_part *entry, struct frame frame)
{
	const uint64_t *values = walk->regs->values;

	/* r13 has the caller's stack pointer until that is saved; a whole frame is larger. */
	if (walk->is_x86)
		return values[R13] - frame.sp > UINT16_MAX || frame.fp - frame.sp <= RECORD_SIZE;
	if (entry->start <= link_register(walk) && link_register(walk) < entry->end)
		return true;
	return unsigned_pc(walk->arch, word_at(walk, frame.fp + 8)) == link_register(walk) &&
	       word_at(walk, frame.fp - SLOT_METHOD) == values[X12];
}

static struct frame leave_method_entry(struct walk *walk, const struct opd_jvm_part *entry,
				       struct frame frame)
{
	const uint64_t *values = walk->regs->values;
	struct opd_jvm_interrupted *interrupted = &walk->jvm->interrupted;
	bool has_record = has_own_record(walk, entry, frame);

	interrupted->method = has_record && frame.fp - SLOT_METHOD >= frame.sp ?
				      word_at(walk, frame.fp - SLOT_METHOD) :
				      values[walk->is_x86 ? RBX : X12];
	if (!has_record)
		return leave_entering(walk, frame);

	struct frame caller = leave_interpreted(walk, frame);

	if (walk->is_x86 && frame.fp == frame.sp)
		caller.sp = values[R13];
	return choose(walk, &caller, 1);
}

static struct frame leave_interpreter(struct walk *walk, const struct opd_jvm_blob *blob,
				      struct frame frame)
{
	const struct opd_jvm_part *part = opd_jvm_part_at(blob, frame.pc);
	struct opd_jvm_interrupted *interrupted = &walk->jvm->interrupted;
	const uint64_t *values = walk->regs->values;
	uint64_t address = 0, saved = 0, pointer = values[walk->is_x86 ? R13 : X22];

	if (part && part->kind == OPD_JVM_PART_METHOD_ENTRY)
		return leave_method_entry(walk, part, frame);

	bool is_whole =
		is_interpreted(walk, frame.fp) &&
		opd_jvm_read_interpreted(walk->arch, walk->stack, frame.fp, &address, &saved);
	const struct opd_jvm_method *method = opd_jvm_method_at(walk->jvm, address);
	bool is_running = method && pointer - method->bytecode < method->bytecode_size;

	/* A return has left the frame, and on x86 has the caller's stack pointer in rbx. */
	if (part && !is_running) {
		const struct frame callers[] = { { values[R13], values[RBX], frame.fp },
						 { word_at(walk, frame.sp), values[RBX],
						   frame.fp } };

		return choose(walk, callers, walk->is_x86 ? OP_ARRAY_SIZE(callers) : 0);
	}
	if (!is_whole)
		return (struct frame){ 0 };
	interrupted->method = address;
	interrupted->bytecode_pointer = is_running ? pointer : saved;
	return leave_interpreted(walk, frame);
}

static struct frame leave_interrupted(struct walk *walk, const struct opd_jvm_blob *blob,
				      struct frame frame)
{
	struct frame callers[5], caller;
	size_t count = 0;

	if (blob->kind == OPD_JVM_INTERPRETER)
		return leave_interpreter(walk, blob, frame);
	if (blob->frame_size) {
		struct opd_jvm_extent extent =
			opd_jvm_extent_at(walk->jvm, walk->arch, blob, frame.pc);

		callers[count++] = leave_extent(walk, frame, extent);
		if (walk->has_left_copy)
			return callers[0];
	}
	callers[count++] = leave_frameless(walk, frame);
	callers[count++] = caller_at(walk, frame.sp + RECORD_SIZE);
	/* C1 pushes a word around some of its operations. */
	if (blob->kind == OPD_JVM_NMETHOD && blob->frame_size)
		callers[count++] = caller_at(walk, frame.sp + blob->frame_size + 8);
	/* Compiled Java uses the frame pointer's register for anything. A JNI wrapper does not. */
	if (blob->kind == OPD_JVM_STUBS ? !strstr(blob->name, "adapters") :
					  strcmp(blob->name, "nmethod") != 0)
		callers[count++] = leave_by_record(walk, frame);
	/* An adapter from compiled code moves the stack pointer, and not the link register. */
	if (strstr(blob->name, "adapters") && !walk->is_x86 &&
	    (caller = leave_entering(walk, frame)).pc)
		return caller;
	caller = choose(walk, callers, count);
	return caller.pc || !strstr(blob->name, "adapters") ? caller : leave_entering(walk, frame);
}

enum op_counter opd_jvm_step(struct opd_jvm *jvm, const struct opd_arch *arch,
			     const struct opd_stack_copy *stack, bool in_call,
			     struct opd_regs *regs)
{
	struct walk walk = { jvm, arch, stack, regs, arch->machine == EM_X86_64 };
	struct frame frame = { unsigned_pc(arch, regs->values[arch->pc]), regs->values[arch->sp],
			       opd_regs_has(regs, arch->fp) ? regs->values[arch->fp] : 0 };

	if (!opd_jvm_owns(jvm, frame.pc))
		return OPD_VM_NOT_MINE;
	if (!in_call)
		jvm->interrupted = (struct opd_jvm_interrupted){ frame.pc, frame.sp };
	if (in_call && is_return_barrier(&walk, frame.pc))
		return OP_STACK_SWITCHED;

	const struct opd_jvm_blob *blob =
		in_call ? blob_of_caller(&walk, frame) : opd_jvm_blob_at(jvm, frame.pc);
	struct frame caller = { 0 };

	if (blob && blob->frame_size && !opd_regs_has(regs, arch->sp))
		return OP_STACK_NO_RULE;
	if (blob)
		caller = in_call ? leave_complete(&walk, blob, frame) :
				   leave_interrupted(&walk, blob, frame);
	/* The JVM's own code calls some of its stubs too. */
	if (blob && blob->kind == OPD_JVM_STUBS && !in_call && !caller.pc)
		return OPD_VM_NOT_MINE;
	if (!caller.pc && walk.has_left_copy)
		return OP_STACK_COPY_END;
	if (!blob)
		return jvm->is_gone ? OP_STACK_NO_RULE : OP_STACK_BAD_FRAME;
	if (!caller.pc || (!opd_jvm_owns(jvm, caller.pc) && !is_entry(&walk, blob, frame.pc)))
		return OP_STACK_BAD_FRAME;
	/* Java code preserves no other register. */
	regs->known = OPD_BIT(arch->pc) | OPD_BIT(arch->sp) | OPD_BIT(arch->fp);
	regs->values[arch->pc] = caller.pc;
	regs->values[arch->sp] = caller.sp;
	regs->values[arch->fp] = caller.fp;
	return OPD_VM_STEPPED;
}
