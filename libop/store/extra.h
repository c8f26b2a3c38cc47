/*
 * What an event, a context or an image has besides its fixed fields: its labels, and its share of
 * any columns that a later release has added. These bytes are part of the row's key, so they come
 * through sealing and merging without having to be understood. A row with none has NULL.
 */
#ifndef OP_STORE_EXTRA_H
#define OP_STORE_EXTRA_H

#include "libop/base/buf.h"
#include "libop/base/cursor.h"
#include "libop/base/intern.h"

/* This number is stored. */
#define OP_LABELS_COLUMN 3

struct op_extra {
	uint32_t size;
	/* For each column in which the row has anything: its number, a size, and so many bytes. */
	uint8_t bytes[];
};

struct op_label {
	const char *key, *value;
};

/* These two return the interner's copy. The same labels in another order make another row. */
const struct op_extra *op_extra_intern(struct op_interner *interner, const struct op_extra *extra);
const struct op_extra *op_extra_from_labels(struct op_interner *interner,
					    const struct op_label *labels, size_t count);
/* The interner's copy of `extra` with this label last; or without it, if `value` is NULL. */
const struct op_extra *op_extra_set_label(struct op_interner *interner,
					  const struct op_extra *extra, struct op_label label);
/* NULL if there is no such label. */
const char *op_extra_label(const struct op_extra *extra, const char *key);

/* The extras of a table's rows, which lie `stride` bytes apart. */
struct op_extra_field {
	const struct op_extra **first;
	size_t stride, count;
};

#define OP_EXTRA_FIELD(table)                                                     \
	((struct op_extra_field){ (table)->count ? &(table)->items->extra : NULL, \
				  sizeof(*(table)->items), (table)->count })

/* Fills the columns in which any row has something. */
void op_extras_encode(struct op_buf *columns, struct op_extra_field field);
/*
 * Reads columns `first` to `end` - 1 into the rows. One that does not hold a size and so many bytes
 * for each row is left unread.
 */
void op_extras_decode(struct op_cursor *columns, size_t first, size_t end,
		      struct op_interner *interner, struct op_extra_field field);

/* A label of an image: "other", if its path starts at another root folder than the recorder's. */
#define OP_LABEL_ROOT "root"

#endif
