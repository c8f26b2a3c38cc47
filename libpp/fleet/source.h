/*
 * A fleet in ClickHouse as the source of a profile. The engine filters and sums; what comes back is
 * one row for each row of the result, and the names that those need.
 */
#ifndef PP_FLEET_SOURCE_H
#define PP_FLEET_SOURCE_H

#include "libpp/fleet/endpoint.h"
#include "libpp/query/profile.h"

struct pp_fleet;

/*
 * Sends nothing yet. Sets `options->loader`; the options outlive the fleet, and may still change.
 */
OP_MUST_CHECK struct op_error *pp_fleet_create(const struct pp_server_options *server,
					       struct pp_options *options, struct pp_fleet **ret);
void pp_fleet_destroy(struct pp_fleet *fleet);
OP_DEFINE_AUTO(pp_fleet)

#endif
