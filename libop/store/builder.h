/*
 * Making a part: a frame from a pack, or an epoch from other parts. Rows are summed in tables of a
 * fixed size that are written out as blocks when they fill, so only the small tables grow with the
 * input, and the caller ends the epoch when those are full.
 */
#ifndef OP_STORE_BUILDER_H
#define OP_STORE_BUILDER_H

#include "libop/store/folder.h"
#include "libop/store/part.h"

/* Appends the frame of one flush to `ret`, and sets the span in `head`. */
OP_MUST_CHECK struct op_error *op_frame_build(const struct op_pack *pack, struct op_head *head,
					      struct op_buf *ret);

struct op_builder;

/* `head` gives the session, the first flush and the grain. `dir_fd` is empty, and borrowed. */
struct op_builder *op_builder_create(const struct op_head *head, int dir_fd,
				     struct op_access access);
void op_builder_destroy(struct op_builder *builder);
OP_DEFINE_AUTO(op_builder)

void op_builder_add_pack(struct op_builder *builder, const struct op_pack *pack);
/* Adds all that can be read of a loaded part, and returns the first error in reading it. */
OP_MUST_CHECK struct op_error *op_builder_add_part(struct op_builder *builder,
						   const struct op_part *part);
/* Stores a warning for every reader of the epoch. */
void op_builder_add_loss(struct op_builder *builder, const char *text);

/* Whether the epoch should end here: its tables have reached their budget, or a write failed. */
bool op_builder_is_full(const struct op_builder *builder);
/* How many rows it has been given. */
uint64_t op_builder_work(const struct op_builder *builder);

/* Writes and syncs every file, and the folder. Returns false with errno set. */
bool op_builder_finish(struct op_builder *builder, uint64_t last_flush);

#endif
