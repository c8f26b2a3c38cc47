/*
 * An image is a body of code that samples land in. A place in one is an offset, whose meaning
 * depends on the kind. `id` says which code it is; the name is only a label, so one build under
 * two paths is two images with one id, and two builds under one path are two images with one name.
 */
#ifndef OP_STORE_IMAGE_H
#define OP_STORE_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct op_extra;

/* These numbers are stored. One that is not here is a later release's, and is carried along. */
enum op_image_kind {
	/* "[unknown]": in no known mapping. Offset: the address as it ran. */
	OP_IMAGE_UNKNOWN = 0,
	/*
	 * A program or library, under its path. Offset: in the file. Id: build-id or content hash.
	 */
	OP_IMAGE_FILE = 1,
	/* OP_KERNEL_NAME. Offset: the address as it ran. Id: one boot. */
	OP_IMAGE_KERNEL = 2,
	/* Under the module's name. Offset: from `start`. Id: one load of it in one boot. */
	OP_IMAGE_MODULE = 3,
	/* A BPF program or trampoline, by name. Offset: from its start. The pack names it. */
	OP_IMAGE_BPF = 4,
	/* "[vdso]". As a file in every other way. */
	OP_IMAGE_VDSO = 5,
	/*
	 * A region of one process: "anon", "[heap]", "[stack]", "[memfd:NAME]", "[/dev/zero]",
	 * "[SysV]". Offset: from `start`, with a version above OP_ANON_OFFSET_BITS that tells apart
	 * the code that has had that address. Id: one life of the process. The pack names it.
	 */
	OP_IMAGE_ANON = 6,
	/*
	 * A script, under its path. Offset: a line, and above OP_SCRIPT_LINE_BITS a number for the
	 * function. Id: none, or its contents. The pack names it, with one symbol for a function.
	 */
	OP_IMAGE_SCRIPT = 7,
};

#define OP_KERNEL_NAME "/proc/kallsyms"
#define OP_ANON_OFFSET_BITS 40
#define OP_ANON_OFFSET_MASK ((UINT64_C(1) << OP_ANON_OFFSET_BITS) - 1)
#define OP_SCRIPT_LINE_BITS 24
#define OP_SCRIPT_LINE_MASK ((UINT32_C(1) << OP_SCRIPT_LINE_BITS) - 1)
/*
 * The native frame just outside a script frame gives way to it. A frame in the script of this name
 * is there only for that, where an interpreter takes two native frames. No report shows it.
 */
#define OP_DISPATCH_NAME "[dispatch]"
/* Of a script: its process's user, as op_owners_format() writes it. */
#define OP_LABEL_OWNERS "owners"

/* Size 0 is no id. Unused bytes are zero, so two can be compared whole. */
struct op_id {
	uint8_t size;
	uint8_t bytes[31];
};

#define OP_ID_HEX_SIZE 63

/* A PT_LOAD header. */
struct op_segment {
	uint64_t file_offset;
	uint64_t file_size;
	uint64_t elf_vaddr;
};

struct op_image {
	const char *name;
	/* None where the code could not be identified: nothing may then be trusted to name it. */
	struct op_id id;
	uint64_t start, end; /* as it ran, end exclusive: modules and anonymous regions */
	int32_t tgid; /* anonymous regions */
	uint32_t kind;
	const struct op_extra *extra; /* or NULL */

	/* The rest is not part of the key, and is zero where it is not known. */
	struct op_id build_id;
	const struct op_segment *segments;
	uint32_t segment_count;
	uint16_t machine; /* e_machine */
	uint8_t address_size; /* 4 or 8 */
	uint64_t mtime_wall_ns;
	/*
	 * The kernel: where the symbol `anchor` lay as it ran, if the recording says so. A module:
	 * the path of its file. Both are for recordings that bring no kallsyms.
	 */
	const char *anchor;
	uint64_t anchor_addr;
};

/* A longer id is cut. */
struct op_id op_id_from_bytes(const void *bytes, size_t size);
/* A 128-bit hash of the bytes. */
struct op_id op_id_from_hash(const void *bytes, size_t size);
bool op_id_equal(const struct op_id *a, const struct op_id *b);
/* Returns `ret`. */
char *op_id_format(const struct op_id *id, char ret[OP_ID_HEX_SIZE]);

bool op_image_is_kernel(const struct op_image *image);

/* Whether a linker made it, so that its offsets are those of a file. */
static inline bool op_image_is_linked(const struct op_image *image)
{
	return image->kind == OP_IMAGE_FILE || image->kind == OP_IMAGE_VDSO;
}

/* False where no segment holds the offset. */
bool op_segments_to_vaddr(const struct op_segment *segments, size_t count, uint64_t file_offset,
			  uint64_t *ret_elf_vaddr);
bool op_segments_to_offset(const struct op_segment *segments, size_t count, uint64_t elf_vaddr,
			   uint64_t *ret_file_offset);
/* What reports call it, such as "libc.so.6" or "anon (tgid:7 range:0x1000-0x1fff)". Free it. */
char *op_image_label(const struct op_image *image, bool full_path);

#endif
