#include "daemon/source/import/input.h"

#include <errno.h>
#include <sys/stat.h>
#include <zstd.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

void opd_input_init(struct opd_input *input, int fd, const char *name)
{
	struct stat status;

	*input = (struct opd_input){ .fd = fd, .name = name };
	op_vec_reserve(&input->window, OPD_INPUT_WINDOW);
	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0) {
		input->seekable = true;
		input->size = (uint64_t)status.st_size;
		input->mtime_wall_ns = op_timespec_ns(status.st_mtim);
	}
}

void opd_input_deinit(struct opd_input *input)
{
	op_cleanup_close(&input->fd);
	op_vec_deinit(&input->window);
}

size_t opd_input_fill(struct opd_input *input, size_t size)
{
	struct op_buf *window = &input->window;

	op_vec_splice(window, 0, input->start, 0);
	input->start = 0;
	while (window->count < size && !input->error) {
		ssize_t got = read(input->fd, window->items + window->count,
				   window->capacity - window->count);

		if (got == 0)
			break;
		if (got > 0)
			window->count += (size_t)got;
		else if (errno != EINTR)
			input->error = errno;
	}
	return window->count;
}

bool opd_input_skip(struct opd_input *input, uint64_t size)
{
	for (;;) {
		size_t step = (size_t)OP_MIN(size, input->window.count - input->start);

		input->start += step;
		input->position += step;
		size -= step;
		if (!size)
			return true;
		if (!opd_input_fill(input, 1))
			return false;
	}
}

void opd_input_seek(struct opd_input *input, uint64_t position)
{
	input->position = OP_MIN(position, input->size);
	input->start = input->window.count = 0;
	if (lseek(input->fd, (off_t)input->position, SEEK_SET) < 0)
		input->error = errno;
}

bool opd_input_read_at(const struct opd_input *input, uint64_t offset, uint64_t size,
		       size_t max_size, struct op_buf *ret)
{
	ret->count = 0;
	if (size > max_size || offset > input->size || size > input->size - offset)
		return false;
	return !size ||
	       op_read_at(input->fd, op_buf_extend(ret, (size_t)size), (size_t)size, offset);
}

static void free_decompressor(ZSTD_DCtx **zstd)
{
	ZSTD_freeDCtx(*zstd);
}

/* Bytes that do not decompress end the copy, which then reads as a file that is cut. */
static bool copy_decompressed(struct opd_input *input, int fd)
{
	OP_CLEANUP(free_decompressor) ZSTD_DCtx *zstd = ZSTD_createDCtx();
	OP_AUTO_FREE uint8_t *block = op_malloc(OPD_INPUT_WINDOW);

	if (!zstd)
		op_out_of_memory();
	for (;;) {
		size_t size = opd_input_fill(input, 1);
		ZSTD_inBuffer in = { input->window.items, size, 0 };
		ZSTD_outBuffer out = { block, OPD_INPUT_WINDOW, 0 };

		if (ZSTD_isError(ZSTD_decompressStream(zstd, &out, &in)) || (!size && !out.pos))
			return true;
		if (!op_write_all(fd, block, out.pos))
			return false;
		opd_input_skip(input, in.pos);
	}
}

static bool copy(struct opd_input *input, int fd)
{
	for (size_t size; (size = opd_input_fill(input, 1)); opd_input_skip(input, size))
		if (!op_write_all(fd, input->window.items, size))
			return false;
	return true;
}

int opd_spool_create(void)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/opimport.XXXXXX", op_temp_dir());
	OP_AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);

	return fd < 0 || unlink(path) ? -errno : op_steal_fd(&fd);
}

struct op_error *opd_input_spool(struct opd_input *input, bool decompress)
{
	const char *folder = op_temp_dir();
	OP_AUTO_CLOSE int fd = input->spool_fd > 0 ? dup(input->spool_fd) :
			       input->spool_fd	   ?:
						     opd_spool_create();
	struct opd_input old;

	errno = -fd;
	if (fd < 0 || !(decompress ? copy_decompressed : copy)(input, fd) || lseek(fd, 0, SEEK_SET))
		return op_error_advise(op_error_errno("cannot copy %s to %s", input->name, folder),
				       "set TMPDIR to a folder with room");
	if (input->error)
		return op_error_new(input->error, "cannot read %s: %s", input->name,
				    strerror(input->error));
	old = *input;
	opd_input_init(input, op_steal_fd(&fd), old.name);
	input->mtime_wall_ns = old.mtime_wall_ns;
	opd_input_deinit(&old);
	return NULL;
}
