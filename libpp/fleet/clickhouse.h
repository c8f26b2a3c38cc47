/*
 * The sink for ClickHouse. It keeps no state of its own on the host: it asks the server which parts
 * of the session are there, and sends the others.
 */
#ifndef PP_FLEET_CLICKHOUSE_H
#define PP_FLEET_CLICKHOUSE_H

#include "libpp/fleet/sender.h"

/* All is borrowed, and outlives the sink. */
struct pp_clickhouse_options {
	struct pp_server_options server;
	const struct op_string_vec *labels; /* with a host */
	bool host_is_given; /* by the user, so a session may be known under other hosts too */
	const char *cluster; /* or NULL */
	bool resend; /* replace what is there, for its names and labels */
};

/* Sends nothing yet. */
OP_MUST_CHECK struct op_error *pp_clickhouse_create(const struct pp_clickhouse_options *options,
						    struct pp_sink **ret);
/*
 * Makes the tables, which sending does by itself, and converts those that ought to be replicated,
 * which it does not. Other servers may still lack theirs.
 */
OP_MUST_CHECK struct op_error *pp_clickhouse_create_tables(struct pp_sink *sink);

#endif
