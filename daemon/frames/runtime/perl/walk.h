/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Perl's frames, at the moment of a sample. An interpreter has a chain of stacks of contexts, and
 * those of subs and evals are linked through each. A context has the statement (COP) that made it,
 * which is where its caller stands. Names are short, so every capture carries its own.
 */
#ifndef OPD_FRAMES_RUNTIME_PERL_WALK_H
#define OPD_FRAMES_RUNTIME_PERL_WALK_H

/* It comes after capture.bpf.h, or after blocked.h. */
#include "daemon/frames/runtime/perl/layout.h"

enum { CXP_EVAL_BLOCK = 0x40, CXP_REGEX_BLOCK = 0x80 };
enum { SVT_CV = 13, SVT_FORMAT, SVF_HAS_AUX = 0x2000000, CVF_NAMED = 0x8000, OP_TYPE_MASK = 511 };

/* glibc on x86-64 keeps the first 32 keys' values here, each after an odd number. */
enum { PTHREAD_KEYS = 0x310, PTHREAD_KEY_COUNT = 32 };

enum { STEPS_IN_A_TURN = 32, MAX_PATH_SIZE = 512 };

struct walk {
	uint64_t stack, contexts;
	uint64_t cop; /* where the next frame stands */
	uint64_t last_cop, last_cv;
	int32_t index; /* of the next context; -1 at the end of this stack */
	bool is_calling; /* the next frame is at a call of its own, so `cop` is surely its */
};

OPD_INLINE uint64_t find_interpreter(const struct opd_state *state)
{
	const struct opd_perl_layout *layout = opd_layout(state);
	uint64_t bias = state->capture.load_bias, thread = state->thread_pointer;

	if (thread && layout->context_offset)
		return opd_peek(thread + (uint64_t)layout->context_offset);

	uint64_t key = layout->key_vaddr ? opd_peek32(bias + layout->key_vaddr) : PTHREAD_KEY_COUNT;
	uint64_t slot = thread + PTHREAD_KEYS + 16 * key;

	if (key < PTHREAD_KEY_COUNT && (opd_peek(slot) & ~0xfffeULL) == 1)
		return opd_peek(slot + 8);
	/* Only the first thread has its stack above its thread pointer. */
	return thread < state->regs[OPD_SP] ? opd_peek(bias + layout->first_vaddr) : 0;
}

OPD_INLINE void enter_stack(struct walk *walk, uint64_t stack)
{
	walk->stack = stack;
	walk->contexts = opd_peek(stack + STACK_CONTEXTS);
	walk->index = (int32_t)opd_peek32(stack + STACK_TOP_SUB);
}

OPD_INLINE uint64_t context_at(const struct walk *walk, int32_t index)
{
	return walk->contexts + (uint64_t)index * CONTEXT_SIZE;
}

OPD_INLINE bool begin_walk(const struct opd_state *state, struct walk *walk)
{
	uint64_t interpreter = find_interpreter(state);

	if (!interpreter)
		return false;
	enter_stack(walk, opd_peek(interpreter + INTERPRETER_STACK));
	walk->cop = opd_peek(interpreter + INTERPRETER_COP);
	walk->last_cop = walk->last_cv = 0;
	walk->is_calling = false;

	int32_t top = (int32_t)opd_peek32(walk->stack + STACK_TOP);

	/* A sub that is returning has left the chain while its statement is still the current. */
	if (top > walk->index && (opd_peek32(context_at(walk, top)) & CXT_MASK) == CXT_SUB)
		walk->cop = opd_peek(context_at(walk, top) + CONTEXT_COP);
	return walk->contexts && walk->cop;
}

OPD_INLINE struct opd_perl_item *append_item(struct opd_state *state, uint16_t kind)
{
	struct opd_perl_item *item = opd_append(state, sizeof(*item));

	if (item)
		*item = (struct opd_perl_item){ .kind = kind };
	return item;
}

/* These return the size, or 0 if there is no such text. */
OPD_INLINE uint16_t append_key(struct opd_state *state, uint64_t key)
{
	uint64_t size = opd_peek32(key + KEY_LENGTH) + 2ULL;

	return opd_append_memory(state, key + KEY_TEXT, size) ? (uint16_t)size : 0;
}

OPD_INLINE uint16_t append_path(struct opd_state *state, uint64_t path)
{
	uint16_t used = state->capture.size;
	void *room = opd_append(state, MAX_PATH_SIZE);
	long size = room ? opd_read_string(room, MAX_PATH_SIZE, path) : 0;

	if (size < 0 || size == MAX_PATH_SIZE)
		size = 0;
	state->capture.size = (uint16_t)(used + ((size + 7) & ~7));
	return (uint16_t)size;
}

OPD_INLINE uint64_t name_of_stash(uint64_t stash)
{
	uint64_t body = opd_peek(stash), name = opd_peek(body + STASH_NAME);

	if (!(opd_peek32(stash + SV_FLAGS) & SVF_HAS_AUX))
		return 0;
	return opd_peek32(body + STASH_NAME_COUNT) ? opd_peek(name) : name;
}

/*
 * Each sub has its ops in a chain of slabs of its own, and this is the first. An op lies in a slot,
 * whose second 16 bits say how many words it is from its slab's first slot.
 */
OPD_INLINE uint64_t owner_of(uint64_t op)
{
	uint64_t slot = op - SLOT_OP;

	return opd_peek(slot - 8ULL * (opd_peek32(slot) >> 16) - SLAB_SLOTS + SLAB_HEAD);
}

OPD_INLINE bool append_sub(struct opd_state *state, struct walk *walk, uint64_t context)
{
	uint64_t cv = opd_peek(context + CONTEXT_CV), cop = walk->cop;
	uint8_t type = (uint8_t)opd_peek32(cv + SV_FLAGS);

	if (type != SVT_CV && type != SVT_FORMAT)
		return false;
	if (cv == walk->last_cv && cop == walk->last_cop)
		return append_item(state, OPD_PERL_SAME);
	walk->last_cv = cv;
	walk->last_cop = cop;

	struct opd_perl_item *item = append_item(state, OPD_PERL_SUB);
	uint64_t body = opd_peek(cv), start = opd_peek(body + CV_START);
	uint64_t name = opd_peek(body + CV_GV), stash = opd_peek(body + CV_STASH);

	if (!item)
		return false;

	/*
	 * The current statement is another sub's until this one comes to its first, after a call or
	 * a goto; and while a die unwinds it. A destructor may be called at such a time too.
	 */
	bool is_foreign = !walk->is_calling && owner_of(cop) != owner_of(start);

	if ((opd_peek32(start + OP_TYPE) ^ opd_peek32(cop + OP_TYPE)) & OP_TYPE_MASK)
		start = 0;
	if (is_foreign)
		cop = start;
	if (!(opd_peek32(body + CV_FLAGS) & CVF_NAMED)) {
		uint64_t gv = opd_peek(name);

		name = opd_peek(gv + GV_NAME);
		stash = opd_peek(gv + GV_STASH);
	}
	item->line = opd_peek32(cop + COP_LINE);
	item->first_line = opd_peek32(start + COP_LINE);
	item->package_size = append_key(state, name_of_stash(stash));
	item->name_size = append_key(state, name);
	item->file_size = append_path(state, opd_peek(cop ? cop + COP_FILE : body + CV_FILE));
	return true;
}

OPD_INLINE bool append_top_level(struct opd_state *state, struct walk *walk, uint16_t kind)
{
	struct opd_perl_item *item = append_item(state, kind);

	if (!item)
		return false;
	item->line = opd_peek32(walk->cop + COP_LINE);
	item->file_size = append_path(state, opd_peek(walk->cop + COP_FILE));
	walk->last_cv = 0;
	return true;
}

OPD_INLINE bool take_context(struct opd_state *state, struct walk *walk)
{
	uint64_t context = context_at(walk, walk->index), cop = opd_peek(context + CONTEXT_COP);
	int32_t previous = (int32_t)opd_peek32(context + CONTEXT_PREVIOUS_SUB);
	uint32_t flags = opd_peek32(context), type = flags & CXT_MASK;

	if (previous >= walk->index || type < CXT_SUB || type > CXT_EVAL)
		return false;
	walk->index = previous;
	/* A block of eval, or of code in a regex, is a part of the sub around it. */
	if (type == CXT_EVAL && flags & CXP_EVAL_BLOCK)
		return true;
	if (type != CXT_SUB || !(flags & CXP_REGEX_BLOCK)) {
		if (type != CXT_EVAL ?
			    !append_sub(state, walk, context) :
			    cop != walk->cop && !append_top_level(state, walk, OPD_PERL_FILE))
			return false;
		walk->cop = cop;
	}
	/* What C has called has no op to return to. */
	walk->is_calling = opd_peek(context + CONTEXT_RETURN);
	return walk->is_calling || append_item(state, OPD_PERL_ENTRY);
}

/* Returns whether there is another stack. */
OPD_INLINE bool leave_stack(struct opd_state *state, struct walk *walk)
{
	uint64_t previous = opd_peek(walk->stack + STACK_PREVIOUS);

	if (!previous) {
		append_top_level(state, walk, OPD_PERL_MAIN);
		return false;
	}
	/* The block of a sort runs in a loop of its own, with no context of a sub. */
	if ((int32_t)opd_peek32(walk->stack + STACK_TOP) >= 0 &&
	    (opd_peek32(walk->contexts) & CXT_MASK) == CXT_NULL)
		append_item(state, OPD_PERL_ENTRY);
	enter_stack(walk, previous);
	return true;
}

OPD_CAPTURE_PROGRAM(state)
{
	struct walk *walk = (struct walk *)state->saved;

	if (!state->turn && !begin_walk(state, walk))
		return OPD_CAPTURE_DONE;
	for (int i = 0; i < STEPS_IN_A_TURN && !state->capture.is_cut; i++) {
		if (walk->index < 0) {
			if (!leave_stack(state, walk))
				return OPD_CAPTURE_DONE;
		} else if (!take_context(state, walk)) {
			append_item(state, OPD_PERL_BROKEN);
			return OPD_CAPTURE_DONE;
		}
	}
	return state->capture.is_cut ? OPD_CAPTURE_DONE : OPD_CAPTURE_AGAIN;
}

#endif
