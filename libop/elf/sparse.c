#include "libop/elf/sparse.h"

#include <errno.h>
#include <zlib.h>

#include "libop/base/file.h"

enum { CHUNK_SIZE = 65536 };

/* The distance to the next data or hole, or -1. The descriptor's own offset is left as it was. */
static int64_t distance_to(int fd, uint64_t offset, int whence)
{
	off_t was = lseek(fd, 0, SEEK_CUR), found = lseek(fd, (off_t)offset, whence);

	if (found < 0 && errno == ENXIO)
		found = lseek(fd, 0, SEEK_END);
	lseek(fd, was, SEEK_SET);
	return found < 0 || (uint64_t)found < offset ? -1 : found - (off_t)offset;
}

uint64_t op_leading_hole(int fd, uint64_t offset, uint64_t size)
{
	int64_t distance = distance_to(fd, offset, SEEK_DATA);

	return distance < 0 ? 0 : OP_MIN((uint64_t)distance, size);
}

uint64_t op_leading_data(int fd, uint64_t offset, uint64_t size)
{
	int64_t distance = distance_to(fd, offset, SEEK_HOLE);

	return distance < 0 ? size : OP_MIN((uint64_t)distance, size);
}

/* Gives `take` each part of the range in turn; a hole has NULL for its bytes. */
static bool read_parts(int fd, uint64_t offset, uint64_t size,
		       bool (*take)(void *context, const void *bytes, uint64_t size), void *context)
{
	OP_AUTO_FREE void *chunk = op_malloc(CHUNK_SIZE);

	for (uint64_t data = 0, part; size; offset += part, size -= part) {
		part = data ? 0 : op_leading_hole(fd, offset, size);
		if (part) {
			if (!take(context, NULL, part))
				return false;
			continue;
		}
		/* If there is neither, the file has changed, and reading shows how. */
		if (!data)
			data = op_leading_data(fd, offset, size) ?: size;
		part = OP_MIN(data, CHUNK_SIZE);
		data -= part;
		if (!op_read_at(fd, chunk, (size_t)part, offset) || !take(context, chunk, part))
			return false;
	}
	return true;
}

struct hashing {
	struct op_hasher *hasher;
	int copy_fd;
};

static bool hash_part(void *context, const void *bytes, uint64_t size)
{
	static const uint8_t zeros[16384];
	const struct hashing *hashing = context;
	int copy_fd = hashing->copy_fd;

	if (bytes) {
		op_hasher_add(hashing->hasher, bytes, (size_t)size);
		return copy_fd < 0 || op_write_all(copy_fd, bytes, (size_t)size);
	}
	for (uint64_t at = 0; at < size; at += sizeof(zeros))
		op_hasher_add(hashing->hasher, zeros, (size_t)OP_MIN(size - at, sizeof(zeros)));
	return copy_fd < 0 || !ftruncate(copy_fd, lseek(copy_fd, (off_t)size, SEEK_CUR));
}

bool op_hash_range(struct op_hasher *hasher, int fd, uint64_t offset, uint64_t size, int copy_fd)
{
	return read_parts(fd, offset, size, hash_part, &(struct hashing){ hasher, copy_fd });
}

static bool add_to_crc(void *context, const void *bytes, uint64_t size)
{
	uint32_t *crc = context;

	/* Zeros only shift the register, which holds the complement. So does combining with 0. */
	*crc = bytes ? (uint32_t)crc32(*crc, bytes, (uInt)size) :
		       ~(uint32_t)crc32_combine(~*crc, 0, (z_off_t)size);
	return true;
}

bool op_file_crc(int fd, uint64_t size, uint32_t *ret)
{
	*ret = 0;
	return read_parts(fd, 0, size, add_to_crc, ret);
}
