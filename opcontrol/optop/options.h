/* optop's command line. */
#ifndef OPTOP_OPTIONS_H
#define OPTOP_OPTIONS_H

#include "opcontrol/common/request.h"
#include "opcontrol/optop/listing.h"

struct optop_options {
	struct op_request request; /* always with a target */
	struct optop_view view; /* the first */
	enum pp_frames frames;
	enum pp_idle idle;
	uint64_t interval_ns;
	uint64_t window_ns; /* 0 if none was given */
	uint64_t refreshes; /* 0 is no limit */
	uint64_t rows; /* of plain text; 0 is all */
	struct op_string_vec image_paths, search_dirs;
	bool plain;
};

/* `options` starts zeroed, and is released even after an error. */
OP_MUST_CHECK struct op_error *optop_options_parse(int argc, char **argv,
						   struct optop_options *options);
void optop_options_deinit(struct optop_options *options);

/* What is sampled, in a few printable words. Free it. */
char *optop_options_describe(const struct optop_options *options);

#endif
