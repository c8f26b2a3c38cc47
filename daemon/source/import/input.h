/* A file or a pipe, read from front to back through a window. Only a file can seek. */
#ifndef OPD_SOURCE_IMPORT_INPUT_H
#define OPD_SOURCE_IMPORT_INPUT_H

#include <stdbool.h>

#include "libop/base/buf.h"
#include "libop/base/error.h"

/* The most that can be peeked at: more than any record. */
#define OPD_INPUT_WINDOW ((size_t)128 << 10)

struct opd_input {
	int fd;
	const char *name; /* borrowed */
	bool seekable;
	uint64_t size; /* if seekable */
	uint64_t mtime_wall_ns; /* 0 for a pipe */
	uint64_t position; /* of the next byte */
	int spool_fd; /* borrowed, from opd_spool_create(); or 0 to make one when it is needed */
	int error; /* the errno of a read that failed */
	struct op_buf window;
	size_t start; /* of the next byte, in the window */
};

/* Takes the descriptor. */
void opd_input_init(struct opd_input *input, int fd, const char *name);
void opd_input_deinit(struct opd_input *input);

/* Reads until the window has `size` bytes, or the input ends. Returns how many it has. */
size_t opd_input_fill(struct opd_input *input, size_t size);

/* The next `size` bytes, which stay unread and are good until the next peek; NULL at the end. */
static inline const uint8_t *opd_input_peek(struct opd_input *input, size_t size)
{
	if (input->window.count - input->start < size && opd_input_fill(input, size) < size)
		return NULL;
	return input->window.items + input->start;
}

/* False if the input ends first. */
bool opd_input_skip(struct opd_input *input, uint64_t size);
void opd_input_seek(struct opd_input *input, uint64_t position);
/* Replaces `ret` with a part of a file, if the file holds it all and it is at most `max_size`. */
bool opd_input_read_at(const struct opd_input *input, uint64_t offset, uint64_t size,
		       size_t max_size, struct op_buf *ret);

/* A file with no name, in TMPDIR; or a negative errno value. */
int opd_spool_create(void);
/* Moves what is unread to such a file, and goes on from the start of that. */
OP_MUST_CHECK struct op_error *opd_input_spool(struct opd_input *input, bool decompress);

#endif
