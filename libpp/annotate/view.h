/* What opannotate was asked to show. */
#ifndef PP_ANNOTATE_VIEW_H
#define PP_ANNOTATE_VIEW_H

#include "libop/base/error.h"
#include "libop/base/vec.h"

/* All is borrowed. */
struct pp_annotate_view {
	bool source, assembly;
	const char *command_line;
	const char *output_dir; /* for sources alone; or NULL */
	struct op_string_vec include_files, exclude_files; /* globs */
	/* Files or functions below this percentage in every column are left out. */
	double threshold;
	bool only_sampled; /* show only `context` lines around those with samples */
	uint32_t context;
	bool colour;
	bool raw_bytes, no_addresses, line_numbers; /* as objdump's options */
	struct op_notifier notifier;
};

#endif
