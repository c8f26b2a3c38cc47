/*
 * A sample file of OProfile is a copy of its memory: a header, a description, and the nodes of a
 * hash table. The session's `abi` file gives the sizes, offsets and byte order of all three.
 */
#ifndef OPD_SOURCE_IMPORT_OPROFILE_ABI_H
#define OPD_SOURCE_IMPORT_OPROFILE_ABI_H

#include "libop/base/cursor.h"
#include "libop/base/error.h"

struct opd_oprofile_abi {
	uint64_t little_endian;
	uint64_t header_size, description_size, node_size;
	uint64_t key_size, value_size, node_count_size, mtime_size;
	uint64_t version_offset, is_kernel_offset, callee_is_kernel_offset;
	uint64_t mhz_offset, mtime_offset, used_offset, key_offset, value_offset;
};

/* That of 64-bit little-endian machines. */
struct opd_oprofile_abi opd_oprofile_abi_default(void);
/* Changes what the text, which it overwrites, gives. `name` is for messages. */
OP_MUST_CHECK struct op_error *opd_oprofile_abi_parse(char *text, const char *name,
						      struct opd_oprofile_abi *abi);

struct opd_oprofile_file {
	const struct opd_oprofile_abi *abi;
	bool is_kernel, callee_is_kernel;
	bool is_cut; /* it says that it has more nodes than it does */
	uint64_t mtime_s; /* of the binary; of the caller's, for arcs */
	double mhz;
	struct op_cursor nodes; /* those still to be read */
};

/* The bytes are borrowed. The message of an error follows the file's name. */
OP_MUST_CHECK struct op_error *opd_oprofile_file_init(struct opd_oprofile_file *file,
						      const struct opd_oprofile_abi *abi,
						      const void *bytes, size_t size);
/* The next node that has samples. A key may recur. */
bool opd_oprofile_file_next(struct opd_oprofile_file *file, uint64_t *ret_key,
			    uint64_t *ret_samples);

#endif
