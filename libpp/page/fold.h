/*
 * Makes a tree small enough for a page. No sample is lost: the rarest branches of each node become
 * one "[folded]" child, and the rarest names, if there are too many, one frame for each image. The
 * tree records what was done.
 */
#ifndef PP_PAGE_FOLD_H
#define PP_PAGE_FOLD_H

#include "libpp/page/tree.h"

/* Longer names are cut, and end in an ellipsis. */
#define PP_PAGE_MAX_NAME 2000

/* Branches below `threshold` percent are folded even if they would fit. */
void pp_flame_fold(struct pp_flame *flame, double threshold);
/*
 * For a picture that cannot show branches below `threshold` percent: each keeps only its first
 * node, which takes all of its samples.
 */
void pp_flame_trim(struct pp_flame *flame, double threshold);
/*
 * Adds the folded samples a second time, by sampled function, under a PP_FLAME_ASIDE node of their
 * group. That keeps each function's own samples exact. A sum must then leave out one of the two.
 */
void pp_flame_set_aside(struct pp_flame *flame);

#endif
