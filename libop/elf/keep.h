/*
 * Keeping what names an image in the session, so that reports are right once the image is gone.
 * These are slow, take little memory whatever the file's size, and do nothing for an image that is
 * kept whole already, unless this file of it is richer. They fail with EDQUOT rather than pass the
 * quota, or the symbols' share of the session's size.
 */
#ifndef OP_ELF_KEEP_H
#define OP_ELF_KEEP_H

#include "libop/base/owners.h"
#include "libop/elf/symtab.h"
#include "libop/store/writer.h"

enum op_keep_mode { OP_KEEP_SYMBOLS, OP_KEEP_BINARIES, OP_KEEP_NONE };

#define OP_DEFAULT_KEEP_QUOTA (UINT64_C(1) << 30)

/*
 * The suffixes of kept files: a table as in symtab.h, and copies of an image, its debug file and
 * their dwz file.
 */
#define OP_KEPT_SYMBOLS "symbols"
#define OP_KEPT_BINARY "binary"
#define OP_KEPT_DEBUG "debug"
#define OP_KEPT_DWZ "dwz"
/* Whose those files were, as op_owners_format() puts it: the copies belong to whoever made them. */
#define OP_KEPT_OWNERS "owners"

struct op_keep_options {
	enum op_keep_mode mode;
	uint64_t quota; /* bytes of all the kept files; 0 is the default */

	/*
	 * For a process that cannot open them itself: a debug file, as op_open_in_root_for() does,
	 * and the list of the kernel's symbols. Either may be NULL.
	 */
	int (*open_debug_file)(void *context, const struct op_owners *owners, int root_fd,
			       const char *path);
	int (*open_kallsyms)(void *context, const char *path);
	void *context;

	/* The rest is for the keeper, and may be zero. */
	unsigned table_share; /* the eighths of the room that a new table may fill */
	/*
	 * Keeps only what these places need. They include those of a trimmed table that is there.
	 */
	const union op_needed *needed;
	int *ret_whole_fd; /* with those: gets the whole table, in a file that has no name */
	const struct stat *status; /* of the file, when it was known to be the image */
	uint64_t true_start; /* as for op_kallsyms_extract_moved() */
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

/*
 * Cuts the image's kept table down to `options->needed`. `whole_fd` is the table from which that
 * one was cut, to be cut anew in its place; or -1.
 */
OP_MUST_CHECK struct op_error *op_keep_trim(struct op_writer *writer,
					    const struct op_keep_options *options,
					    const struct op_image *image, int whole_fd);
/* Whether op_keep_file() has a use for `root_fd`, to keep this file's symbols. */
bool op_keep_wants_debug_file(int fd);

/* Whether the kept files fill more than so many eighths of their room. */
bool op_keep_is_past(struct op_writer *writer, const struct op_keep_options *options,
		     unsigned eighths);
/* Frees an eighth of the room, of files worth less than one with `samples`. False if none went. */
bool op_keep_make_room(struct op_writer *writer, const struct op_keep_options *options,
		       uint64_t samples);

/* Adds to the owners that are on record for an image's copies. Due before a copy is made. */
OP_MUST_CHECK struct op_error *op_keep_owners(struct op_writer *writer, const struct op_id *id,
					      struct op_owners owners);

/* A table that is kept. Only a trimmed one, which is small, is loaded beyond its header. */
struct op_kept_table {
	struct op_buf bytes; /* first, so that OP_AUTO_FREE guards one */
	struct op_symtab table;
};

/* These follow no link. The first returns -1, and the second false, if there is no sound file. */
int op_kept_open(struct op_writer *writer, const struct op_id *id, const char *suffix);
bool op_kept_table_read(struct op_writer *writer, const struct op_id *id,
			struct op_kept_table *ret);

enum op_kept_extent { OP_KEPT_NOTHING, OP_KEPT_TRIMMED, OP_KEPT_WHOLE };

/* How much of the image's table is kept. The places that a trimmed one serves join `needed`. */
enum op_kept_extent op_kept_extent(struct op_writer *writer, const struct op_id *id,
				   union op_needed *needed);

/* The bytes that may be added before the kept files fill so many eighths of their room. */
struct op_keep_room {
	int64_t size; /* negative if they are past that */
	uint64_t limit; /* the tighter one, whole */
	bool is_quota; /* and not the session's size */
};

struct op_keep_room op_keep_room(struct op_writer *writer, const struct op_keep_options *options,
				 unsigned eighths);

/* Whether a kept copy of the image with this id, or of its debug file, is as it was written. */
bool op_kept_copy_is_whole(int fd, const struct op_id *id);

#endif
