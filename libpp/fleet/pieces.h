/*
 * A profile cut into what Pyroscope takes at once: pieces of one window, event and program, within
 * its default limits. The same samples are cut in the same way, however they were stored.
 */
#ifndef PP_FLEET_PIECES_H
#define PP_FLEET_PIECES_H

#include "libop/base/buf.h"
#include "libpp/query/profile.h"

#define PP_PYROSCOPE_MAX_SAMPLES 16000
/*
 * Its rate limiter holds 2 MiB of uncompressed profile and labels, so more than that is refused for
 * ever. A tenant's hosts share it, so pieces are cut to half, and seldom have to find it full.
 */
#define PP_PYROSCOPE_MAX_SIZE ((2 << 20) - (32 << 10))
#define PP_PYROSCOPE_USUAL_SIZE (1 << 20)

struct pp_piece {
	struct op_span window;
	const char *application;
	const char *time_type; /* as in pp_pprof_part */
	const struct op_count *counts;
	size_t count_count;
	uint64_t samples;
	bool is_too_large; /* a single stack whose names pass the limit */
};

struct pp_pieces {
	OP_VEC(struct op_count) counts;
	OP_VEC(struct pp_piece) list; /* by the end of their windows */
};

/* Takes the windows that end after `ends.start_wall_ns` and by `ends.end_wall_ns`. */
void pp_pieces_init(struct pp_pieces *pieces, const struct pp_profile *profile,
		    struct op_span ends);
void pp_pieces_deinit(struct pp_pieces *pieces);

/* Appends it as pprof, not compressed, and said to begin at `start_wall_ns`. */
void pp_piece_encode(const struct pp_piece *piece, const struct pp_profile *profile,
		     uint64_t start_wall_ns, struct op_buf *ret);

#endif
