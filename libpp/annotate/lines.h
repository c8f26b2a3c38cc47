/* The source lines of annotated instructions, named just as samples are. */
#ifndef PP_ANNOTATE_LINES_H
#define PP_ANNOTATE_LINES_H

#include "libpp/annotate/annotation.h"
#include "libpp/annotate/annotator.h"

/* Gives each instruction its line, and each annotation its `lines` and `source_problem`. */
void pp_annotations_add_lines(struct pp_annotations *all, struct pp_annotator *annotator);

#endif
