/* Why an image lacks names, lines or code, and what the user can do about it. */
#ifndef PP_SYMBOL_ADVICE_H
#define PP_SYMBOL_ADVICE_H

#include "libpp/symbol/binary.h"

/* How the naming of an image's sampled places went. */
struct pp_outcome {
	bool some_unnamed, some_named;
	bool wanted_lines, some_lines;
	const char *missing_unit; /* a split DWARF file, or NULL */
};

struct pp_verdict {
	enum pp_image_state state;
	char *advice, *warning; /* the caller's to free; either may be NULL */
};

struct pp_verdict pp_judge_image(struct pp_binary *binary, struct pp_outcome outcome);

#endif
