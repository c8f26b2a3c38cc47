/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The walk along PHP's chain of frames, for BPF and for a reader outside the process.
 *
 * Without opcache each request frees its functions, and the next one puts others in their places.
 * So a function is known by its address together with a stamp of its names. PHP keeps a hash in
 * each name, but "ar" and "c0" have the same, so that is trusted only with the start of a long one.
 */
#ifndef OPD_FRAMES_RUNTIME_PHP_WALK_H
#define OPD_FRAMES_RUNTIME_PHP_WALK_H

#include "daemon/frames/runtime/mix.h"
#include "daemon/frames/runtime/php/layout.h"

enum { STEPS_IN_A_TURN = 32, MAX_TEXT_SIZE = 1000, MAX_MAIN_SIZE = 512 };
enum { MAX_TAIL_SIZE = 255, HASH_STEP = 32 };
/* Names leave room for frames. Those that do not fit are sent with later captures. */
enum { NAMES_ROOM = OPD_CAPTURE_MAX_SIZE / 2 };

/* What is the same in all versions. */
enum { OP_SIZE = 32, OP_LINE = 24, CLASS_NAME = 8, STRING_TEXT = 24, REQUEST_SCRIPT = 40 };
enum { INTERNAL_FUNCTION = 1, USER_FUNCTION = 2, EVAL_CODE = 4 };
enum { CALL_TOP = 1 << 17, ACC_TRAMPOLINE = 1 << 18 };
enum { TYPE_MASK = 15, IS_STRING = 6, IS_OBJECT = 8, STRING_IS_PERMANENT = 1 << 8 };

struct zend_frame {
	uint64_t op, call, return_value, function, object;
	uint32_t call_info, argument_count;
	uint64_t previous;
};

struct zend_function_head {
	uint8_t type, argument_flags[3];
	uint32_t flags;
	uint64_t name, scope;
};

struct zend_string_head {
	uint32_t references, type;
	uint64_t hash, size;
};

struct text {
	uint64_t addr;
	uint32_t size;
	uint8_t tail_size; /* so much of its end goes into the stamp */
};

struct function {
	struct text class, name, file;
	uint64_t stamp;
	uint32_t first_line, op_count;
	bool lacks_hash;
	bool is_temporary; /* some name of it may be freed while the process lives */
};

struct walk {
	uint64_t frame; /* the next one */
	uint64_t generator; /* unless there is this, whose frame is not in the chain */
	/* The VM keeps these in registers, and seldom stores the op. Each may be anything. */
	uint64_t frame_register, op_register;
	struct function function;
};

OPD_INLINE const struct opd_php_offsets *offsets_of(const struct opd_state *state)
{
	return &((const struct opd_php_layout *)opd_layout(state))->offsets;
}

/* The outermost frame does not tell the main script, since it may be of auto_prepend_file. */
OPD_INLINE void append_main(struct opd_state *state, uint64_t field)
{
	if (!opd_is_new(state, field, 0))
		return;

	struct opd_php_item *item = opd_append(state, sizeof(*item) + MAX_MAIN_SIZE);
	long size = item ? opd_read_string((char *)(item + 1), MAX_MAIN_SIZE, opd_peek(field)) : 0;

	state->capture.size = 0;
	if (size <= 0 || size == MAX_MAIN_SIZE)
		return;
	*item = (struct opd_php_item){ .line = (uint32_t)size, .flags = OPD_PHP_MAIN };
	state->capture.size = (uint16_t)(sizeof(*item) + (((uint64_t)size + 7) & ~7ULL));
}

OPD_INLINE void begin_walk(struct opd_state *state, struct walk *walk)
{
	const struct opd_php_layout *layout = opd_layout(state);

	walk->frame = opd_peek(state->capture.load_bias + layout->globals_vaddr +
			       layout->offsets.current_frame);
	walk->generator = 0;
	if (walk->frame)
		append_main(state,
			    state->capture.load_bias + layout->request_vaddr + REQUEST_SCRIPT);
}

/* The size is read afresh, so that the verifier sees all the ways here as alike. */
OPD_INLINE uint8_t *copy_tail(struct opd_state *state, uint8_t *to, const struct text *text,
			      long *errors)
{
	uint64_t size = *(const volatile uint8_t *)&text->tail_size;

	*errors |= opd_try_read(to, size, text->addr + text->size - size);
	return to + size;
}

/* Puts the ends of the names together past the capture's end, and adds them to the stamp. */
OPD_INLINE bool stamp_texts(struct opd_state *state, struct function *function)
{
	uint64_t used = *(volatile uint16_t *)&state->capture.size, stamp = function->stamp;
	uint8_t *start = opd_scratch(state, used), *end = start;
	const uint64_t *words = (const uint64_t *)start;
	long errors = 0;

	if (used >= OPD_SCRATCH_LIMIT)
		return false;
	end = copy_tail(state, end, &function->class, &errors);
	end = copy_tail(state, end, &function->name, &errors);
	end = copy_tail(state, end, &function->file, &errors);
	if (errors)
		return false;
	__builtin_memset((uint64_t *)end, 0, HASH_STEP);

	uint32_t size = (uint32_t)function->class.tail_size + function->name.tail_size +
			function->file.tail_size;

	for (uint32_t at = 0; at < 3 * MAX_TAIL_SIZE && at < size; at += HASH_STEP)
		for (int i = 0; i < HASH_STEP / 8; i++)
			stamp = opd_mix(stamp, *words++);
	function->stamp = stamp;
	return true;
}

OPD_INLINE bool read_string(struct opd_state *state, struct function *function, uint64_t string,
			    struct text *ret)
{
	struct zend_string_head head;

	if (!opd_read(&head, sizeof(head), string) || (head.type & TYPE_MASK) != IS_STRING ||
	    head.size > MAX_TEXT_SIZE)
		return false;
	*ret = (struct text){ string + STRING_TEXT, (uint32_t)head.size,
			      head.size < MAX_TAIL_SIZE ? (uint8_t)head.size : MAX_TAIL_SIZE };
	function->stamp = opd_mix(function->stamp, head.hash + head.size);
	function->lacks_hash |= !head.hash;
	function->is_temporary |= !(head.type & STRING_IS_PERMANENT);
	return true;
}

OPD_INLINE bool read_script_part(struct opd_state *state, struct opd_php_item *item,
				 struct function *function)
{
	const struct opd_php_offsets *offsets = offsets_of(state);
	uint64_t file_and_lines[2];

	item->code = opd_peek(item->function + offsets->ops);
	function->op_count = opd_peek32(item->function + offsets->op_count);
	opd_read(file_and_lines, sizeof(file_and_lines), item->function + offsets->file);
	function->first_line = (uint32_t)file_and_lines[1];
	function->stamp = opd_mix(function->stamp, file_and_lines[1]);
	return read_string(state, function, file_and_lines[0], &function->file);
}

/* Fills in the code and the stamp of an item that has its function. Returns flags for it. */
OPD_INLINE uint32_t read_function(struct opd_state *state, struct opd_php_item *item,
				  struct function *function)
{
	struct zend_function_head head;
	uint32_t flags = 0;

	*function = (struct function){ 0 };
	if (!opd_read(&head, sizeof(head), item->function))
		return OPD_PHP_ABSENT;
	if (head.type == INTERNAL_FUNCTION) {
		flags = OPD_PHP_BUILT_IN;
		item->code = opd_peek(item->function + offsets_of(state)->handler);
		if (!head.name)
			return flags | (item->code ? OPD_PHP_HIDDEN : OPD_PHP_FIBER);
	} else if (head.type != USER_FUNCTION && head.type != EVAL_CODE) {
		return OPD_PHP_BROKEN;
	}
	/* It stands for __call() until that begins, under a name that may be the program's data. */
	if (head.flags & ACC_TRAMPOLINE)
		return flags | OPD_PHP_HIDDEN;
	if (!flags && !read_script_part(state, item, function))
		return OPD_PHP_ABSENT;
	if (head.name && !read_string(state, function, head.name, &function->name))
		return flags | OPD_PHP_ABSENT;
	if (head.name && head.scope &&
	    !read_string(state, function, opd_peek(head.scope + CLASS_NAME), &function->class))
		return flags | OPD_PHP_ABSENT;
	if (!stamp_texts(state, function))
		return flags | OPD_PHP_ABSENT;
	item->stamp = function->lacks_hash ? 0 : function->stamp | 1;
	return flags;
}

OPD_INLINE bool append_text(struct opd_state *state, const struct text *text)
{
	return !text->size || opd_append_memory(state, text->addr, text->size);
}

/* All of them, or nothing. */
OPD_INLINE bool append_names(struct opd_state *state, const struct function *function)
{
	uint16_t used = state->capture.size;
	struct opd_php_names *head = opd_append(state, sizeof(*head));

	if (!head)
		return false;
	*head = (struct opd_php_names){ function->first_line, function->class.size,
					function->name.size, function->file.size };
	if (append_text(state, &function->class) && append_text(state, &function->name) &&
	    append_text(state, &function->file))
		return true;
	state->capture.size = used;
	return false;
}

/* A frame that has yet to store its op has an old one, so that must lie within the function. */
OPD_INLINE uint32_t find_line(struct opd_state *state, const struct opd_php_item *item,
			      const struct function *function, uint64_t op)
{
	uint64_t distance = op - item->code;

	if (distance >= (uint64_t)function->op_count * OP_SIZE || distance % OP_SIZE)
		return 0;
	return opd_peek32(op + OP_LINE);
}

OPD_INLINE void append_frame(struct opd_state *state, struct walk *walk,
			     const struct zend_frame *frame, uint32_t flags)
{
	struct function *function = &walk->function;
	struct opd_php_item *item = opd_append(state, sizeof(*item));

	if (!item)
		return;
	*item = (struct opd_php_item){ .function = frame->function };
	item->flags = flags & OPD_PHP_BROKEN ? flags : flags | read_function(state, item, function);
	if (item->flags & OPD_PHP_BROKEN)
		walk->frame = walk->generator = 0;
	if (item->flags & (OPD_PHP_ABSENT | OPD_PHP_HIDDEN | OPD_PHP_FIBER | OPD_PHP_BROKEN))
		return;
	item->line = find_line(state, item, function, walk->op_register) ?:
			     find_line(state, item, function, frame->op);
	if (item->stamp &&
	    (state->capture.size > NAMES_ROOM || !opd_is_new(state, item->code, item->stamp)))
		return;
	if (append_names(state, function))
		item->flags |= OPD_PHP_NAMED;
	else
		opd_keep_new(state, item->code, item->stamp);
}

/*
 * When A yields from B and B from C, C's frame is followed by a placeholder that lies within A, and
 * that by the frame which resumed A. A and B are found from A.
 */
OPD_INLINE void take_step(struct opd_state *state, struct walk *walk)
{
	const struct opd_php_offsets *offsets = offsets_of(state);
	uint64_t generator = walk->generator, addr = walk->frame;
	uint32_t flags = generator ? OPD_PHP_DELEGATES : 0;
	struct zend_frame frame;

	if (generator) {
		walk->generator = opd_peek(generator + offsets->delegate);
		addr = opd_peek(generator + offsets->generator_frame);
		if (!walk->generator || !addr)
			return;
	}
	if (!opd_read(&frame, sizeof(frame), addr))
		flags = OPD_PHP_BROKEN;
	if (addr != walk->frame_register)
		walk->op_register = 0;
	if (!generator) {
		walk->frame = frame.previous;
		flags |= frame.call_info & CALL_TOP ? OPD_PHP_ENTRY : 0;
	}
	if (frame.function || flags & OPD_PHP_BROKEN)
		append_frame(state, walk, &frame, flags);
	else if ((frame.call_info & TYPE_MASK) == IS_OBJECT &&
		 frame.object + offsets->placeholder == addr)
		walk->generator = frame.object;
}

/* Returns whether there is more to do. */
OPD_INLINE bool walk_turn(struct opd_state *state, struct walk *walk)
{
	for (int i = 0; i < STEPS_IN_A_TURN; i++) {
		if (state->capture.is_cut || !(walk->frame | walk->generator))
			return false;
		take_step(state, walk);
	}
	return true;
}

#endif
