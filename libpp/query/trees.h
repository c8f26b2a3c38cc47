/* Sums stacks into the rows of a tree, from their roots or from their sampled functions. */
#ifndef PP_QUERY_TREES_H
#define PP_QUERY_TREES_H

#include "libpp/query/summer.h"

/* `sides` are the new and, for a difference, the old. */
void pp_table_add_tree(struct pp_table *table, struct pp_summer *sides);

#endif
