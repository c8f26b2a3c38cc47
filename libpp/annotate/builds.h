/*
 * Keeping the sources of one build apart from those of another in an archive. A binary proves which
 * build it is, but a source does not. So a source that cannot have its own path to itself goes in a
 * folder that is named after the build, and is sought there first. A build that was added to an
 * earlier archive is also marked as a newcomer: what lies at the plain paths was not taken for it.
 */
#ifndef PP_ANNOTATE_BUILDS_H
#define PP_ANNOTATE_BUILDS_H

#include "libop/store/image.h"

/* The image's id. A script has none, and is told by its path and by when its process began. */
struct op_id pp_build_of(const struct op_image *image);

/* These two are places in an archive. The caller frees them. */
char *pp_build_source_place(const struct op_id *build, const char *name);
char *pp_build_newcomer_place(const struct op_id *build);

/* The path under `root` at which to seek a source of the build, or NULL. The caller frees it. */
char *pp_build_source_path(const char *root, const struct op_id *build, const char *name);

#endif
