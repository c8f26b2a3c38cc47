/* Annotated assembly: the busiest image first, and in each the busiest function. */
#ifndef PP_ANNOTATE_TEXT_ASSEMBLY_H
#define PP_ANNOTATE_TEXT_ASSEMBLY_H

#include "libpp/annotate/annotator.h"
#include "libpp/annotate/view.h"

/* Fails if there is nothing to show. */
OP_MUST_CHECK struct op_error *pp_annotate_assembly(struct pp_annotator *annotator,
						    const struct pp_annotate_view *view, FILE *out);

#endif
