/*
 * A ClickHouse database. Statements are our own text, with numbers and checked identifiers in it;
 * every other value travels as data, in RowBinary: the rows of an INSERT, or a set sent beside a
 * SELECT. Errors are as in http.h, and ENOENT for a missing table, ENOTSUP for what the server
 * is not configured to do. Only an insert
 * that must wait for its turn is tried again here.
 */
#ifndef PP_FLEET_ENGINE_H
#define PP_FLEET_ENGINE_H

#include "libop/base/cursor.h"
#include "libop/base/intern.h"
#include "libpp/fleet/http.h"

struct pp_engine {
	struct pp_http *http;
	char *database;
	char *prefix; /* the URL's path before the database */
	struct op_buf answer; /* the last one */
};

/* `ret` starts zeroed, and is to be released whatever the result. Sends nothing. */
OP_MUST_CHECK struct op_error *pp_engine_init(struct pp_engine *ret,
					      const struct pp_server_options *options);
void pp_engine_deinit(struct pp_engine *engine);

/* Whether it may stand between backquotes or quotes in a statement. */
bool pp_engine_is_identifier(const char *name);

/* A temporary table, for the right side of IN. */
struct pp_set {
	const char *name;
	const char *columns; /* as in CREATE TABLE */
	const struct op_buf *rows; /* NULL leaves the set out */
};

/* In each statement, $ stands for the database. Sets end with a zeroed one, and may be NULL. */
OP_MUST_CHECK struct op_error *pp_engine_run(struct pp_engine *engine, const char *sql);
/* `ret` is good until the next request. */
OP_MUST_CHECK struct op_error *pp_engine_select(struct pp_engine *engine, const char *sql,
						const struct pp_set *sets, struct op_cursor *ret);
/* For a SELECT of one UInt64. No row reads as 0. */
OP_MUST_CHECK struct op_error *pp_engine_select_number(struct pp_engine *engine, const char *sql,
						       const struct pp_set *sets, uint64_t *ret);
/*
 * `into` is TABLE (COLUMNS). Returns once every shard has its rows, on `quorum` replicas if that is
 * above 1. No rows, no request.
 */
OP_MUST_CHECK struct op_error *pp_engine_insert(struct pp_engine *engine, const char *into,
						const struct op_buf *rows, uint32_t quorum);
/* Fails if a read went past the end of an answer. */
OP_MUST_CHECK struct op_error *pp_engine_check(const struct pp_engine *engine,
					       const struct op_cursor *rows);

void pp_row_put_string(struct op_buf *row, const char *text);
const char *pp_row_get_string(struct op_cursor *row, struct op_interner *strings);

/* The items of an array that are still to be read: `for (left = varint; pp_row_more(...);)`. */
static inline bool pp_row_more(const struct op_cursor *row, uint64_t *left)
{
	return !row->failed && (*left)-- > 0;
}

#endif
