/*
 * The container that every stored file is: a header, then typed sections, each a few columns of
 * bytes, compressed and checksummed. doc/file-format.md is the specification.
 *
 * Errors here do not name the file, which the caller knows. Their code is OP_EDAMAGED,
 * OP_EMALFORMED, OP_ENEWER or that of a failed system call.
 */
#ifndef OP_STORE_CONTAINER_H
#define OP_STORE_CONTAINER_H

#include "libop/base/buf.h"
#include "libop/base/cursor.h"
#include "libop/store/layout.h"

#define OP_FORMAT_VERSION 2
#define OP_MAGIC "oplens"
#define OP_HEADER_SIZE 16
/* In reading, the last one stands for itself and all that follow it. */
#define OP_MAX_COLUMNS 16
#define OP_MAX_SECTION_SIZE (64U << 20)

/* These numbers are stored. */
enum op_file_kind {
	OP_FILE_JOURNAL = 1,
	OP_FILE_FRAME = 2,
	OP_FILE_INDEX = 3,
	OP_FILE_SAMPLES = 4,
	OP_FILE_STACKS = 5,
	OP_FILE_NAMES = 6,
};

/* So are these. A reader may skip an odd one that it does not know, but not an even one. */
enum op_section_type {
	OP_SECTION_HEAD = 2,
	OP_SECTION_WINDOWS = 4,
	OP_SECTION_EVENTS = 6,
	OP_SECTION_CONTEXTS = 8,
	OP_SECTION_IMAGES = 10,
	OP_SECTION_ACCOUNT = 12,
	OP_SECTION_COVERAGE = 14,
	OP_SECTION_SAMPLES = 16,
	OP_SECTION_STACKS = 18,
	OP_SECTION_ARCS = 20,
	OP_SECTION_SYMBOLS = 22,
	OP_SECTION_FILES = 24,
	OP_SECTION_LOSSES = 26,
	OP_SECTION_LAST_REQUIRED = OP_SECTION_LOSSES,

	OP_SECTION_FACTS = 1,
	OP_SECTION_NOTES = 3,
	OP_SECTION_TOTALS = 5,
	OP_SECTION_SUMMARY = 7,
	OP_SECTION_LOAD = 9,
};

uint32_t op_checksum(const void *bytes, size_t size);
struct op_error *op_error_damaged(const char *why);
struct op_error *op_error_malformed(const char *why);

/* How many columns this release knows of a type of section; 0 if it does not know the type. */
size_t op_section_known_columns(uint64_t type);

/* The columns of the section being made, and the compressor. A zeroed one is ready. */
struct op_packer {
	struct op_buf columns[OP_MAX_COLUMNS];
	struct ZSTD_CCtx_s *zstd;
};

void op_packer_deinit(struct op_packer *packer);
#define OP_AUTO_PACKER OP_CLEANUP(op_packer_deinit) struct op_packer

void op_header_write(struct op_buf *out, enum op_file_kind kind, uint32_t owner);
/*
 * Appends the packer's columns as a section, and empties them. `scope` holds every window that the
 * section refers to, or is zero. False if the section is larger than readers accept.
 */
bool op_section_write(struct op_buf *out, struct op_packer *packer, uint32_t type,
		      struct op_span scope);
/* Appends the columns as they are before compression, and empties them. */
void op_columns_write(struct op_buf *out, struct op_packer *packer);

struct op_section {
	uint64_t type;
	struct op_span scope;
	uint64_t start; /* of its header */
	uint64_t offset, size, plain_size; /* of the payload */
	uint32_t checksum;
};

/* Buffers that all the reads of one job share. A zeroed one is ready. */
struct op_unpacker {
	struct op_buf ahead, plain;
	uint64_t ahead_offset;
	struct ZSTD_DCtx_s *zstd;
};

void op_unpacker_deinit(struct op_unpacker *unpacker);
#define OP_AUTO_UNPACKER OP_CLEANUP(op_unpacker_deinit) struct op_unpacker

/* A stretch of a file, read from front to back. Only the latest one of an unpacker may be used. */
struct op_input {
	struct op_unpacker *unpacker;
	int fd;
	uint64_t position, end;
};

struct op_input op_input_over(struct op_unpacker *unpacker, int fd, uint64_t start, uint64_t end);
/* Up to `size` bytes at `offset`, fewer where the input ends; good until the next read. */
OP_MUST_CHECK struct op_error *op_input_peek(struct op_input *input, uint64_t offset, size_t size,
					     struct op_cursor *ret);
OP_MUST_CHECK struct op_error *op_header_read(struct op_input *input, enum op_file_kind kind,
					      uint32_t *ret_owner);
/* Reads a section's header, and moves past its payload. */
OP_MUST_CHECK struct op_error *op_section_next(struct op_input *input, struct op_section *ret);
/* Checks the payload, and unless `ret` is NULL gives its columns, good until the next read. */
OP_MUST_CHECK struct op_error *op_section_load(struct op_input *input,
					       const struct op_section *section,
					       struct op_cursor ret[OP_MAX_COLUMNS]);
/* The reverse of op_columns_write(). Columns that are absent are empty. */
bool op_columns_read(struct op_cursor plain, struct op_cursor ret[OP_MAX_COLUMNS]);
bool op_columns_failed(const struct op_cursor columns[OP_MAX_COLUMNS]);
/* Whether there are unread bytes in columns that this release does not know of such a section. */
bool op_columns_are_newer(uint64_t type, const struct op_cursor columns[OP_MAX_COLUMNS]);

/* A number below `limit`. Any other fails the cursor, and gives 0. */
static inline uint32_t op_cursor_below(struct op_cursor *cursor, uint64_t limit)
{
	uint64_t value = op_cursor_varint(cursor);

	if (value < limit && value <= UINT32_MAX)
		return (uint32_t)value;
	cursor->failed = true;
	return 0;
}

#endif
