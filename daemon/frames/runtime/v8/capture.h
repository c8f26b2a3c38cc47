/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What V8's capture program is told, and what it sends. A frame of JavaScript holds its closure,
 * which is young and may be gone in milliseconds. So the program follows the frame pointers, and
 * goes from each closure to its SharedFunctionInfo, which is old and seldom moves.
 */
#ifndef OPD_FRAMES_RUNTIME_V8_CAPTURE_H
#define OPD_FRAMES_RUNTIME_V8_CAPTURE_H

#include <stdbool.h>
#include <stdint.h>

/* Offsets that all known versions share. They count from an object's start, without its tag. */
enum {
	OPD_V8_MAP_TYPE = 12,
	OPD_V8_SCRIPT_ID = 64,
	OPD_V8_DEBUG_INFO_SCRIPT = 24,
};

struct opd_v8_plan {
	uint16_t first_closure_type, closure_type_count, debug_info_type, bytecode_type;
	uint16_t closure_shared, shared_script, shared_literal_id;
};

/*
 * The stack around a frame pointer, which points to `caller_fp`. It is alike on x86-64 and arm64.
 */
struct opd_v8_slots {
	uint64_t bytecode_offset, bytecode; /* of an interpreted frame */
	uint64_t argument_count, closure;
	uint64_t context; /* or else the type of a frame that is not JavaScript's */
	uint64_t caller_fp, return_addr;
};

/* A capture is this, and then a frame for each function of a script, the innermost first. */
struct opd_v8_head {
	uint64_t pc, instruction; /* where the thread was, and the eight bytes there */
	uint64_t first_fp, last_fp; /* of the frames that were looked at */
};

struct opd_v8_frame {
	uint64_t fp, return_addr;
	uint64_t runtime_addr; /* within its call, or where the thread was */
	uint64_t shared; /* 0 if it could not be read */
	uint64_t stamp;
	/* These count from the tagged address of the bytecode, and are 0 where there is none. */
	uint32_t saved_offset; /* as of the function's last call */
	uint32_t live_offset; /* in the interpreter's register */
};

/* V8 adds one to an object's address. */
static inline bool opd_v8_is_object(uint64_t word)
{
	return (word & 7) == 1 && !(word >> 52);
}

/*
 * An isolate numbers its scripts, and a script its functions, so no two functions have one stamp.
 */
static inline uint64_t opd_v8_stamp(uint64_t script_id_word, uint32_t literal_id)
{
	return script_id_word >> 32 << 32 | literal_id;
}

#endif
