#include "libpp/fleet/http.h"

#include <dlfcn.h>
#include <errno.h>

#include "config.h"
#include "libop/base/clock.h"

#define FIRST_PAUSE_NS (500 * OP_MILLISECOND)
#define MAX_PAUSE_NS (30 * OP_SECOND)

#ifdef HAVE_CURL
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#define LIBRARY "libcurl.so.4"
#define MAX_ANSWER_SIZE (UINT64_C(2) << 30)
#define CONNECT_TIMEOUT_MS 10000L

#define FUNCTIONS(X)      \
	X(easy_init)      \
	X(easy_cleanup)   \
	X(easy_reset)     \
	X(easy_setopt)    \
	X(easy_perform)   \
	X(easy_getinfo)   \
	X(easy_strerror)  \
	X(slist_append)   \
	X(slist_free_all) \
	X(mime_init)      \
	X(mime_free)      \
	X(mime_addpart)   \
	X(mime_name)      \
	X(mime_filename)  \
	X(mime_data)
#endif

struct pp_http {
	struct pp_server_options options;
	struct pp_endpoint endpoint;
	uint64_t asked_pause_ns; /* by the last answer's Retry-After */
	long status; /* of the last answer */
#ifdef HAVE_CURL
	CURL *handle;
	char reason[CURL_ERROR_SIZE];
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member. */
#define X(name) __typeof__(&curl_##name) name;
	FUNCTIONS(X)
#undef X
#endif
};

#ifdef HAVE_CURL

#define SET(http, option, value) (http)->easy_setopt((http)->handle, CURLOPT_##option, value)

/* It stays loaded: libcurl and its TLS library are not made to be unloaded. */
static struct op_error *open_curl(struct pp_http *http)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	bool is_whole = library != NULL;

#define X(name) is_whole = is_whole && (http->name = dlsym(library, "curl_" #name));
	FUNCTIONS(X)
#undef X
	if (is_whole)
		http->handle = http->easy_init();
	if (!http->handle)
		return op_error_new(ENOSYS,
				    "cannot load " LIBRARY "; install libcurl 7.66 or later");
	return NULL;
}

static void close_curl(struct pp_http *http)
{
	if (http->handle)
		http->easy_cleanup(http->handle);
}

static size_t take_answer(char *bytes, size_t size, size_t count, void *context)
{
	struct op_buf *answer = context;

	if (answer->count + size * count > MAX_ANSWER_SIZE)
		return 0;
	op_buf_append(answer, bytes, size * count);
	return size * count;
}

static void set_connection(struct pp_http *http)
{
	const struct pp_endpoint *endpoint = &http->endpoint;

	http->easy_reset(http->handle);
	http->reason[0] = '\0';
	SET(http, ERRORBUFFER, http->reason);
	SET(http, USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
	SET(http, TIMEOUT_MS, (long)(http->options.timeout_ns / OP_MILLISECOND));
	SET(http, CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
	/* libcurl sends a request again, unasked, when a connection that it kept turns out dead. */
	SET(http, FORBID_REUSE, 1L);
	if (endpoint->is_loopback)
		SET(http, PROXY, "");
	if (http->options.ca_path) {
		SET(http, CAINFO, http->options.ca_path);
		SET(http, CAPATH, NULL);
	}
	if (endpoint->user) {
		SET(http, USERNAME, endpoint->user);
		SET(http, PASSWORD, endpoint->secret);
	} else if (endpoint->secret) {
		SET(http, HTTPAUTH, CURLAUTH_BEARER);
		SET(http, XOAUTH2_BEARER, endpoint->secret);
	}
}

static const char *bytes_of(const struct op_buf *buf)
{
	return buf && buf->count ? (const char *)buf->items : "";
}

/* Returns the form to free, or NULL. */
static curl_mime *set_body(struct pp_http *http, const struct pp_http_request *request)
{
	if (!request->file_count) {
		SET(http, POSTFIELDS, bytes_of(request->body));
		SET(http, POSTFIELDSIZE_LARGE,
		    (curl_off_t)(request->body ? request->body->count : 0));
		return NULL;
	}
	curl_mime *form = http->mime_init(http->handle);

	for (size_t i = 0; i < request->file_count; i++) {
		const struct pp_http_file *file = &request->files[i];
		curl_mimepart *part = http->mime_addpart(form);

		if (!part || http->mime_name(part, file->name) ||
		    http->mime_filename(part, file->name) ||
		    http->mime_data(part, bytes_of(file->bytes), file->bytes->count))
			op_out_of_memory();
	}
	SET(http, MIMEPOST, form);
	return form;
}

static struct curl_slist *set_headers(struct pp_http *http, const struct pp_http_request *request)
{
	const char *lines[] = {
		"Expect:", request->file_count ? NULL : "Content-Type: application/octet-stream",
		request->headers[0], request->headers[1]
	};
	struct curl_slist *headers = NULL;

	for (size_t i = 0; i < OP_ARRAY_SIZE(lines); i++) {
		if (lines[i])
			headers = http->slist_append(headers, lines[i]);
		if (!headers)
			op_out_of_memory();
	}
	SET(http, HTTPHEADER, headers);
	return headers;
}

static struct op_error *explain_failure(struct pp_http *http, CURLcode code)
{
	const char *origin = http->endpoint.origin;
	const char *reason = *http->reason ? http->reason : http->easy_strerror(code);

	switch (code) {
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
		return op_error_new(
			EKEYREJECTED,
			"cannot trust %s (%s); use the name in its certificate, and give its authority with --ca-file",
			origin, reason);
	case CURLE_URL_MALFORMAT:
		return op_error_new(EINVAL, "%s is no valid URL (%s)", origin, reason);
	case CURLE_UNSUPPORTED_PROTOCOL:
		return op_error_new(EPROTO, "%s does not speak HTTP (%s); check the port", origin,
				    reason);
	case CURLE_WRITE_ERROR:
		return op_error_new(EFBIG, "%s answers with over 2 GiB; choose less", origin);
	case CURLE_OPERATION_TIMEDOUT:
		return op_error_new(EAGAIN, "%s is too slow (%s); --http-timeout allows more",
				    origin, reason);
	default:
		return op_error_new(EAGAIN, "cannot reach %s (%s)", origin, reason);
	}
}

static struct op_error *explain_status(struct pp_http *http, struct op_buf *answer)
{
	const char *origin = http->endpoint.origin;
	curl_off_t seconds = 0;
	long status = 0;

	http->easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &status);
	http->status = status;
	if (status / 100 == 2)
		return NULL;
	if (status == 401 || status == 407)
		return op_error_new(
			EACCES,
			"%s answered %ld, and %s; give USER:PASSWORD with --credentials=FILE or in " PP_CREDENTIALS_VARIABLE,
			origin, status,
			http->endpoint.secret ? "refuses these credentials" : "wants credentials");
	if (status / 100 == 3)
		return op_error_new(EPROTO, "%s answered %ld, a redirection; give the final URL",
				    origin, status);
	http->easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &seconds);
	if (seconds > 0)
		http->asked_pause_ns = OP_MIN((uint64_t)seconds, 3600) * OP_SECOND;

	OP_AUTO_FREE char *quoted = pp_endpoint_quote(&http->endpoint, op_buf_text(answer));
	bool may_pass = status == 408 || status == 429 || (status >= 500 && status != 501);

	return op_error_new(may_pass ? EAGAIN : EREMOTEIO, "%s answered %ld%s%s", origin, status,
			    *quoted ? ": " : "", quoted);
}

struct op_error *pp_http_post(struct pp_http *http, const struct pp_http_request *request,
			      struct op_buf *ret)
{
	OP_AUTO_FREE char *url = op_asprintf("%s%s", http->endpoint.origin, request->target);

	ret->count = 0;
	http->asked_pause_ns = 0;
	http->status = 0;
	set_connection(http);
	SET(http, URL, url);
	SET(http, WRITEFUNCTION, take_answer);
	SET(http, WRITEDATA, ret);

	struct curl_slist *headers = set_headers(http, request);
	curl_mime *form = set_body(http, request);
	CURLcode code = http->easy_perform(http->handle);
	struct op_error *error = code ? explain_failure(http, code) : explain_status(http, ret);

	http->mime_free(form);
	http->slist_free_all(headers);
	return error;
}

#else

static struct op_error *open_curl(struct pp_http *http OP_UNUSED)
{
	return op_error_new(ENOSYS, "this oplens was built without libcurl; build it with that");
}

static void close_curl(struct pp_http *http OP_UNUSED)
{
}

struct op_error *pp_http_post(struct pp_http *http, const struct pp_http_request *request OP_UNUSED,
			      struct op_buf *ret OP_UNUSED)
{
	return open_curl(http);
}

#endif

OP_DEFINE_AUTO(pp_http)

struct op_error *pp_http_create(const struct pp_server_options *options, struct pp_http **ret)
{
	OP_AUTO(pp_http) *http = op_new(struct pp_http);

	http->options = *options;
	OP_TRY(pp_endpoint_init(&http->endpoint, options));
	OP_TRY(open_curl(http));
	*ret = op_steal(http);
	return NULL;
}

void pp_http_destroy(struct pp_http *http)
{
	if (!http)
		return;
	close_curl(http);
	pp_endpoint_deinit(&http->endpoint);
	free(http);
}

const struct pp_endpoint *pp_http_endpoint(const struct pp_http *http)
{
	return &http->endpoint;
}

const struct pp_server_options *pp_http_options(const struct pp_http *http)
{
	return &http->options;
}

long pp_http_status(const struct pp_http *http)
{
	return http->status;
}

struct op_error *pp_http_retry(struct pp_http *http, struct op_error *(*attempt)(void *context),
			       void *context)
{
	uint64_t pause_ns = FIRST_PAUSE_NS;

	for (unsigned retry = 0;; retry++) {
		OP_AUTO(op_error) *error = attempt(context);

		if (!error || error->code != EAGAIN || !http->options.retries)
			return op_steal(error);
		if (retry == http->options.retries)
			return op_error_advise(op_steal(error), "gave up after %u tries",
					       retry + 1);
		op_notify(http->options.notifier, OP_DEBUG, "%s; trying again", error->message);
		/* Hosts that failed together are not to come back together. */
		op_sleep_ns(OP_MIN(OP_MAX(pause_ns, http->asked_pause_ns), MAX_PAUSE_NS) +
			    op_clock_ns(CLOCK_MONOTONIC) % (pause_ns / 4));
		pause_ns = OP_MIN(2 * pause_ns, MAX_PAUSE_NS);
	}
}

void pp_http_add_parameter(struct op_buf *target, const char *name, const char *value)
{
	op_buf_printf(target, "%c%s=", strchr(op_buf_text(target), '?') ? '&' : '?', name);
	for (const unsigned char *at = (const unsigned char *)value; *at; at++) {
		bool is_plain = (*at >= '0' && *at <= '9') || *at == '_' ||
				((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z');

		op_buf_printf(target, is_plain ? "%c" : "%%%02X", *at);
	}
}
