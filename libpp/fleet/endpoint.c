#include "libpp/fleet/endpoint.h"

#include <arpa/inet.h>
#include <errno.h>
#include <strings.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

#define BEARER "Bearer "
#define MAX_CREDENTIALS_SIZE 16384
#define MAX_QUOTED_SIZE 400

static bool is_loopback(const char *authority)
{
	OP_AUTO_FREE char *host = op_strndup(authority, strcspn(authority, ":"));
	struct in_addr address;

	return op_starts_with(authority, "[::1]") || !strcasecmp(host, "localhost") ||
	       (inet_pton(AF_INET, host, &address) == 1 &&
		ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

/* The URL is never repeated here: a wrong one may hold a password. */
struct op_error *pp_endpoint_parse_url(struct pp_endpoint *endpoint, const char *url)
{
	size_t scheme = !strncasecmp(url, "https://", 8) ? 8 :
			!strncasecmp(url, "http://", 7)	 ? 7 :
							   0;

	if (strpbrk(url, "@?#"))
		return op_error_new(
			EINVAL,
			"the URL may hold no user, password or parameters, since other users can see it; put USER:PASSWORD in a file for --credentials, or in " PP_CREDENTIALS_VARIABLE);
	size_t length = strcspn(url + scheme, "/");

	if (!scheme || !length)
		return op_error_new(EINVAL, "the URL must begin with http://HOST or https://HOST");
	for (const char *at = url; *at; at++)
		if ((unsigned char)*at <= ' ' || (unsigned char)*at > '~')
			return op_error_new(EINVAL, "the URL may hold only ASCII, and no spaces");
	endpoint->origin = op_strndup(url, scheme + length);
	endpoint->path = op_strdup(url + scheme + length);
	endpoint->is_loopback = is_loopback(endpoint->origin + scheme);
	while (op_ends_with(endpoint->path, "/"))
		endpoint->path[strlen(endpoint->path) - 1] = '\0';
	return NULL;
}

struct op_error *pp_endpoint_parse_credentials(struct pp_endpoint *endpoint, char *text)
{
	char *line = op_trim(op_skip_bom(text)), *colon = strchr(line, ':');
	bool is_token = !strncasecmp(line, BEARER, strlen(BEARER));

	if (strpbrk(line, "\r\n") || !(is_token || colon))
		return op_error_new(EINVAL, "must hold one line, USER:PASSWORD or Bearer TOKEN");
	if (!is_token)
		endpoint->user = op_strndup(line, (size_t)(colon - line));
	endpoint->secret = op_strdup(is_token ? op_trim(line + strlen(BEARER)) : colon + 1);
	return NULL;
}

static struct op_error *find_credentials(struct pp_endpoint *endpoint, const char *path)
{
	const char *variable = getenv(PP_CREDENTIALS_VARIABLE);
	OP_AUTO_BUF text = { 0 };

	if (path)
		OP_TRY(op_error_prefix(op_file_read(AT_FDCWD, path, MAX_CREDENTIALS_SIZE, &text),
				       "--credentials"));
	else if (variable && *variable)
		op_buf_puts(&text, variable);
	else
		return NULL;
	return op_error_prefix(pp_endpoint_parse_credentials(endpoint, op_buf_text(&text)), "%s",
			       path ? path : PP_CREDENTIALS_VARIABLE);
}

struct op_error *pp_endpoint_init(struct pp_endpoint *ret, const struct pp_server_options *options)
{
	OP_TRY(pp_endpoint_parse_url(ret, options->url));
	OP_TRY(find_credentials(ret, options->credentials_path));
	if (options->ca_path && access(options->ca_path, R_OK) != 0)
		return op_error_errno("--ca-file: cannot read %s", options->ca_path);
	if (ret->secret && !ret->is_loopback && !strncasecmp(ret->origin, "http:", 5) &&
	    !options->allows_plain_credentials)
		return op_error_new(
			EPERM,
			"the credentials would go to %s unencrypted; use https://, or insist with --insecure-credentials",
			ret->origin);
	return NULL;
}

void pp_endpoint_deinit(struct pp_endpoint *endpoint)
{
	free(op_steal(endpoint->origin));
	free(op_steal(endpoint->path));
	free(op_steal(endpoint->user));
	free(op_steal(endpoint->secret));
}

char *pp_endpoint_quote(const struct pp_endpoint *endpoint, const char *answer)
{
	const char *secret = endpoint->secret && *endpoint->secret ? endpoint->secret : NULL;
	OP_AUTO_BUF line = { 0 };

	while (*answer && line.count < MAX_QUOTED_SIZE) {
		if (secret && op_starts_with(answer, secret)) {
			op_buf_puts(&line, "[secret]");
			answer += strlen(secret);
		} else if (secret && op_starts_with(answer, "Basic ")) {
			/* A proxy's page may repeat the request's headers. */
			op_buf_puts(&line, "Basic [secret]");
			answer += strlen("Basic ");
			answer += strcspn(answer, " \r\n");
		} else {
			op_buf_append(&line, strchr("\t\r\n", *answer) ? " " : answer, 1);
			answer++;
		}
	}
	return op_printable(op_trim(op_buf_text(&line)));
}
