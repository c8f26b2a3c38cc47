/* What identifies an ELF file and turns its offsets into addresses. The file is hostile input. */
#ifndef OP_ELF_INSPECT_H
#define OP_ELF_INSPECT_H

#include "libop/base/error.h"
#include "libop/elf/file.h"
#include "libop/store/image.h"

#define OP_MAX_SEGMENTS 32

struct op_elf_info {
	struct op_id build_id; /* none if the file has none */
	struct op_segment segments[OP_MAX_SEGMENTS];
	uint32_t segment_count;
	uint16_t machine;
	uint8_t address_size;
};

/* Reads only the headers and notes. Fails with ENOEXEC if the file is not ELF. */
OP_MUST_CHECK struct op_error *op_elf_inspect(int fd, struct op_elf_info *ret);
/* The same for a file that is open already. These two may load its sections. */
void op_elf_describe(struct op_elf *elf, struct op_elf_info *ret);
struct op_id op_elf_build_id(struct op_elf *elf);
/* Returns their count. */
uint32_t op_elf_segments(const struct op_elf *elf, struct op_segment ret[OP_MAX_SEGMENTS]);
/* The id of a file that has no build-id: a hash of all of it, which need not be ELF. */
OP_MUST_CHECK struct op_error *op_file_content_id(int fd, struct op_id *ret);
/* The build-id in a run of notes, such as /sys/kernel/notes holds; none if there is none. */
struct op_id op_elf_notes_build_id(const void *notes, size_t size);

#endif
