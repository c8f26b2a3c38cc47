/*
 * A server that the user named, and the secret for it. A secret comes from a file or the
 * environment and never from the URL, so `url` may be shown; nothing here puts one in a message.
 */
#ifndef PP_FLEET_ENDPOINT_H
#define PP_FLEET_ENDPOINT_H

#include <stdbool.h>
#include <stdint.h>

#include "libop/base/error.h"

#define PP_CREDENTIALS_VARIABLE "OPLENS_CREDENTIALS"

/* All is borrowed, and outlives whatever is made from it. */
struct pp_server_options {
	const char *url;
	const char *credentials_path; /* NULL takes PP_CREDENTIALS_VARIABLE, if that is set */
	const char *ca_path; /* NULL trusts the system's authorities */
	bool allows_plain_credentials; /* over http://, to another host */
	uint64_t timeout_ns; /* of each request */
	unsigned retries;
	struct op_notifier notifier;
};

struct pp_endpoint {
	char *origin; /* SCHEME://HOST[:PORT] */
	char *path; /* "", or a slash and more; never with a slash at its end */
	bool is_loopback;
	char *user; /* NULL if the secret is a bearer token */
	char *secret; /* or NULL */
};

/* `ret` starts zeroed, and is to be released whatever the result. */
OP_MUST_CHECK struct op_error *pp_endpoint_init(struct pp_endpoint *ret,
						const struct pp_server_options *options);
void pp_endpoint_deinit(struct pp_endpoint *endpoint);

/* These two take the text itself: a URL; one line of USER:PASSWORD or Bearer TOKEN. */
OP_MUST_CHECK struct op_error *pp_endpoint_parse_url(struct pp_endpoint *endpoint, const char *url);
OP_MUST_CHECK struct op_error *pp_endpoint_parse_credentials(struct pp_endpoint *endpoint,
							     char *text);

/* The start of a server's answer as one line, without the secret. The caller frees it. */
char *pp_endpoint_quote(const struct pp_endpoint *endpoint, const char *answer);

#endif
