/*
 * V8, as Node.js builds it: with whole pointers, and with the v8dbg_ constants for debuggers.
 *
 * The capture says which function each frame belongs to. Its name, its script and its lines are
 * read from the heap afterwards, and are believed only while the object there still has the stamp
 * that was captured. The frame's machine code, found from its address, tells what was inlined.
 */
#ifndef OPD_FRAMES_RUNTIME_V8_V8_H
#define OPD_FRAMES_RUNTIME_V8_V8_H

#include "daemon/frames/runtime/read_cache.h"
#include "daemon/frames/runtime/v8/capture.h"
#include "libop/base/buf.h"
#include "libop/base/cursor.h"

enum { OPD_V8_MAX_BYTECODES = 256, OPD_V8_MAX_INLINE_DEPTH = 64 };

/* Types of objects, and offsets of their fields. */
struct opd_v8_layout {
	struct opd_v8_plan plan;
	uint16_t shared_type, script_type, scope_type, code_type;
	uint16_t stream_type; /* of what holds machine code; at first that was the Code itself */
	uint16_t shared_name;
	uint16_t scope_first_local; /* an index */
	uint16_t bytecode_positions, bytecode_start;
	uint16_t stream_start;
	uint16_t code_data, code_positions, code_flags, code_size;
	uint16_t baseline_kind;
	uint16_t literals_index, shared_index, inlinings_index; /* in deoptimization data */
	uint16_t first_data_mode; /* of relocations; 0 if Maglev's are not known */
	uint16_t safepoints_start; /* from the end of the instructions */
	uint16_t bytecode_count; /* 0 if their sizes are not known */
	uint8_t bytecode_sizes[3 * OPD_V8_MAX_BYTECODES]; /* all, for each width of operands */
};

struct opd_v8_function_key {
	uint64_t shared, stamp;
};

/* Where in the source the code from an offset onwards came from. */
struct opd_v8_position {
	int32_t code_offset;
	uint32_t source; /* one more than the index of a character; 0 if not known */
	uint32_t inlining; /* one more than its index; 0 in the outer function */
};

/* As a `source`: the code may also be that of something which the function inlined. */
#define OPD_V8_MAYBE_INLINED UINT32_MAX

struct opd_v8_positions OP_VEC_BODY(struct opd_v8_position);

struct opd_v8_inlining {
	struct opd_v8_function_key function;
	struct opd_v8_position call;
};

/* A call, and where it returns to instead once its code has been deoptimized. */
struct opd_v8_call {
	int32_t return_offset, exit_offset;
};

struct opd_v8_calls OP_VEC_BODY(struct opd_v8_call);

enum opd_v8_code_kind {
	OPD_V8_NO_CODE, /* a range that was searched in vain */
	OPD_V8_STUB,
	OPD_V8_REGEXP,
	OPD_V8_BASELINE,
	OPD_V8_OPTIMIZED,
};

struct opd_v8_code {
	uint64_t start, end;
	enum opd_v8_code_kind kind;
	uint64_t fingerprint, checked_round;
	/* Of optimized code. Baseline code names only its bytecode. */
	struct opd_v8_function_key function;
	uint64_t bytecode;
	bool is_maglev;
	/* In baseline code, `source` is one more than an offset in the bytecode. */
	struct opd_v8_positions positions;
	OP_VEC(struct opd_v8_inlining) inlinings;
};

/* The lines of a script, which may take several samples to read. */
struct opd_v8_script {
	uint64_t address, id;
	uint32_t read_length;
	uint16_t last_character;
	struct op_u32_vec line_starts; /* of all but the first */
};

struct opd_v8 {
	OP_VEC(struct opd_v8_code) codes; /* in order, and apart */
	OP_VEC(struct opd_v8_script) scripts;
	size_t size; /* of what those hold */
	struct opd_read_cache *cache; /* while one function or piece of code is read; else NULL */
};

/* layout.c */
bool opd_v8_inspect(struct opd_exports *file, struct opd_vm_build *build);

/* heap.c */
/* Objects are read through this cache from now on. NULL ends that. */
void opd_v8_use_cache(struct opd_vm *vm, struct opd_read_cache *cache);
/* Due before anything is read again to see whether it has changed. */
void opd_v8_read_afresh(struct opd_vm *vm);
bool opd_v8_read(struct opd_vm *vm, uint64_t runtime_addr, void *ret, size_t size);
/* Each of these takes an object's tagged address, and fails or gives 0 for what is no object. */
uint64_t opd_v8_field(struct opd_vm *vm, uint64_t object, size_t offset);
uint32_t opd_v8_field32(struct opd_vm *vm, uint64_t object, size_t offset);
/* A field that holds a small integer. */
int32_t opd_v8_smi(struct opd_vm *vm, uint64_t object, size_t offset);
/* UINT16_MAX if it has none. */
uint16_t opd_v8_type(struct opd_vm *vm, uint64_t object);
/* Of any array of objects, weak or not. */
uint64_t opd_v8_element(struct opd_vm *vm, uint64_t array, uint32_t index);
/* The contents of an array of bytes, which begin at the offset `start`. */
bool opd_v8_read_bytes(struct opd_vm *vm, uint64_t array, size_t start, struct op_buf *ret);
/* -1 if it is no string. */
int32_t opd_v8_string_length(struct opd_vm *vm, uint64_t string);
bool opd_v8_read_characters(struct opd_vm *vm, uint64_t string, uint32_t from, uint32_t count,
			    uint16_t *ret);
/* Appends it as UTF-8, cut if it is very long. */
bool opd_v8_read_text(struct opd_vm *vm, uint64_t string, struct op_buf *ret);

/* positions.c */
bool opd_v8_decode_positions(struct op_cursor table, struct opd_v8_positions *ret);
bool opd_v8_decode_baseline(const struct opd_v8_layout *layout, struct op_cursor table,
			    struct op_cursor bytecode, struct opd_v8_positions *ret);
struct opd_v8_position opd_v8_unpack_position(uint64_t packed);
/* All zeros if none is at or before the offset. */
struct opd_v8_position opd_v8_position_at(const struct opd_v8_position *positions, size_t count,
					  int64_t code_offset);

/* safepoints.c. These return false if the table makes no sense. */
bool opd_v8_read_calls(struct opd_vm *vm, const struct opd_v8_code *code, struct opd_v8_calls *ret);
/* Gives each exit the position of its call. */
bool opd_v8_position_exits(const struct opd_v8_calls *calls, struct opd_v8_positions *positions);

/* maglev.c. For code that has its inlinings. It gets no positions if its tables cannot be read. */
void opd_v8_find_maglev_positions(struct opd_vm *vm, struct op_cursor relocations,
				  const struct opd_v8_calls *calls, struct opd_v8_code *code);

/* functions.c */
/* The key that a SharedFunctionInfo has now; zeros if it is none. */
struct opd_v8_function_key opd_v8_key_of(struct opd_vm *vm, uint64_t shared);
/* NULL if it has gone. */
struct opd_function *opd_v8_function(struct opd_vm *vm, struct opd_v8_function_key key);
/* Such as Array.prototype.map, which has a frame but no script. */
bool opd_v8_is_builtin(const struct opd_function *function);
/* Of the BytecodeArray that a SharedFunctionInfo has now, or 0. */
uint64_t opd_v8_bytecode_of(struct opd_vm *vm, uint64_t shared);
/* Each gives 0 for a place that is not in the function. */
uint32_t opd_v8_line_of_source(const struct opd_function *function, uint32_t source);
uint32_t opd_v8_line_of_bytecode(const struct opd_function *function, int64_t offset);

/* code.c. What lies at an address now, or NULL. It is good until the next call. */
const struct opd_v8_code *opd_v8_code_at(struct opd_vm *vm, uint64_t runtime_addr);
void opd_v8_forget(struct opd_vm *vm);

extern const struct opd_language opd_v8;

void opd_v8_capture_blocked(struct opd_late_state *state);

#endif
