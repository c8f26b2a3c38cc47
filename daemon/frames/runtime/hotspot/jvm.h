/*
 * A HotSpot JVM, read from outside while it runs, as this folder's files share it.
 *
 * An address in generated code leads to a *blob*: the interpreter, some stubs, or one compilation
 * of a method, which HotSpot calls an nmethod. A blob says how large its frames are. An nmethod
 * also has *places*, each with the *scope* of the method that runs there and of those that it was
 * inlined into. An interpreted frame keeps a frame pointer, and has its method on the stack.
 *
 * Memory is read up to a round after the sample, when an address may have changed hands. Code and
 * classes that were running at the sample are freed only by a collection that begins after it. So
 * what is read now is *proved* by a sample that is later than the last such collection. An earlier
 * sample gets a name only if the same thing had been proved before it, and is still there. A class
 * that is loaded anew looks the same, so there must have been no time for another in between.
 */
#ifndef OPD_FRAMES_RUNTIME_HOTSPOT_JVM_H
#define OPD_FRAMES_RUNTIME_HOTSPOT_JVM_H

#include "daemon/frames/runtime/hotspot/layout.h"
#include "libop/base/cursor.h"

enum {
	OPD_JVM_MAX_HEAPS = 8,
	OPD_JVM_MAX_INLINE_DEPTH = 128,
	OPD_JVM_MAX_COPY_SIZE = 512,
	OPD_JVM_NAME_SIZE = 96,
};

/* The start of one of the JVM's objects. */
struct opd_jvm_copy {
	uint8_t bytes[OPD_JVM_MAX_COPY_SIZE];
	size_t size;
};

struct opd_jvm_scope {
	uint64_t method;
	uint32_t caller; /* an earlier scope of the same blob, or OP_NONE */
	int32_t bytecode_index;
};

struct opd_jvm_place {
	uint32_t code_offset;
	uint32_t scope;
	bool has_values; /* it says where locals are */
	bool is_examined; /* the rest has been found out */
	bool is_poll; /* it is at that instruction, and not after a call */
	bool ends_certain_code; /* all since the place before is its innermost method's own */
};

/* What an nmethod's places tell of the methods that were inlined into it. */
enum opd_jvm_inlining {
	OPD_JVM_INLINING_UNEXAMINED,
	OPD_JVM_INLINING_NONE, /* its method calls no other */
	OPD_JVM_INLINING_AT_SAFEPOINTS,
	OPD_JVM_INLINING_RECORDED, /* for every instruction */
};

enum opd_jvm_part_kind { OPD_JVM_PART_STUB, OPD_JVM_PART_METHOD_ENTRY, OPD_JVM_PART_METHOD_EXIT };

/* One stub of several in a blob, or a piece of the interpreter in which frames come or go. */
struct opd_jvm_part {
	uint64_t start, end;
	enum opd_jvm_part_kind kind;
	char name[OPD_JVM_NAME_SIZE];
};

enum opd_jvm_blob_kind { OPD_JVM_STUBS, OPD_JVM_INTERPRETER, OPD_JVM_NMETHOD };

struct opd_jvm_blob {
	uint64_t start, end, code_start;
	enum opd_jvm_blob_kind kind;
	char name[OPD_JVM_NAME_SIZE];
	uint64_t stamp; /* tells it from other blobs that have had its address */
	uint32_t frame_size; /* with the return address; 0 if its frames have no fixed size */
	uint32_t prologue_size;
	OP_VEC(struct opd_jvm_part) parts;

	/* Of an nmethod. */
	uint64_t method;
	uint64_t deopt_handlers[2];
	uint32_t original_pc_offset;
	enum opd_jvm_inlining inlining;
	OP_VEC(struct opd_jvm_place) places; /* in order */
	OP_VEC(struct opd_jvm_scope) scopes;

	uint64_t confirmed_round, confirmed_ns;
	uint64_t proved_ns; /* the time of the first sample that proved it, or 0 */
	uint64_t contested_ns; /* until then, its addresses may have been another blob's */
};

struct opd_jvm_method {
	uint64_t address;

	uint64_t stamp; /* of its names and lines */
	uint64_t bytecode; /* its address */
	uint64_t proved_ns; /* as a blob's */
	uint64_t read_round, read_count,
		read_unloaded_count; /* the last two are the collections' */
	uint32_t read_epoch;
	uint16_t bytecode_size, local_count;
	bool is_reading_proved;
};

struct opd_jvm_heap {
	uint64_t start, end, segment_map;
	unsigned segment_shift;
};

/* The collections that can free code or classes. */
struct opd_jvm_collections {
	/* Addresses of the JVM's performance counters, or 0. */
	struct {
		uint64_t count, last_start;
	} collectors[2];
	uint64_t unloaded_classes, start_wall_ms, command;

	uint64_t count; /* of halves: a concurrent cycle has two pauses, and may unload in one */
	uint64_t unloaded_count, read_ns;
	uint32_t epoch; /* rises whenever either count does */
	/* What a sample up to then was running may have been freed. */
	uint64_t code_doubt_ns, class_doubt_ns;
};

/* An interrupted frame of the interpreter, whose registers know more than its slots. */
struct opd_jvm_interrupted {
	uint64_t pc, sp;
	uint64_t method, bytecode_pointer;
};

struct opd_jvm {
	struct opd_vm *vm;
	struct opd_jvm_layout layout;
	struct opd_jvm_heap heaps[OPD_JVM_MAX_HEAPS];
	size_t heap_count;
	uint64_t call_stub_return;

	uint64_t round;
	bool is_gone; /* nothing can be read in this round, so what is remembered stands */
	struct opd_jvm_collections collections;
	OP_VEC(struct opd_jvm_blob *) blobs, retired; /* by address; to be freed */
	size_t blobs_size;
	OP_TABLE(struct opd_jvm_method) methods;
	struct opd_jvm_interrupted interrupted;
};

extern const struct opd_language opd_hotspot;

static inline bool opd_jvm_read_copy(const struct opd_jvm *jvm, uint64_t runtime_addr,
				     uint64_t size, struct opd_jvm_copy *ret)
{
	ret->size = (size_t)OP_MIN(size, sizeof(ret->bytes));
	return opd_vm_read(jvm->vm, runtime_addr, ret->bytes, ret->size);
}

/* 0 if it lies outside the copy. */
static inline uint64_t opd_jvm_field(const struct opd_jvm_copy *copy, uint64_t offset, size_t size)
{
	struct op_cursor cursor = op_cursor_over(copy->bytes, copy->size);

	op_cursor_seek(&cursor, offset);
	return op_cursor_uint(&cursor, size);
}

/* collections.c */
void opd_jvm_find_counters(struct opd_jvm *jvm);
void opd_jvm_read_main(struct opd_vm *vm);
/* Must follow whatever is read and then relied on. Sets `is_gone` too. */
void opd_jvm_count_collections(struct opd_jvm *jvm);

/* blobs.c */
bool opd_jvm_find_heaps(struct opd_jvm *jvm);
bool opd_jvm_owns(const struct opd_jvm *jvm, uint64_t runtime_addr);
/* The blob that is there in this round, or NULL. It is good until the next trim. */
struct opd_jvm_blob *opd_jvm_blob_at(struct opd_jvm *jvm, uint64_t runtime_addr);
/* Whether the blob was there at the time of a sample that has an address in it. */
bool opd_jvm_prove_blob(struct opd_jvm *jvm, struct opd_jvm_blob *blob, uint64_t time_ns);
void opd_jvm_trim_blobs(struct opd_jvm *jvm);
void opd_jvm_forget_blobs(struct opd_jvm *jvm);

/* stubs.c */
void opd_jvm_read_parts(struct opd_jvm *jvm, struct opd_jvm_blob *blob);
const struct opd_jvm_part *opd_jvm_part_at(const struct opd_jvm_blob *blob, uint64_t runtime_addr);

/* nmethod.c */
uint32_t opd_jvm_decode_uint(const struct opd_jvm *jvm, struct op_cursor *cursor);
bool opd_jvm_read_nmethod(struct opd_jvm *jvm, const struct opd_jvm_copy *header,
			  struct opd_jvm_blob *blob);

/* inlining.c */
struct opd_jvm_running {
	uint32_t scope; /* the innermost; OP_NONE for the nmethod's own method, with no line */
	bool is_certain;
};

/* The scope of the call that returns to `pc`, or OP_NONE. */
uint32_t opd_jvm_scope_of_call(const struct opd_jvm_blob *blob, uint64_t pc);
struct opd_jvm_running opd_jvm_running_at(struct opd_jvm *jvm, const struct opd_arch *arch,
					  struct opd_jvm_blob *blob, uint64_t pc);
/* Whether a method has a call between two indexes, or is garbled. */
bool opd_jvm_may_call(struct op_cursor bytecode, int32_t after, int32_t before);

/* methods.c */
/* The method that is at an address now, or NULL. It is good until the next is asked for. */
const struct opd_jvm_method *opd_jvm_method_at(struct opd_jvm *jvm, uint64_t address);
/* Its function and line, if it is the one that was there at the time of a sample. */
struct opd_script_frame opd_jvm_name_method(struct opd_jvm *jvm, uint64_t address,
					    int32_t bytecode_index, uint64_t time_ns);

/* edges.c */
/* How much of its frame some interrupted code has on the stack. */
struct opd_jvm_extent {
	uint32_t size; /* from the stack pointer up to the caller's */
	bool has_fp; /* the caller's frame pointer is in the frame, and not in its register */
	bool has_return_address; /* likewise */
};

struct opd_jvm_extent opd_jvm_extent_at(const struct opd_jvm *jvm, const struct opd_arch *arch,
					const struct opd_jvm_blob *blob, uint64_t pc);
/* True also if the code can no longer be read. */
bool opd_jvm_may_follow_call(const struct opd_jvm *jvm, const struct opd_arch *arch, uint64_t pc);

/* step.c */
enum op_counter opd_jvm_step(struct opd_jvm *jvm, const struct opd_arch *arch,
			     const struct opd_stack_copy *stack, bool in_call,
			     struct opd_regs *regs);
/* Reads the slots of an interpreted frame. False if they were not copied. */
bool opd_jvm_read_interpreted(const struct opd_arch *arch, const struct opd_stack_copy *stack,
			      uint64_t fp, uint64_t *ret_method, uint64_t *ret_bytecode_pointer);
/* The address to which a compiled frame was to return, before any deoptimisation changed it. */
uint64_t opd_jvm_original_pc(const struct opd_arch *arch, const struct opd_stack_copy *stack,
			     const struct opd_jvm_blob *blob, uint64_t pc, uint64_t sp);

#endif
