/* Annotated sources: one after another, the busiest first, or each in a file of its own. */
#ifndef PP_ANNOTATE_TEXT_SOURCE_H
#define PP_ANNOTATE_TEXT_SOURCE_H

#include "libpp/annotate/annotator.h"
#include "libpp/annotate/view.h"

/* The annotator's profile has lines. Fails if there is nothing to show. */
OP_MUST_CHECK struct op_error *pp_annotate_sources(struct pp_annotator *annotator,
						   const struct pp_annotate_view *view, FILE *out);

#endif
