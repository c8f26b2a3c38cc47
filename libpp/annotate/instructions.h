/*
 * Cuts a function into instructions. Decoding only ever begins where one is known to: at the start
 * of a function, at a sampled address, or where a jump leads.
 */
#ifndef PP_ANNOTATE_INSTRUCTIONS_H
#define PP_ANNOTATE_INSTRUCTIONS_H

#include "libpp/annotate/annotation.h"
#include "libpp/annotate/code.h"

/* Fills in the annotation's instructions, and its `code_problem`. */
void pp_code_annotate(struct pp_code *code, struct pp_annotations *all,
		      struct pp_annotation *annotation, enum pp_annotate_parts parts);

#endif
