#include "libpp/fleet/schema.h"

#include <errno.h>

#include "libop/store/image.h"
#include "libpp/symbol/names.h"

#define WHEN "hour DateTime('UTC'), time DateTime('UTC'), seconds UInt32, "
#define WHOSE "host String, batch UInt64, sealed UInt8, "
#define BY_DAY "MergeTree PARTITION BY (toYYYYMMDD(hour), sealed) "
#define BY_HOST "cityHash64(host)"
#define DICTIONARY(table, key, columns)                                                          \
	{                                                                                        \
		table, key " UInt64, " columns,                                                  \
			"ReplacingMergeTree ORDER BY " key " SETTINGS index_granularity = 1024", \
			key                                                                      \
	}
/* Made last, so that it shows the rest to be there. */
#define LAST_VIEW "live_counts"

static const struct table {
	const char *name, *columns, *engine, *sharding;
} tables[] = {
	{ "batches",
	  WHOSE
	  "session String, first_flush UInt64, last_flush UInt64, sent_ns UInt64, "
	  "start_time DateTime('UTC'), end_time DateTime('UTC'), step UInt32, samples UInt64, "
	  "source UInt64, labels Array(String), facts Array(String), events Array(UInt64), "
	  "coverage Array(UInt32)",
	  "MergeTree PARTITION BY (toYYYYMMDD(end_time), sealed) ORDER BY (session, last_flush)",
	  BY_HOST },
	{ "counts",
	  WHEN WHOSE "event UInt64, application UInt64, context UInt64, image UInt64, "
		     "symbol UInt64, stack UInt64, samples UInt64, period UInt64",
	  BY_DAY "ORDER BY (hour, host, event, context, image, symbol, stack, time)", BY_HOST },
	{ "totals",
	  WHEN WHOSE "event UInt64, application UInt64, context UInt64, image UInt64, "
		     "symbol UInt64, samples UInt64, period UInt64",
	  BY_DAY "ORDER BY (hour, host, event, context, image, symbol)", BY_HOST },
	{ "account", WHEN WHOSE "event UInt64, counter UInt32, value UInt64",
	  BY_DAY "ORDER BY (hour, host, event, counter, time)", BY_HOST },
	DICTIONARY("events", "event",
		   "name String, requested String, description String, "
		   "unit_mask_description String, unit_mask UInt64, count UInt64, "
		   "frequency UInt32, flags UInt32"),
	DICTIONARY("contexts", "context", "program String, cgroup String, comm String"),
	DICTIONARY("images", "image", "path String, kind String, build String"),
	DICTIONARY("symbols", "symbol",
		   "image UInt64, kind String, raw_name String, offset UInt64, name String"),
	DICTIONARY("stacks", "stack", "truncated UInt8, frames Array(UInt64)"),
};

/*
 * Each batch opens at its first flush and closes at its last. With the better of two opening first,
 * those that open at depth 1 lie inside no other and overlap no other.
 */
char *pp_schema_live_sql(const char *condition)
{
	return op_asprintf(
		"SELECT host, session, tupleElement(edge, 1) AS first_flush, "
		"bitNot(tupleElement(edge, 3)) AS last_flush, "
		"toUInt8(tupleElement(edge, 4) = 0) AS sealed, tupleElement(edge, 6) AS batch, "
		"tupleElement(edge, 7) AS source, toDateTime(tupleElement(edge, 8), 'UTC') AS start_time, "
		"toDateTime(tupleElement(edge, 9), 'UTC') AS end_time, tupleElement(edge, 10) AS step, "
		"tupleElement(edge, 11) AS samples "
		"FROM (SELECT host, session, arraySort(groupArray(("
		"if(closes, last_flush, first_flush), closes, bitNot(last_flush), sealed = 0, "
		"bitNot(sent_ns), batch, source, toUInt32(start_time), toUInt32(end_time), step, "
		"samples))) AS edges "
		"FROM $.batches ARRAY JOIN [0, 1] AS closes WHERE %s GROUP BY host, session) "
		"ARRAY JOIN edges AS edge, "
		"arrayCumSum(arrayMap(e -> 1 - 2 * tupleElement(e, 2), edges)) AS depth "
		"WHERE depth = 1 AND tupleElement(edge, 2) = 0",
		condition);
}

OP_PRINTF(2, 3) static struct op_error *run(struct pp_engine *engine, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	OP_AUTO_FREE char *sql = op_vasprintf(format, args);

	va_end(args);
	return pp_engine_run(engine, sql);
}

static struct op_error *create(struct pp_engine *engine, const char *cluster, const char *where)
{
	OP_AUTO_FREE char *live = pp_schema_live_sql("1");

	for (const struct table *table = tables; table < tables + OP_ARRAY_SIZE(tables); table++) {
		OP_TRY(run(engine, "CREATE TABLE IF NOT EXISTS $.%s%s%s (%s) ENGINE = %s",
			   table->name, cluster ? "_local" : "", where, table->columns,
			   table->engine));
		if (cluster)
			OP_TRY(run(
				engine,
				"CREATE TABLE IF NOT EXISTS $.%s%s (%s) ENGINE = Distributed('%s', '%s', '%s_local', %s)",
				table->name, where, table->columns, cluster, engine->database,
				table->name, table->sharding));
	}
	OP_TRY(run(engine, "CREATE VIEW IF NOT EXISTS $.live_batches%s AS %s", where, live));
	return run(
		engine,
		"CREATE VIEW IF NOT EXISTS $." LAST_VIEW
		"%s AS SELECT * FROM $.counts WHERE batch GLOBAL IN (SELECT batch FROM $.live_batches)",
		where);
}

static struct op_error *count(struct pp_engine *engine, const char *table, const char *column,
			      const char *value, bool *ret_any)
{
	OP_AUTO_FREE char *sql =
		op_asprintf("SELECT count() FROM system.%s WHERE %s = '%s'", table, column, value);
	struct op_cursor rows;

	OP_TRY(pp_engine_select(engine, sql, NULL, &rows));
	*ret_any = op_cursor_left(&rows) && op_cursor_u64(&rows);
	return pp_engine_check(engine, &rows);
}

static struct op_error *create_here(struct pp_engine *engine, const char *cluster)
{
	bool exists;

	/* A user may be allowed to fill a database and not to make one. */
	OP_TRY(count(engine, "databases", "name", engine->database, &exists));
	if (!exists)
		OP_TRY(pp_engine_run(engine, "CREATE DATABASE IF NOT EXISTS $"));
	return create(engine, cluster, "");
}

static struct op_error *create_everywhere(struct pp_engine *engine, const char *cluster)
{
	OP_AUTO_FREE char *where = op_asprintf(" ON CLUSTER `%s`", cluster);
	bool exists, has_keeper;

	OP_TRY(count(engine, "clusters", "cluster", cluster, &exists));
	if (!exists)
		return op_error_new(
			EINVAL,
			"the server knows no cluster called %s; its table system.clusters lists them",
			cluster);
	/* ON CLUSTER needs ZooKeeper or Keeper, and this table is there only with one. */
	OP_TRY(count(engine, "tables", "database = 'system' AND name", "zookeeper", &has_keeper));
	if (!has_keeper)
		return create_here(engine, cluster);
	OP_TRY(run(engine, "CREATE DATABASE IF NOT EXISTS $%s", where));
	return create(engine, cluster, where);
}

struct found {
	bool is_complete, is_sharded, is_single;
};

static struct op_error *survey(struct pp_engine *engine, struct found *ret)
{
	OP_AUTO_FREE char *sql = op_asprintf(
		"SELECT name, engine FROM system.tables WHERE database = '%s'", engine->database);
	OP_AUTO_INTERNER strings = { 0 };
	struct op_cursor rows;

	OP_TRY(pp_engine_select(engine, sql, NULL, &rows));
	while (op_cursor_left(&rows)) {
		const char *name = pp_row_get_string(&rows, &strings);
		const char *kind = pp_row_get_string(&rows, &strings);

		ret->is_complete |= !strcmp(name, LAST_VIEW);
		ret->is_sharded |= !strcmp(name, "batches_local");
		ret->is_single |= !strcmp(name, "batches") && strcmp(kind, "Distributed") != 0;
	}
	return pp_engine_check(engine, &rows);
}

static struct op_error *check_shards(struct pp_engine *engine)
{
	struct op_cursor rows;
	struct op_error *error = pp_engine_select(
		engine, "SELECT count() FROM $.stacks WHERE stack = 0", NULL, &rows);

	/* A shard without the table is reported as one that could not be reached. */
	if (!error || (error->code != ENOENT && !strstr(error->message, "There is no table")))
		return error;
	op_error_destroy(error);
	return op_error_new(
		ENXIO,
		"another server of the cluster has no tables yet; run opexport --clickhouse=URL --cluster=NAME --create-tables with the URL of each");
}

struct op_error *pp_schema_ensure(struct pp_engine *engine, const char *cluster)
{
	struct found found = { 0 };

	OP_TRY(survey(engine, &found));
	if (cluster && found.is_single)
		return op_error_new(
			EEXIST,
			"the tables in %s were made without --cluster; leave it out, or name another database",
			engine->database);
	if (!cluster && found.is_sharded && !found.is_complete)
		return op_error_new(EEXIST,
				    "the tables in %s are sharded and unfinished; give --cluster",
				    engine->database);
	if (!found.is_complete)
		OP_TRY(op_error_prefix(cluster ? create_everywhere(engine, cluster) :
						 create_here(engine, NULL),
				       "cannot make the tables"));
	return cluster || found.is_sharded ? check_shards(engine) : NULL;
}

const char *pp_schema_image_kind(uint32_t kind)
{
	static const char *const names[] = {
		[OP_IMAGE_UNKNOWN] = "unknown", [OP_IMAGE_FILE] = "file",
		[OP_IMAGE_KERNEL] = "kernel",	[OP_IMAGE_MODULE] = "module",
		[OP_IMAGE_BPF] = "bpf",		[OP_IMAGE_VDSO] = "vdso",
		[OP_IMAGE_ANON] = "anon",
	};

	return kind < OP_ARRAY_SIZE(names) ? names[kind] : NULL;
}

const char *pp_schema_function_kind(uint32_t kind)
{
	static const char *const names[] = {
		[PP_FUNCTION_SYMBOL] = "named",
		[PP_FUNCTION_INLINED] = "inlined",
		[PP_FUNCTION_BY_ADDRESS] = "stripped",
		[PP_FUNCTION_UNNAMED] = "unnamed",
	};

	return kind < OP_ARRAY_SIZE(names) ? names[kind] : NULL;
}
