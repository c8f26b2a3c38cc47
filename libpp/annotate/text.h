/* opannotate's output: whole sources, or the assembly of functions, with counts before each line.
 */
#ifndef PP_ANNOTATE_TEXT_H
#define PP_ANNOTATE_TEXT_H

#include "libpp/annotate/annotate.h"

/* All is borrowed. */
struct pp_annotate_view {
	bool source, assembly;
	const char *command_line;
	const char *output_dir; /* for sources alone; or NULL */
	struct op_string_vec include_files, exclude_files; /* globs */
	double threshold; /* files or functions below this percentage in every column are left out
			   */
	bool only_sampled; /* show only `context` lines around those with samples */
	uint32_t context;
	bool colour;
	bool raw_bytes, no_addresses, line_numbers; /* as objdump's options */
	struct op_notifier notifier;
};

/* For sources alone, the annotator's profile has lines. Fails if there is nothing to show. */
OP_MUST_CHECK struct op_error *pp_annotate_sources(struct pp_annotator *annotator,
						   const struct pp_annotate_view *view, FILE *out);
OP_MUST_CHECK struct op_error *pp_annotate_assembly(struct pp_annotator *annotator,
						    const struct pp_annotate_view *view, FILE *out);

#endif
