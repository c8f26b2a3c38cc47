/* What an import is told, whichever profiler recorded its input. */
#ifndef OPD_SOURCE_IMPORT_OPTIONS_H
#define OPD_SOURCE_IMPORT_OPTIONS_H

#include "libop/base/progress.h"
#include "libop/elf/keep.h"

#define OPD_MAX_ABI_SIZE 65536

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
	const char *abi_text; /* what that file holds */

	/* For a confined process; otherwise they may be zero. */
	struct opd_door *door;
	int spool_fd; /* borrowed, from opd_spool_create() */

	/* If set, is shown each pack, on any one thread. */
	void (*show_pack)(void *context, const struct op_pack *pack);
	void *show_context;
	struct op_notifier notifier;
	struct op_progress progress;
};

#endif
