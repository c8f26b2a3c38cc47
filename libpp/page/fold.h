/*
 * Makes a tree small enough for a page. No sample is lost or leaves its function: the rarest
 * branches become "[folded]" with the sampled functions directly under it, and the rarest names, if
 * there are too many, one frame for each image. The tree records what was done.
 */
#ifndef PP_PAGE_FOLD_H
#define PP_PAGE_FOLD_H

#include "libpp/page/tree.h"

/* Longer names are cut, and end in an ellipsis. */
#define PP_PAGE_MAX_NAME 2000

/* Branches below `threshold` percent are folded even if they would fit. */
void pp_flame_fold(struct pp_flame *flame, double threshold);

#endif
