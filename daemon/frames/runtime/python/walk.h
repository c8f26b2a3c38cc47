/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The walk of one thread's Python frames. It is compiled twice: as a BPF program, and for late.h.
 * So its loops are bounded, and it goes in turns, between which all that it knows is in one place.
 *
 * The thread's state is found in the interpreters' lists, which needs no thread-local storage and
 * no disassembly. Each call of the interpreter leaves an object on the C stack, whose address says
 * which native frame that call is: a CFrame in 3.10 and 3.11, and an entry frame from 3.12.
 *
 * The includer defines is_sampled_thread(), recall_thread() and remember_thread().
 */
#ifndef OPD_FRAMES_RUNTIME_PYTHON_WALK_H
#define OPD_FRAMES_RUNTIME_PYTHON_WALK_H

#include "daemon/frames/runtime/mix.h"
#include "daemon/frames/runtime/python/layout.h"

enum {
	THREADS_IN_A_TURN = 256,
	FRAMES_IN_A_TURN = 32,
	THREADS_NOT_WORTH_REMEMBERING = 8,
	SHORT_TEXT_WORDS = 8,
	HASHED_WORDS = 32, /* at the end of a name or a path */
	MAX_TEXT_SIZE = 4096,
	/* Names are added only this far into a capture, so that they never crowd out frames. */
	ROOM_FOR_NAMES = 5120,
	FIRST_OWNER_ON_C_STACK = 3, /* FRAME_OWNED_BY_CSTACK; from 3.14, _BY_INTERPRETER */
};

struct text {
	uint64_t address;
	uint32_t size, width; /* in bytes; a width of 0 is no string */
};

struct code {
	uint64_t name_object, file_object, lines_object, copies, stamp;
	struct text name, file;
	uint32_t first_line, file_hash;
};

struct walk {
	uint64_t interpreter, thread; /* where the search has come to */
	uint64_t frame, cframe; /* the next; `frame` is 0 while the search goes on */
	uint32_t threads_seen;
	struct code code; /* of the last frame */
	uint64_t words[HASHED_WORDS];
	/* Of the object that was read last. The verifier takes it for room after `words` too. */
	uint8_t fields[256 + 8];
};

OPD_INLINE uint64_t field(const struct walk *walk, uint8_t offset)
{
	return *(const uint64_t *)(const void *)(walk->fields + (offset & ~7));
}

OPD_INLINE uint32_t field32(const struct walk *walk, uint8_t offset)
{
	return *(const uint32_t *)(const void *)(walk->fields + (offset & ~3));
}

/* Finds a str's characters, and returns a hash of the last of them; 0 if it cannot be read. */
OPD_INLINE uint32_t read_text(struct opd_state *state, struct walk *walk, uint64_t object,
			      struct text *ret)
{
	const struct opd_python_layout *layout = opd_layout(state);

	opd_read(walk->fields, layout->ascii_data, object);

	uint64_t length = field(walk, layout->string_length), hash = length;
	uint32_t bits = field32(walk, layout->string_state) >> (layout->kind_shift & 15);
	uint32_t width = bits & 7, is_compact = bits & 8, is_ascii = bits & 16;
	uint64_t size = length * width,
		 tail = size < sizeof(walk->words) ? size : sizeof(walk->words);

	ret->width = 0;
	if (!is_compact || !width || length > MAX_TEXT_SIZE)
		return 0;
	ret->address = object + (is_ascii ? layout->ascii_data : layout->wide_data);
	ret->size = (uint32_t)size;
	__builtin_memset(walk->words, 0, sizeof(walk->words));
	if (!opd_read(walk->words, tail & 511, ret->address + size - tail))
		return 0;
	ret->width = width;
#pragma GCC unroll 8
	for (int i = 0; i < SHORT_TEXT_WORDS; i++)
		hash = opd_mix(hash, walk->words[i]);
	if (size > SHORT_TEXT_WORDS * sizeof(uint64_t))
#pragma GCC unroll 24
		for (int i = SHORT_TEXT_WORDS; i < HASHED_WORDS; i++)
			hash = opd_mix(hash, walk->words[i]);
	return (uint32_t)hash | 1;
}

/*
 * A bytes object keeps its hash just before its data, and from 3.10 the compiler has hashed each
 * table of lines. One that has no hash, such as a frozen module's, need not be in memory.
 */
OPD_INLINE uint64_t hash_of_lines(struct opd_state *state, const struct code *code)
{
	const struct opd_python_layout *layout = opd_layout(state);
	uint64_t hash = opd_peek(code->lines_object + layout->bytes_data - sizeof(hash));

	return hash == UINT64_MAX ? 0 : hash;
}

/*
 * Fills in `walk->code`. A freed code object's address is soon another's, often with the very same
 * pointers in it, so the stamp has to cover the characters and the lines too.
 */
OPD_INLINE bool read_code(struct opd_state *state, struct walk *walk, uint64_t address)
{
	const struct opd_python_layout *layout = opd_layout(state);
	struct code *code = &walk->code;
	uint64_t last_file = code->file_object;

	if (!opd_read(walk->fields, layout->code_size, address))
		return false;
	code->name_object = field(walk, layout->code_name);
	code->file_object = field(walk, layout->code_file);
	code->lines_object = field(walk, layout->code_lines);
	code->copies = field(walk, layout->code_copies);
	code->first_line = field32(walk, layout->code_first_line);

	/* From 3.11 a code object has its length where a bytes object does. */
	uint64_t shape = opd_mix(field(walk, layout->bytes_size), code->first_line);

	code->stamp = opd_mix(opd_mix(opd_mix(shape, code->name_object), code->file_object),
			      code->lines_object)
		      << 32;
	if (code->file_object != last_file)
		code->file_hash = read_text(state, walk, code->file_object, &code->file);

	uint32_t name_hash = read_text(state, walk, code->name_object, &code->name);

	if (name_hash && code->file_hash)
		code->stamp |= (uint32_t)opd_mix(opd_mix(hash_of_lines(state, code), name_hash),
						 code->file_hash) |
			       1;
	return true;
}

/* Appends the names of `walk->code`, or nothing. */
OPD_INLINE bool append_names(struct opd_state *state, const struct walk *walk)
{
	const struct opd_python_layout *layout = opd_layout(state);
	const struct code *code = &walk->code;
	uint16_t used = state->capture.size;
	struct opd_python_names *head = opd_append(state, sizeof(*head));

	if (!head || !opd_append_memory(state, code->name.address, code->name.size) ||
	    !opd_append_memory(state, code->file.address, code->file.size)) {
		state->capture.size = used;
		return false;
	}

	uint64_t size = opd_peek(code->lines_object + layout->bytes_size);

	head->first_line = code->first_line;
	head->name_size = (uint16_t)code->name.size;
	head->file_size = (uint16_t)code->file.size;
	head->lines_size = (uint16_t)size;
	head->name_width = (uint8_t)code->name.width;
	head->file_width = (uint8_t)code->file.width;
	head->has_lines =
		size && opd_append_memory(state, code->lines_object + layout->bytes_data, size);
	return true;
}

OPD_INLINE struct opd_python_item *append_item(struct opd_state *state, uint32_t kind,
					       uint64_t address)
{
	struct opd_python_item *item = opd_append(state, sizeof(*item));

	if (item)
		*item = (struct opd_python_item){ .address = address, .kind = kind };
	return item;
}

/* Up to 3.10 a frame has the instruction's index, and later its address. */
OPD_INLINE int32_t instruction_of(struct opd_state *state, const struct walk *walk,
				  uint64_t address, uint64_t instruction, uint32_t copy)
{
	const struct opd_python_layout *layout = opd_layout(state);

	if (layout->minor <= 10)
		return (int32_t)(uint32_t)(instruction << (layout->minor == 10));
	/* Without the GIL, each thread runs a copy of the bytecode. Their list follows its size. */
	if (layout->code_copies)
		return (int32_t)(instruction -
				 opd_peek(walk->code.copies + 8 + 8 * (uint64_t)copy));
	return (int32_t)(instruction - address - layout->code_bytecode);
}

/* For the frame in `walk->fields`. */
OPD_INLINE bool append_frame(struct opd_state *state, struct walk *walk)
{
	const struct opd_python_layout *layout = opd_layout(state);
	/* From 3.14 the low bits say whether the reference is counted. */
	uint64_t address = field(walk, layout->frame_code) & ~(uint64_t)3;
	uint64_t instruction = field(walk, layout->frame_instruction);
	uint32_t copy = field32(walk, layout->frame_copy);

	if (!read_code(state, walk, address))
		return false;
	/*
	 * From 3.13, __init__ is called through a frame of _Py_InitCleanup, which is no script's.
	 */
	if (walk->code.name_object == walk->code.file_object && layout->minor >= 13)
		return true;

	uint64_t stamp = walk->code.stamp;
	struct opd_python_item *item = append_item(state, OPD_PYTHON_FRAME, address);

	if (!item)
		return false;
	item->stamp = stamp;
	item->instruction = instruction_of(state, walk, address, instruction, copy);
	if (!(stamp & 1) || state->capture.size > ROOM_FOR_NAMES ||
	    !opd_is_new(state, address, stamp))
		return true;
	if (append_names(state, walk))
		item->kind = OPD_PYTHON_NAMED_FRAME;
	else
		opd_keep_new(state, address, stamp);
	return true;
}

/* Ends a run of frames, up to 3.11. */
OPD_INLINE bool leave_cframe(struct opd_state *state, struct walk *walk)
{
	const struct opd_python_layout *layout = opd_layout(state);

	if (!walk->cframe)
		return true;
	if (!append_item(state, OPD_PYTHON_ENTRY, walk->cframe))
		return false;
	walk->cframe = opd_peek(walk->cframe + layout->cframe_previous);
	/* A CFrame is in use for a few instructions before it is filled in. */
	return layout->minor == 10 || opd_peek(walk->cframe + layout->cframe_frame) == walk->frame;
}

OPD_INLINE bool take_frame(struct opd_state *state, struct walk *walk)
{
	const struct opd_python_layout *layout = opd_layout(state);
	uint64_t frame = walk->frame;

	if (!opd_read(walk->fields, layout->frame_size, frame))
		return false;

	uint8_t entry = walk->fields[layout->frame_entry];

	walk->frame = field(walk, layout->frame_previous);
	if (layout->minor >= 12 && entry >= FIRST_OWNER_ON_C_STACK)
		return append_item(state, OPD_PYTHON_ENTRY, frame);
	if (!append_frame(state, walk))
		return false;
	return layout->minor >= 12 || (layout->minor == 11 && !entry) || leave_cframe(state, walk);
}

/* Sets `walk->frame` if this is the sampled thread's state, and it has frames. */
OPD_INLINE bool try_thread(struct opd_state *state, struct walk *walk, uint64_t thread)
{
	const struct opd_python_layout *layout = opd_layout(state);

	if (!is_sampled_thread(state, thread))
		return false;

	uint64_t cframe = layout->thread_cframe ? opd_peek(thread + layout->thread_cframe) : 0;

	walk->frame = opd_peek(layout->thread_frame ? thread + layout->thread_frame :
						      cframe + layout->cframe_frame);
	walk->cframe = cframe;
	return walk->frame;
}

/* Returns whether there is more to search. */
OPD_INLINE bool search_threads(struct opd_state *state, struct walk *walk)
{
	const struct opd_python_layout *layout = opd_layout(state);

	for (int i = 0; i < THREADS_IN_A_TURN; i++) {
		if (!walk->thread) {
			if (!walk->interpreter)
				return false;
			walk->thread = opd_peek(walk->interpreter + layout->interpreter_threads);
			walk->interpreter = opd_peek(walk->interpreter + layout->interpreter_next);
			continue;
		}
		if (try_thread(state, walk, walk->thread))
			break;
		walk->thread = opd_peek(walk->thread + layout->thread_next);
		walk->threads_seen++;
	}
	if (walk->frame && walk->threads_seen > THREADS_NOT_WORTH_REMEMBERING)
		remember_thread(state, walk->thread);
	return !walk->frame;
}

OPD_INLINE void begin_walk(struct opd_state *state, struct walk *walk)
{
	const struct opd_python_layout *layout = opd_layout(state);
	uint64_t thread = recall_thread(state);

	walk->thread = walk->frame = walk->code.file_object = 0;
	walk->threads_seen = walk->code.file_hash = 0;
	if (!thread || !try_thread(state, walk, thread))
		walk->interpreter = opd_peek(state->capture.load_bias + layout->interpreters_vaddr);
}

/* Returns whether it needs another turn. */
OPD_INLINE bool walk_turn(struct opd_state *state, struct walk *walk)
{
	if (!walk->frame && search_threads(state, walk))
		return true;
	for (int i = 0; i < FRAMES_IN_A_TURN && walk->frame; i++) {
		if (take_frame(state, walk))
			continue;
		append_item(state, OPD_PYTHON_BROKEN, 0);
		return false;
	}
	return walk->frame;
}

#endif
