/* Static functions that share a name, and what tells them apart from one build to the next. */
#ifndef PP_SYMBOL_NAMESAKES_H
#define PP_SYMBOL_NAMESAKES_H

#include "libpp/symbol/binary.h"

/* Fills in `origin` and `has_namesakes`. All of the functions were named from this binary. */
void pp_find_namesakes(const struct pp_binary *binary, struct pp_names *names);

#endif
