/*
 * Keeping what names an image in the session, so that reports are right once the image is gone.
 * These are slow, take little memory whatever the file's size, and do nothing for an image that is
 * kept already, unless this file of it is richer. They fail with EDQUOT rather than pass the quota.
 */
#ifndef OP_ELF_KEEP_H
#define OP_ELF_KEEP_H

#include "libop/store/writer.h"

enum op_keep_mode { OP_KEEP_SYMBOLS, OP_KEEP_BINARIES, OP_KEEP_NONE };

#define OP_DEFAULT_KEEP_QUOTA (UINT64_C(1) << 30)

/* The suffixes of kept files: a table as in symtab.h, and copies of an image and its debug file. */
#define OP_KEPT_SYMBOLS "symbols"
#define OP_KEPT_BINARY "binary"
#define OP_KEPT_DEBUG "debug"

struct op_keep_options {
	enum op_keep_mode mode;
	uint64_t quota; /* bytes of all the kept files; 0 is the default */
};

/* "symbols", "binaries" or "none", in either case. */
OP_MUST_CHECK struct op_error *op_keep_mode_parse(const char *text, enum op_keep_mode *ret);

/*
 * A program, a library or the vDSO. `fd` is known to be that image, and is hostile input.
 * `root_fd` is the root folder of a process that ran it, for its debug files, or -1.
 */
OP_MUST_CHECK struct op_error *op_keep_file(struct op_writer *writer,
					    const struct op_keep_options *options,
					    const struct op_image *image, int fd, int root_fd);

/*
 * The running kernel or one of its modules, from the kallsyms file at `path`, whatever the mode:
 * nothing else will name them after a reboot. Fails with EPERM if it hides the addresses, and with
 * ENOENT if the module is no longer where it was.
 */
OP_MUST_CHECK struct op_error *op_keep_kallsyms(struct op_writer *writer,
						const struct op_keep_options *options,
						const struct op_image *image, const char *path);

/* Whether a kept copy of the image with this id, or of its debug file, is as it was written. */
bool op_kept_copy_is_whole(int fd, const struct op_id *id);

#endif
