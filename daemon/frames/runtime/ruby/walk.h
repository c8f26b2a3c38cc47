/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Ruby's frames, at the moment of a sample. Each thread and fiber has an execution context, with
 * an array of control frames that grows downwards. A frame has an instruction sequence (iseq) and
 * a place in it, or else the entry of a method that is written in C.
 */
#ifndef OPD_FRAMES_RUNTIME_RUBY_WALK_H
#define OPD_FRAMES_RUNTIME_RUBY_WALK_H

/* It comes after capture.bpf.h, or after blocked.h. */
#include "daemon/frames/runtime/ruby/layout.h"

/* The starts of Ruby's structures, and offsets in them, which are the same from 3.1 to 4.0. */
struct context {
	uint64_t stack, stack_words, frame, tag;
};

struct control_frame {
	uint64_t pc, sp, iseq, self, environment;
};

struct internal_object {
	uint64_t flags, unused, body; /* an iseq, or a method's entry and its definition */
};

struct body {
	uint32_t type, code_words;
	uint64_t code, parameters[6], path, base_label, label;
	uint32_t first_line; /* up to 3.1, a tagged integer */
};

struct line_table {
	uint64_t entries, unused;
	uint32_t count;
	uint64_t ranks;
};

enum { DEFINITION_NAME = 32, ENVIRONMENT_METHOD = -16, LINE_ENTRY_SIZE = 12 };
enum { INTERNAL_TYPE = 0xf01f, INTERNAL_METHOD = 0x601a, INTERNAL_ISEQ = 0x701a };

/* The flags of a frame are the word at which its environment points. */
enum { FRAME_IS_ENTRY = 0x20, FRAME_IS_C = 0x80, FRAME_MAGIC = 0x7fff0001 };
enum { MAGIC_TOP = 0x44440001, MAGIC_C_METHOD = 0x55550001, MAGIC_DUMMY = 0x79990001 };

/* The dynamic thread vector, as glibc has it. Ruby is among the first modules in it. */
#ifdef OPD_HAS_X86_REGISTERS
enum { THREAD_VECTOR = 8 };
#else
enum { THREAD_VECTOR = 0 };
#endif
enum { MODULE_SIZE = 16, MAX_MODULES = 12, MAX_TRIES = 64 };

enum { STEPS_IN_A_TURN = 32 };

struct walk {
	uint64_t frame, last;
};

/* Every context's outermost frame is a dummy, which tells it from another module's variable. */
OPD_INLINE bool enter_context(struct opd_state *state, struct walk *walk, uint64_t addr)
{
	const struct opd_ruby_layout *layout = opd_layout(state);
	struct control_frame last;
	struct context context;

	if (!addr || !opd_read(&context, sizeof(context), addr))
		return false;
	walk->frame = context.frame;
	walk->last = context.stack + 8 * context.stack_words - layout->frame_size;
	if (walk->frame < context.stack || walk->frame > walk->last ||
	    !opd_read(&last, sizeof(last), walk->last) ||
	    (opd_peek(last.environment) & FRAME_MAGIC) != MAGIC_DUMMY)
		return false;

	struct opd_ruby_item *item = opd_append(state, sizeof(*item));

	if (item)
		*item = (struct opd_ruby_item){ OPD_RUBY_THREAD, .key = context.tag };
	return true;
}

/* A thread that has given up the global lock is not the running one, so each is asked itself. */
OPD_INLINE bool begin_walk(struct opd_state *state, struct walk *walk)
{
	const struct opd_ruby_layout *layout = opd_layout(state);
	uint64_t vector = opd_peek(state->thread_pointer + THREAD_VECTOR);

	for (uint32_t try = 0; try < MAX_TRIES; try++) {
		uint32_t words = *(const volatile uint32_t *)&layout->context_words;
		uint64_t module = 1 + try / words, word = try % words;
		uint64_t variables =
			module <= MAX_MODULES ? opd_peek(vector + module * MODULE_SIZE) : 0;

		if (variables &&
		    enter_context(state, walk,
				  opd_peek(variables + layout->context_offset + 8 * word)))
			return true;
	}
	return false;
}

/*
 * How many entries of a table of lines begin at or before a position. Ruby has the answers for the
 * first 54, nine to a word. Then each 512 positions have a count so far, a word of counts for
 * each further 64, and a bit for each position.
 */
OPD_INLINE uint64_t rank_of(uint64_t ranks, uint64_t position)
{
	if (position < 54)
		return opd_peek(ranks + position / 9 * 8) >> position % 9 * 7 & 127;
	position -= 54;

	uint64_t block = ranks + 48 + position / 512 * 80, word = position / 64 % 8;
	uint64_t bits = opd_peek(block + 16 + 8 * word) << (63 - position % 64);

	return opd_peek32(block) + (word ? opd_peek(block + 8) >> (word - 1) * 9 & 511 : 0) +
	       (uint64_t)__builtin_popcountll(bits);
}

/* The pc is already past the instruction that runs. */
OPD_INLINE uint32_t line_at(uint64_t table_addr, const struct body *body, uint64_t pc)
{
	uint64_t position = (pc - body->code) / 8;
	struct line_table lines;

	if (position > body->code_words || !opd_read(&lines, sizeof(lines), table_addr))
		return 0;

	uint64_t entry =
		lines.count > 1 ? rank_of(lines.ranks, position ? position - 1 : 0) - 1 : 0;

	return entry < lines.count ? opd_peek32(lines.entries + entry * LINE_ENTRY_SIZE) : 0;
}

OPD_INLINE struct opd_ruby_text text_at(const struct opd_ruby_layout *layout, uint64_t addr)
{
	struct opd_ruby_object object;

	opd_read(&object, sizeof(object), addr);
	return opd_ruby_text_of(layout, addr, &object);
}

/*
 * A path is a string; or an array of the path as it was given and the real one, which may be nil.
 */
OPD_INLINE uint64_t choose_path(uint64_t path)
{
	struct opd_ruby_object object;
	uint64_t both[2];

	opd_read(&object, sizeof(object), path);
	if ((object.flags & OPD_RUBY_TYPE) != OPD_RUBY_ARRAY)
		return path;
	opd_read(both, sizeof(both), opd_ruby_elements_of(path, &object));
	return both[1] > 4096 ? both[1] : both[0];
}

/* The texts are put together past the capture's end, and become a part of it if they are new. */
OPD_INLINE void identify(struct opd_state *state, struct opd_ruby_item *item)
{
	uint64_t used = *(volatile uint16_t *)&state->capture.size;
	uint64_t label_size = *(volatile uint8_t *)&item->label_size;
	uint64_t path_size = *(volatile uint16_t *)&item->path_size & OPD_RUBY_MAX_PATH;
	uint8_t *text = opd_scratch(state, used);

	if (used >= OPD_SCRATCH_LIMIT)
		return;
	/* An error is negative. A branch here would double the verifier's work on the hash. */
	item->lacks_label =
		(uint8_t)((uint64_t)opd_try_read(text, label_size, item->label_addr) >> 63);
	item->lacks_path =
		(uint8_t)((uint64_t)opd_try_read(text + label_size, path_size, item->path_addr) >>
			  63);
	__builtin_memset((uint64_t *)(text + label_size + path_size), 0, OPD_RUBY_HASH_STEP);
	item->key = opd_ruby_key(item, (const uint64_t *)text);
	if (!opd_is_new(state, item->key, 0))
		return;
	item->has_text = opd_append(state, item->label_size + item->path_size) != NULL;
	if (!item->has_text)
		opd_keep_new(state, item->key, 0);
}

OPD_INLINE void describe_code(struct opd_state *state, const struct control_frame *frame,
			      struct opd_ruby_item *item)
{
	const struct opd_ruby_layout *layout = opd_layout(state);
	struct internal_object iseq;
	struct body body;

	opd_read(&iseq, sizeof(iseq), frame->iseq);
	if ((iseq.flags & INTERNAL_TYPE) != INTERNAL_ISEQ ||
	    !opd_read(&body, sizeof(body), iseq.body))
		return;
	item->first_line = body.first_line >> layout->is_before_3_2;
	item->line = line_at(iseq.body + layout->body_lines, &body, frame->pc);

	struct opd_ruby_text text = text_at(layout, body.label);

	if (text.size - 1 >= OPD_RUBY_MAX_LABEL)
		return;
	item->label_addr = text.addr;
	item->label_size = (uint8_t)text.size;
	text = text_at(layout, choose_path(body.path));
	if (text.size > OPD_RUBY_MAX_PATH || !text.addr)
		return;
	item->path_addr = text.addr;
	item->path_size = (uint16_t)text.size;
	identify(state, item);
}

OPD_INLINE uint64_t name_of_c_method(const struct control_frame *frame)
{
	struct internal_object entry;

	opd_read(&entry, sizeof(entry),
		 opd_peek(frame->environment + (uint64_t)ENVIRONMENT_METHOD));
	if ((entry.flags & INTERNAL_TYPE) != INTERNAL_METHOD)
		return 0;
	return opd_peek(entry.body + DEFINITION_NAME);
}

OPD_INLINE bool take_frame(struct opd_state *state, uint64_t addr)
{
	struct control_frame frame;

	opd_read(&frame, sizeof(frame), addr);

	uint64_t flags = opd_peek(frame.environment), magic = flags & FRAME_MAGIC;
	bool is_sound = flags & 1 && !(flags >> 31) && magic >> 28;

	/* Blocks that are written in C, and the frame under which an extension is loaded. */
	if (is_sound && magic != MAGIC_C_METHOD &&
	    (flags & FRAME_IS_C || magic == MAGIC_DUMMY || (magic == MAGIC_TOP && !frame.pc)))
		return true;

	struct opd_ruby_item *item = opd_append(state, sizeof(*item));

	if (!item)
		return false;
	*item = (struct opd_ruby_item){ OPD_RUBY_BROKEN };
	if (!is_sound)
		return false;
	if (magic == MAGIC_C_METHOD) {
		item->kind = OPD_RUBY_C_METHOD;
		item->key = name_of_c_method(&frame);
	} else {
		item->kind = OPD_RUBY_CODE;
		item->is_entry = flags / FRAME_IS_ENTRY & 1;
		describe_code(state, &frame, item);
	}
	return true;
}

OPD_CAPTURE_PROGRAM(state)
{
	const struct opd_ruby_layout *layout = opd_layout(state);
	struct walk *walk = (struct walk *)state->saved;

	if (!state->turn && !begin_walk(state, walk))
		return OPD_CAPTURE_DONE;
	for (int i = 0; i < STEPS_IN_A_TURN; i++) {
		if (walk->frame >= walk->last || state->capture.is_cut ||
		    !take_frame(state, walk->frame))
			return OPD_CAPTURE_DONE;
		walk->frame += layout->frame_size;
	}
	return OPD_CAPTURE_AGAIN;
}

#endif
