/*
 * POSTs to one server, by libcurl, which is loaded only here. Certificates are always checked, no
 * redirection is followed, and a loopback address is never reached through a proxy.
 *
 * An error's code says what may help: EAGAIN is worth another try, and EREMOTEIO is a refusal.
 */
#ifndef PP_FLEET_HTTP_H
#define PP_FLEET_HTTP_H

#include "libop/base/buf.h"
#include "libpp/fleet/endpoint.h"

struct pp_http;

OP_MUST_CHECK struct op_error *pp_http_create(const struct pp_server_options *options,
					      struct pp_http **ret);
void pp_http_destroy(struct pp_http *http);

const struct pp_endpoint *pp_http_endpoint(const struct pp_http *http);
const struct pp_server_options *pp_http_options(const struct pp_http *http);
/* Of the last answer; 0 if none came. */
long pp_http_status(const struct pp_http *http);

/* One file of a multipart form. */
struct pp_http_file {
	const char *name;
	const struct op_buf *bytes;
};

struct pp_http_request {
	const char *target; /* the path and the parameters */
	const char *headers[2]; /* whole lines, or NULL */
	const struct op_buf *body; /* or NULL */
	const struct pp_http_file *files; /* in place of a body */
	size_t file_count;
};

/* Sends it once and only once. Replaces `ret` with the answer, even on failure. */
OP_MUST_CHECK struct op_error *pp_http_post(struct pp_http *http,
					    const struct pp_http_request *request,
					    struct op_buf *ret);

/* Calls `attempt` again, after growing pauses, while it fails with EAGAIN and retries are left. */
OP_MUST_CHECK struct op_error *pp_http_retry(struct pp_http *http,
					     struct op_error *(*attempt)(void *context),
					     void *context);

/* Appends ?NAME=VALUE or &NAME=VALUE to a target, with the value escaped. */
void pp_http_add_parameter(struct op_buf *target, const char *name, const char *value);

#endif
