/*
 * A spool regroups rows by image in little memory: they go in as they come, in sorted runs, and
 * come out an image at a time. What does not fit in memory waits in a file that has no name.
 */
#ifndef OP_STORE_SPOOL_H
#define OP_STORE_SPOOL_H

#include "libop/store/rows.h"

struct op_run {
	uint64_t offset, size;
};

struct op_spool {
	int dir_fd; /* borrowed: where the file is made */
	int fd;
	uint64_t file_size;
	struct op_buf tail; /* what follows the file */
	OP_VEC(struct op_run) latest; /* by image; each run leads to the one before */
};

void op_spool_init(struct op_spool *spool, int dir_fd);
void op_spool_deinit(struct op_spool *spool);

/* These return false with errno set. */
bool op_spool_put(struct op_spool *spool, struct op_packer *packer, const struct op_row *sorted,
		  size_t count);
/* Takes out an image's latest run. `ret` is empty if none is left. */
bool op_spool_take(struct op_spool *spool, const struct op_pack *tables, uint32_t image,
		   struct op_row_vec *ret);

#endif
