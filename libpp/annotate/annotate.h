/*
 * Functions with their counts, by instruction and by source line, as data. Code and lines come from
 * the build that was sampled or not at all, and every sample of a function is on exactly one of its
 * instructions: where the code cannot be had, these are just the sampled addresses, with no text.
 * All text is raw bytes: escape it.
 *
 *	OP_AUTO(pp_annotator) *annotator = pp_annotator_create(profile, options, NULL);
 *	OP_AUTO(pp_annotations) *all = pp_annotations_create(annotator, ids, PP_ANNOTATE_ALL);
 */
#ifndef PP_ANNOTATE_ANNOTATE_H
#define PP_ANNOTATE_ANNOTATE_H

#include "libpp/annotate/annotation.h"
#include "libpp/annotate/annotator.h"

/*
 * Cannot fail. Ask for many functions at once: each call reads their debug data anew. A kernel
 * function's counts are those of every boot of its build; each compilation by a JIT is a function
 * of its own. The result borrows from the annotator.
 */
struct pp_annotations *pp_annotations_create(struct pp_annotator *annotator,
					     const struct op_u32_vec *functions,
					     enum pp_annotate_parts parts);
void pp_annotations_destroy(struct pp_annotations *annotations);
OP_DEFINE_AUTO(pp_annotations)

#endif
