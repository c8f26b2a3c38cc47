/*
 * What an image's instructions refer to: functions, variables, and the slots of imported symbols.
 * An address that lies in none of them gets no name, and never that of a neighbour.
 */
#ifndef PP_ANNOTATE_TARGETS_H
#define PP_ANNOTATE_TARGETS_H

#include "libop/base/buf.h"
#include "libpp/symbol/binary.h"

struct pp_targets;

/* Borrows from the binary, which is that of `image`, and from the pack. */
struct pp_targets *pp_targets_create(const struct op_pack *pack, uint32_t image,
				     struct pp_binary *binary, enum pp_demangle demangle);
void pp_targets_destroy(struct pp_targets *targets);

/* Appends " <NAME+0xOFFSET>", or nothing. */
void pp_buf_target(struct op_buf *buf, struct pp_targets *targets, uint64_t vma);
void pp_buf_named_offset(struct op_buf *buf, const char *name, uint64_t offset);

#endif
