#include "libpp/fleet/engine.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libpp/export/pprof.h"

#define DEFAULT_DATABASE "oplens"
#define MAX_IDENTIFIER_SIZE 128
#define TURN_PAUSE_NS (50 * OP_MILLISECOND)
#define UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE 286

bool pp_engine_is_identifier(const char *name)
{
	size_t length =
		strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-");

	return length && length <= MAX_IDENTIFIER_SIZE && !name[length];
}

struct op_error *pp_engine_init(struct pp_engine *ret, const struct pp_server_options *options)
{
	OP_TRY(pp_http_create(options, &ret->http));

	const char *path = pp_http_endpoint(ret->http)->path, *slash = strrchr(path, '/');

	ret->database = op_strdup(slash ? slash + 1 : DEFAULT_DATABASE);
	ret->prefix = op_strndup(path, slash ? (size_t)(slash - path) : 0);
	if (!pp_engine_is_identifier(ret->database))
		return op_error_new(
			EINVAL,
			"the URL must end in a database's name, of letters, digits, _ and -, as in http://HOST:8123/" DEFAULT_DATABASE);
	return NULL;
}

void pp_engine_deinit(struct pp_engine *engine)
{
	pp_http_destroy(op_steal(engine->http));
	free(op_steal(engine->database));
	free(op_steal(engine->prefix));
	op_vec_deinit(&engine->answer);
}

static void begin_target(const struct pp_engine *engine, const char *sql, struct op_buf *ret)
{
	OP_AUTO_BUF text = { 0 };

	for (; *sql; sql++)
		if (*sql == '$')
			op_buf_printf(&text, "`%s`", engine->database);
		else
			op_buf_append(&text, sql, 1);
	op_buf_printf(ret, "%s/", engine->prefix);
	pp_http_add_parameter(ret, "query", op_buf_text(&text));
	/* Otherwise a failure may come after a status of 200, among the rows. */
	pp_http_add_parameter(ret, "wait_end_of_query", "1");
}

static long code_of(const char *answer)
{
	return op_starts_with(answer, "Code: ") ? strtol(answer + strlen("Code: "), NULL, 10) : 0;
}

/* Many failures that no retry mends come with a status of 500. The numbers are ClickHouse's. */
static int classify(const char *answer, int code)
{
	switch (code_of(answer)) {
	case 60: /* UNKNOWN_TABLE */
	case 81: /* UNKNOWN_DATABASE */
		return ENOENT;
	case 139: /* NO_ELEMENTS_IN_CONFIG */
		return ENOTSUP;
	case 16: /* NO_SUCH_COLUMN_IN_TABLE */
	case 164: /* READONLY */
	case 291: /* DATABASE_ACCESS_DENIED */
	case 497: /* ACCESS_DENIED */
	case 516: /* AUTHENTICATION_FAILED */
		return EREMOTEIO;
	default:
		return code;
	}
}

static struct op_error *post(struct pp_engine *engine, struct op_buf *target,
			     struct pp_http_request request)
{
	request.target = op_buf_text(target);

	struct op_error *error = pp_http_post(engine->http, &request, &engine->answer);

	if (error)
		error->code = classify(op_buf_text(&engine->answer), error->code);
	return error;
}

struct op_error *pp_engine_run(struct pp_engine *engine, const char *sql)
{
	OP_AUTO_BUF target = { 0 };

	begin_target(engine, sql, &target);
	return post(engine, &target, (struct pp_http_request){ 0 });
}

struct op_error *pp_engine_select(struct pp_engine *engine, const char *sql,
				  const struct pp_set *sets, struct op_cursor *ret)
{
	OP_AUTO_FREE char *statement = op_asprintf("%s FORMAT RowBinary", sql);
	OP_AUTO_VEC(struct pp_http_file) files = { 0 };
	OP_AUTO_BUF target = { 0 };

	begin_target(engine, statement, &target);
	for (; sets && sets->name; sets++) {
		if (!sets->rows)
			continue;
		OP_AUTO_FREE char *format = op_asprintf("%s_format", sets->name);
		OP_AUTO_FREE char *structure = op_asprintf("%s_structure", sets->name);

		pp_http_add_parameter(&target, format, "RowBinary");
		pp_http_add_parameter(&target, structure, sets->columns);
		op_vec_push(&files, { sets->name, sets->rows });
	}
	OP_TRY(post(engine, &target,
		    (struct pp_http_request){ .files = files.items, .file_count = files.count }));
	*ret = op_cursor_over(engine->answer.items, engine->answer.count);
	return NULL;
}

struct op_error *pp_engine_select_number(struct pp_engine *engine, const char *sql,
					 const struct pp_set *sets, uint64_t *ret)
{
	struct op_cursor rows;

	OP_TRY(pp_engine_select(engine, sql, sets, &rows));
	*ret = op_cursor_left(&rows) ? op_cursor_u64(&rows) : 0;
	return pp_engine_check(engine, &rows);
}

/*
 * Before ClickHouse 20.10 a table takes one insert with a quorum at a time, and refuses the others.
 * Sending the same rows again is safe: a replicated table drops a block that it already has.
 */
static struct op_error *post_in_turn(struct pp_engine *engine, struct op_buf *target,
				     const struct op_buf *body, uint64_t patience_ns)
{
	uint64_t deadline_ns = op_clock_ns(CLOCK_MONOTONIC) + patience_ns;

	for (;;) {
		OP_AUTO(op_error) *error =
			post(engine, target,
			     (struct pp_http_request){ .headers = { "Content-Encoding: gzip" },
						       .body = body });
		uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

		if (!error || now_ns >= deadline_ns ||
		    code_of(op_buf_text(&engine->answer)) != UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE)
			return op_steal(error);
		op_sleep_ns(TURN_PAUSE_NS + now_ns % (4 * TURN_PAUSE_NS));
	}
}

struct op_error *pp_engine_insert(struct pp_engine *engine, const char *into,
				  const struct op_buf *rows, uint32_t quorum)
{
	OP_AUTO_FREE char *statement = op_asprintf("INSERT INTO $.%s FORMAT RowBinary", into);
	/* The server is to give up before we do, so that it can say why. */
	uint64_t patience_ns = pp_http_options(engine->http)->timeout_ns / 2;
	OP_AUTO_BUF target = { 0 };
	OP_AUTO_BUF body = { 0 };

	if (!rows->count)
		return NULL;
	begin_target(engine, statement, &target);
	pp_http_add_parameter(&target, "insert_distributed_sync", "1");
	if (quorum > 1)
		op_buf_printf(&target, "&insert_quorum=%" PRIu32 "&insert_quorum_timeout=%" PRIu64,
			      quorum, patience_ns / OP_MILLISECOND);
	pp_buf_gzip(&body, rows);
	return post_in_turn(engine, &target, &body, patience_ns);
}

struct op_error *pp_engine_check(const struct pp_engine *engine, const struct op_cursor *rows)
{
	if (!rows->failed)
		return NULL;
	return op_error_new(EPROTO,
			    "cannot read the answer of %s; check that it is ClickHouse's HTTP port",
			    pp_http_endpoint(engine->http)->origin);
}

void pp_row_put_string(struct op_buf *row, const char *text)
{
	op_buf_varint(row, strlen(text));
	op_buf_puts(row, text);
}

const char *pp_row_get_string(struct op_cursor *row, struct op_interner *strings)
{
	uint64_t size = op_cursor_varint(row);
	const char *bytes = op_cursor_bytes(row, size);

	return bytes ? op_intern_bytes(strings, bytes, strnlen(bytes, (size_t)size)) : "";
}
