/*
 * A small HotSpot JVM laid out in a buffer, for what no real one can be made to do on demand: stop
 * at a chosen instruction, be of another architecture, or hold garbage.
 */
#ifndef TESTS_UNIT_JVM_MODEL_H
#define TESTS_UNIT_JVM_MODEL_H

#include "daemon/frames/runtime/hotspot/jvm.h"

enum {
	MODEL_START = 0x100000,
	MODEL_SIZE = 0x8000,
	MODEL_STACK = 0x7000000,
	MODEL_STACK_WORDS = 64,
	MODEL_FRAME_SIZE = 48, /* of each nmethod */
	MODEL_CALL_OFFSET = 0x60, /* the return from its call, which an inlined method makes */
};

struct jvm_model {
	uint8_t memory[MODEL_SIZE];
	uint64_t next, next_block;
	bool is_gone;
	uint64_t now_ns;

	struct opd_jvm_layout layout;
	struct opd_jvm_symbols symbols;
	struct opd_host host;
	struct opd_vm vm;
	struct opd_jvm jvm;
	const struct opd_arch *arch;
	uint64_t code_heap, segment_map, collections, compile_id;
	uint64_t call_stub_return, method_entry, bytecode_code;

	/* The sample. */
	uint64_t stack[MODEL_STACK_WORDS];
	struct opd_regs regs;
	struct op_buf text;
};

/* It has a call stub and an interpreter, and has not been attached to. */
struct jvm_model *model_create(const struct opd_arch *arch, uint32_t release);
void model_destroy(struct jvm_model *model);

void model_put(struct jvm_model *model, uint64_t runtime_addr, uint64_t value, size_t size);
/* Its bytecodes 0 to 3 are on `line`, and 4 to 7 are 100 lines further on. */
uint64_t model_method(struct jvm_model *model, const char *class, const char *name, uint32_t line);
uint64_t model_bytecode(const struct jvm_model *model, uint64_t method);
/* Returns the start of its code, of which the first bytes are given. */
uint64_t model_nmethod(struct jvm_model *model, uint64_t method, uint64_t inlined, const void *code,
		       size_t code_size, uint32_t prologue_size);
/* Makes the next nmethod take the place of the last. */
void model_free_nmethod(struct jvm_model *model);
void model_collect(struct jvm_model *model);
/* The frames of an interpreted `method` that the call stub called. Returns its frame pointer. */
uint64_t model_outer_frames(struct jvm_model *model, uint64_t method);

/*
 * Walks and names the sample in a new round, as in "A.f():3 < call_stub". A frame with no name is
 * "?", and a stack that is cut ends in "...". It is good until the next call.
 */
const char *model_sample(struct jvm_model *model, uint64_t time_ns);

#endif
