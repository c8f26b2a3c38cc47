/*
 * How far a session has gone to Pyroscope, which cannot be asked. One small file holds it, locked
 * while it is open and rewritten in place.
 *
 * Flushes lose their bounds when they are sealed, and minutes keep theirs. So the mark is the last
 * epoch that has gone whole, and a minute among the flushes after it.
 */
#ifndef PP_FLEET_BOOKMARK_H
#define PP_FLEET_BOOKMARK_H

#include <stdint.h>

#include "libop/base/error.h"

struct pp_bookmark {
	uint64_t flush; /* all up to this one has gone */
	uint64_t journal_wall_ns; /* of all later flushes, the windows that end by this have gone */
	uint64_t wall_ns; /* the same, or further, of the epoch or journal that comes next */
	uint64_t pieces; /* of the next window */

	int fd;
	char *path;
};

/* Makes it if it is missing. Release `ret` whatever the result. */
OP_MUST_CHECK struct op_error *pp_bookmark_init(struct pp_bookmark *ret, const char *path);
void pp_bookmark_deinit(struct pp_bookmark *bookmark);

OP_MUST_CHECK struct op_error *pp_bookmark_save(const struct pp_bookmark *bookmark);

#endif
