/*
 * Importing what another profiler recorded: a perf.data file, or a session of OProfile. Opening
 * reads far enough to know that there is something to import, and changes nothing; only then need
 * the caller make room in a session.
 */
#ifndef OPD_SOURCE_IMPORT_IMPORT_H
#define OPD_SOURCE_IMPORT_IMPORT_H

#include "libop/base/progress.h"
#include "libop/elf/keep.h"

struct opd_door;

/* Its strings are borrowed for as long as the import lives; those marked so may be NULL. */
struct opd_import_options {
	/* Where binaries are looked for, besides where the recording has them. */
	const char *root; /* or NULL */
	struct op_string_vec image_path;
	const char *build_id_cache; /* perf's; or NULL */
	const char *kallsyms; /* of the kernel that was recorded; or NULL */
	bool force; /* take a binary on the user's word where no build-id was recorded */
	struct op_keep_options keep;

	/* For perf.data. */
	bool separate_thread, separate_cpu;
	bool with_arguments; /* store perf's whole command line, and not only the program's name */
	uint32_t stack_depth; /* of the stacks that it holds; 0 leaves them out */

	/* For OProfile. */
	const char *session; /* or NULL, for the current one */
	const char *abi_path; /* or NULL, for the session's own */

	/* For a confined process; otherwise they may be zero. */
	struct opd_door *door;
	int spool_fd; /* borrowed, from opd_spool_create() */

	/* If set, is shown each pack, on any one thread. */
	void (*show_pack)(void *context, const struct op_pack *pack);
	void *show_context;
	struct op_notifier notifier;
	struct op_progress progress;
};

struct opd_import;

/* `path` is a file, a folder, or "-" for standard input. This reads nothing. */
OP_MUST_CHECK struct op_error *opd_import_find(const char *path, int *ret_fd);
/* `fd` is what was found, and is borrowed. What is no recording is refused by name. */
OP_MUST_CHECK struct op_error *opd_import_open(int fd, const char *path,
					       const struct opd_import_options *options,
					       struct opd_import **ret);
void opd_import_destroy(struct opd_import *import);
OP_DEFINE_AUTO(opd_import)

/*
 * Adds it all to the writer's current session, and seals that; a NULL writer stores nothing. Input
 * that is cut or damaged is imported as far as it is good, with a warning.
 */
OP_MUST_CHECK struct op_error *opd_import_run(struct opd_import *import, struct op_writer *writer);

#endif
