/* Whether a source file is the version that a binary was built from. */
#ifndef PP_ANNOTATE_VERSIONS_H
#define PP_ANNOTATE_VERSIONS_H

#include "libpp/annotate/annotator.h"

/* What an image made of a source. */
struct pp_source_use {
	uint32_t image; /* of the profile */
	uint32_t last_line;
	const struct pp_image_status *status; /* from names that have lines */
};

/* That the source is missing, or not the one that was built; or NULL. The caller frees it. */
char *pp_annotator_doubt(struct pp_annotator *annotator, const struct pp_source_file *file,
			 struct pp_source_use use);

#endif
