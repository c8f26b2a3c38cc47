/*
 * A profile's counts by source file and line. Inlined code counts for the lines that it came from.
 */
#ifndef PP_ANNOTATE_FILES_H
#define PP_ANNOTATE_FILES_H

#include "libpp/annotate/annotator.h"

/* Each `amounts` is as wide as the annotator says. */
struct pp_line_total {
	uint32_t line; /* 0 is what the compiler gave to no line */
	uint32_t function; /* OP_NONE for the line's own samples; else it begins here */

	struct pp_amount *amounts;
};

struct pp_file_total {
	const struct pp_source_file *source;

	struct pp_amount *amounts;
	struct op_u32_vec images; /* that were built from it */
	OP_TABLE(struct pp_line_total) lines; /* in order, a line's own first; its index is stale */
};

struct pp_image_total {
	uint32_t image;

	struct pp_amount *amounts;
};

struct pp_files {
	OP_TABLE(struct pp_file_total) files; /* those with samples */
	OP_TABLE(struct pp_image_total) unplaced; /* the samples that have no file */
};

/* The annotator's profile has lines. */
struct pp_files *pp_files_create(struct pp_annotator *annotator);
void pp_files_destroy(struct pp_files *files);
OP_DEFINE_AUTO(pp_files)

#endif
