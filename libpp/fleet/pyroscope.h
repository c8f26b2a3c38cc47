/* The sink for Pyroscope: each minute of each program, as pprof, to POST /ingest. */
#ifndef PP_FLEET_PYROSCOPE_H
#define PP_FLEET_PYROSCOPE_H

#include "libpp/fleet/sender.h"

/* All is borrowed, and outlives the sink. */
struct pp_pyroscope_options {
	struct pp_server_options server;
	const struct op_string_vec *labels; /* with a host */
	const char *tenant; /* or NULL */
	const char *state_dir; /* for the bookmarks; made if missing */
	uint64_t max_age_ns; /* older samples are counted and not sent */
	bool resend; /* forget what has been sent */
};

/* Sends nothing yet. */
OP_MUST_CHECK struct op_error *pp_pyroscope_create(const struct pp_pyroscope_options *options,
						   struct pp_sink **ret);

#endif
