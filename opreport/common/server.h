/* The options with which opreport and opexport reach a server. */
#ifndef OPREPORT_COMMON_SERVER_H
#define OPREPORT_COMMON_SERVER_H

#include "libop/cli/cli.h"
#include "libpp/fleet/endpoint.h"

#define OP_FIRST_SERVER_OPTION 2000

extern const struct poptOption op_server_options[];

struct pp_server_options op_server_defaults(struct op_notifier notifier);
/* `server` borrows `value`. */
OP_MUST_CHECK struct op_error *op_server_take(struct pp_server_options *server, int option,
					      const char *value);

#endif
