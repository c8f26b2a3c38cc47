/*
 * An ELF file that lies whole inside another file, such as a library stored in a zip, and is mapped
 * from there. It can be mapped only if it begins on a page. The container is hostile input.
 */
#ifndef OP_ELF_MEMBER_H
#define OP_ELF_MEMBER_H

#include "libop/elf/file.h"

/* Stands between the container's path and the member's name in the name of an image. */
#define OP_MEMBER_SEPARATOR "!/"
#define OP_MAX_MEMBER_SIZE (UINT64_C(256) << 20)

struct op_member {
	uint64_t file_offset, size;
};

/* Whether some of the file's bytes in [start, end) lie in a segment of code. */
bool op_elf_has_code_in(const struct op_elf *elf, uint64_t start, uint64_t end);

/* Finds the member that has code in [start, end) of the container, and begins after `floor`. */
bool op_member_holding(int fd, uint64_t start, uint64_t end, uint64_t floor, struct op_member *ret);
/* Finds the first member that begins after the one given, which may be zeroed. */
bool op_member_next(int fd, struct op_member *member);
/* Its name in a zip, or else its offset, as "0x4000". The caller frees it. */
char *op_member_name(int fd, const struct op_member *member);
/* A file in memory that holds those bytes, or -1. */
int op_member_copy(int fd, const struct op_member *member);

#endif
