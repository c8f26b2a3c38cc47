/* The entries of .eh_frame, as the Linux Standard Base describes them, and of .debug_frame. */
#ifndef OP_ELF_FRAMES_H
#define OP_ELF_FRAMES_H

#include "libop/elf/file.h"

/* What the entries that share a common entry need of it. */
struct op_elf_cie {
	bool is_known; /* or else they cannot be read */
	bool has_data; /* each has data of a given size before its instructions */
	bool is_signal_frame;
	uint8_t encoding; /* of their addresses */
	uint64_t code_alignment, return_column;
	int64_t data_alignment;
	struct op_cursor instructions; /* that come before their own */
};

/* The bytes begin with the entry, and the result borrows them. */
struct op_elf_cie op_elf_read_cie(const struct op_elf *elf, struct op_cursor bytes);
/*
 * Takes a cursor that is past the entry's length and id, and leaves it at the instructions.
 * `elf_vaddr` is that of its first byte. Returns the function's start.
 */
uint64_t op_elf_read_fde(const struct op_elf *elf, struct op_cursor *cursor,
			 const struct op_elf_cie *cie, uint64_t elf_vaddr, uint64_t *ret_size);

struct op_elf_frame {
	uint64_t start, size; /* of the function */
	uint64_t entry_vaddr;
};

/* Gives `visit` each entry in the file's order, until it returns false. Sections are loaded. */
void op_elf_scan_frames(const struct op_elf *elf,
			bool (*visit)(void *context, const struct op_elf_frame *frame),
			void *context);

/*
 * Reads a little-endian .debug_frame into `ret`, rewritten in the form of .eh_frame, and visits its
 * entries as above. Their addresses are offsets in `ret`.
 */
void op_elf_read_debug_frames(const struct op_elf *elf, const struct op_elf_section *section,
			      struct op_buf *ret,
			      bool (*visit)(void *context, const struct op_elf_frame *frame),
			      void *context);

#endif
