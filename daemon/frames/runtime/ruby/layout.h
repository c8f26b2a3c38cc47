/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where Ruby keeps what a capture needs, and the form of a capture. BPF includes this too. */
#ifndef OPD_FRAMES_RUNTIME_RUBY_LAYOUT_H
#define OPD_FRAMES_RUNTIME_RUBY_LAYOUT_H

#include <stdint.h>

/* What differs from build to build. */
struct opd_ruby_layout {
	/*
	 * Where ruby_current_ec is among the file's thread-local variables: in one of these words.
	 */
	uint32_t context_offset, context_words;
	uint32_t frame_size; /* of a control frame */
	uint32_t body_lines; /* the offset of `insns_info`, in the body of an iseq */
	uint32_t is_before_3_2; /* 1 if a short string has its length in its flags, else 0 */
};

/* The start of every object. The flags hold its type, and say whether its contents are in it. */
struct opd_ruby_object {
	uint64_t flags, class;
	uint64_t length, text, elements; /* of a string or an array whose contents are elsewhere */
};

enum { OPD_RUBY_TYPE = 31, OPD_RUBY_STRING = 5, OPD_RUBY_ARRAY = 7, OPD_RUBY_SYMBOL = 20 };
enum { OPD_RUBY_STRING_IS_OUTSIDE = 1 << 13, OPD_RUBY_ARRAY_IS_INSIDE = 1 << 13 };
enum { OPD_RUBY_MAX_LABEL = 255, OPD_RUBY_MAX_PATH = 511, OPD_RUBY_HASH_STEP = 32 };

struct opd_ruby_text {
	uint64_t addr, size;
};

/* Where the bytes are of the object at `addr`. The size is 0 if that is no string. */
static inline __attribute__((always_inline)) struct opd_ruby_text opd_ruby_text_of(
	const struct opd_ruby_layout *layout, uint64_t addr, const struct opd_ruby_object *object)
{
	if ((object->flags & OPD_RUBY_TYPE) != OPD_RUBY_STRING)
		return (struct opd_ruby_text){ 0 };
	if (object->flags & OPD_RUBY_STRING_IS_OUTSIDE)
		return (struct opd_ruby_text){ object->text, object->length };
	if (layout->is_before_3_2)
		return (struct opd_ruby_text){ addr + 16, object->flags >> 14 & 31 };
	return (struct opd_ruby_text){ addr + 24, object->length };
}

static inline __attribute__((always_inline)) uint64_t opd_ruby_elements_of(
	uint64_t addr, const struct opd_ruby_object *array)
{
	return array->flags & OPD_RUBY_ARRAY_IS_INSIDE ? addr + 16 : array->elements;
}

enum opd_ruby_item_kind {
	OPD_RUBY_THREAD, /* comes first; `key` is the innermost tag, which lies on the C stack */
	OPD_RUBY_CODE, /* a method, block or top level; `key` is opd_ruby_key(), or 0 if unread */
	OPD_RUBY_C_METHOD, /* `key` is the ID of its name, or 0 */
	OPD_RUBY_BROKEN, /* what came before cannot be trusted */
};

/* A capture is a run of these, the innermost first. */
struct opd_ruby_item {
	uint8_t kind;
	uint8_t is_entry; /* rb_vm_exec() was called for this frame, and returns with it */
	uint8_t has_text; /* its label and path follow, together padded to eight bytes */
	uint8_t label_size;
	uint16_t path_size;
	/*
	 * Its page was not mapped, as after a fork. Zeros stand for it, and the key has its
	 * address.
	 */
	uint8_t lacks_label, lacks_path;
	uint32_t line, first_line;
	uint64_t key;
	uint64_t label_addr, path_addr;
};

/*
 * Ruby moves objects and reuses their places, so code is known by what it is called, and not by
 * where it is. `words` holds the label and the path, and then OPD_RUBY_HASH_STEP zeros.
 */
static inline __attribute__((always_inline)) uint64_t opd_ruby_key(const struct opd_ruby_item *item,
								   const uint64_t *words)
{
	uint64_t hash = (uint64_t)item->first_line << 8 | item->label_size;
	uint32_t size = item->label_size + item->path_size;

	hash ^= (item->label_addr * item->lacks_label << 17) + item->path_addr * item->lacks_path;
	for (uint32_t at = 0; at <= OPD_RUBY_MAX_LABEL + OPD_RUBY_MAX_PATH && at < size;
	     at += OPD_RUBY_HASH_STEP)
		for (int i = 0; i < OPD_RUBY_HASH_STEP / 8; i++) {
			hash *= 0x9e3779b97f4a7c15;
			hash ^= hash >> 32 ^ *words++;
		}
	return hash * 0x9e3779b97f4a7c15 >> 1 | 1ULL << 63;
}

#endif
