#include "libop/store/spool.h"

#include "libop/base/file.h"
#include "libop/store/folder.h"

#define SPOOL_FILE ".spool"
enum { MAX_TAIL_SIZE = 128 * 1024 };

void op_spool_init(struct op_spool *spool, int dir_fd)
{
	*spool = (struct op_spool){ .dir_fd = dir_fd, .fd = -1 };
}

void op_spool_deinit(struct op_spool *spool)
{
	op_cleanup_close(&spool->fd);
	op_vec_deinit(&spool->tail);
	op_vec_deinit(&spool->latest);
}

static bool write_tail(struct op_spool *spool)
{
	if (spool->fd < 0) {
		spool->fd =
			op_folder_create_file(spool->dir_fd, SPOOL_FILE, (struct op_access){ 0 });
		if (spool->fd < 0 || unlinkat(spool->dir_fd, SPOOL_FILE, 0) < 0)
			return false;
	}
	if (!op_write_all(spool->fd, spool->tail.items, spool->tail.count))
		return false;
	spool->file_size += spool->tail.count;
	spool->tail.count = 0;
	return true;
}

bool op_spool_put(struct op_spool *spool, struct op_packer *packer, const struct op_row *sorted,
		  size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		uint32_t image = sorted[first].image;
		size_t start = spool->tail.count;

		while (end < count && sorted[end].image == image)
			end++;
		while (spool->latest.count <= image)
			op_vec_push(&spool->latest, { 0 });
		struct op_run *run = &spool->latest.items[image];

		op_buf_varint(&spool->tail, run->offset);
		op_buf_varint(&spool->tail, run->size);
		op_rows_encode(packer->columns, sorted + first, end - first);
		op_columns_write(&spool->tail, packer);
		*run = (struct op_run){ spool->file_size + start, spool->tail.count - start };
		if (spool->tail.count > MAX_TAIL_SIZE && !write_tail(spool))
			return false;
	}
	return true;
}

bool op_spool_take(struct op_spool *spool, const struct op_pack *tables, uint32_t image,
		   struct op_row_vec *ret)
{
	struct op_cursor columns[OP_MAX_COLUMNS];
	OP_AUTO_BUF copy = { 0 };

	ret->count = 0;
	if (image >= spool->latest.count || !spool->latest.items[image].size)
		return true;
	struct op_run *run = &spool->latest.items[image];
	size_t size = (size_t)run->size;

	if (run->offset >= spool->file_size)
		op_buf_append(&copy, spool->tail.items + (run->offset - spool->file_size), size);
	else if (!op_read_at(spool->fd, op_buf_extend(&copy, size), size, run->offset))
		return false;
	struct op_cursor bytes = op_cursor_over(copy.items, size);

	run->offset = op_cursor_varint(&bytes);
	run->size = op_cursor_varint(&bytes);
	errno = EIO;
	return op_columns_read(bytes, columns) && op_rows_decode(columns, tables, ret);
}
