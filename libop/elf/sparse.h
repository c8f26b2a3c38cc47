/*
 * Reading files that may have holes. A hole costs its owner nothing, but the kernel fills a page of
 * memory for each page of it that is read, so none ever is.
 */
#ifndef OP_ELF_SPARSE_H
#define OP_ELF_SPARSE_H

#include <stdbool.h>
#include <stdint.h>

#include "libop/base/hash.h"

/* How many of the first bytes of a range lie in a hole; and how many lie before one. */
uint64_t op_leading_hole(int fd, uint64_t offset, uint64_t size);
uint64_t op_leading_data(int fd, uint64_t offset, uint64_t size);

/* These return false, with errno set, if the range is not all there. */
/* Hashes a range, and appends it to `copy_fd` with its holes unless that is -1. */
bool op_hash_range(struct op_hasher *hasher, int fd, uint64_t offset, uint64_t size, int copy_fd);
/* The CRC-32 of a file's first `size` bytes. */
bool op_file_crc(int fd, uint64_t size, uint32_t *ret);

#endif
