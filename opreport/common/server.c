#include "opreport/common/server.h"

#include <errno.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"

enum server_option {
	CLICKHOUSE = OP_FIRST_SERVER_OPTION,
	CREDENTIALS,
	INSECURE,
	CA_FILE,
	TIMEOUT,
	RETRIES
};

const struct poptOption op_server_options[] = {
	{ "clickhouse", 0, POPT_ARG_STRING, NULL, CLICKHOUSE,
	  "a fleet's database: http://HOST:8123/DATABASE", "URL" },
	{ "credentials", 0, POPT_ARG_STRING, NULL, CREDENTIALS,
	  "holds USER:PASSWORD or Bearer TOKEN", "FILE" },
	{ "insecure-credentials", 0, POPT_ARG_NONE, NULL, INSECURE,
	  "send them even over http:// to another host", NULL },
	{ "ca-file", 0, POPT_ARG_STRING, NULL, CA_FILE, "trust only these authorities", "FILE" },
	{ "http-timeout", 0, POPT_ARG_STRING, NULL, TIMEOUT, "for each request (default: 2m)",
	  "DURATION" },
	{ "http-retries", 0, POPT_ARG_STRING, NULL, RETRIES, "after a failure (default: 3)", "N" },
	POPT_TABLEEND
};

struct pp_server_options op_server_defaults(struct op_notifier notifier)
{
	return (struct pp_server_options){ .timeout_ns = 2 * OP_MINUTE,
					   .retries = 3,
					   .notifier = notifier };
}

struct op_error *op_server_take(struct pp_server_options *server, int option, const char *value)
{
	uint64_t retries;

	switch (option) {
	case CLICKHOUSE:
		if (server->url)
			return op_error_new(EINVAL, "--clickhouse is given twice; keep one");
		server->url = value;
		return NULL;
	case CREDENTIALS:
		server->credentials_path = value;
		/* The message for a missing file would repeat a password that was typed here. */
		if (strchr(value, ':') || strchr(value, ' ') ? access(value, F_OK) != 0 : !*value)
			return op_error_new(EINVAL,
					    "--credentials takes a file, and none has that name");
		return NULL;
	case INSECURE:
		server->allows_plain_credentials = true;
		return NULL;
	case CA_FILE:
		server->ca_path = value;
		return NULL;
	case TIMEOUT:
		if (!op_parse_duration(value, &server->timeout_ns) ||
		    server->timeout_ns < OP_MILLISECOND || server->timeout_ns > OP_DAY)
			return op_error_new(
				EINVAL,
				"--http-timeout takes from 1ms to 1d, as in 30s, not \"%s\"",
				value);
		return NULL;
	default:
		OP_TRY(op_cli_parse_number("--http-retries", value, 0, 100, &retries));
		server->retries = (unsigned)retries;
		return NULL;
	}
}
