#include "libpp/fleet/schema.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/base/text.h"
#include "libop/store/image.h"
#include "libpp/symbol/names.h"

#define WHEN "hour DateTime('UTC'), time DateTime('UTC'), seconds UInt32, "
#define WHOSE "host String, batch UInt64, sealed UInt8, "
#define BY_DAY "PARTITION BY (toYYYYMMDD(hour), sealed) "
#define BY_HOST "cityHash64(host)"
#define DICTIONARY(table, key, columns)                                                 \
	{                                                                               \
		table, key " UInt64, " columns,                                         \
			"ORDER BY " key " SETTINGS index_granularity = 1024", key, true \
	}
/* Made last, so that it shows the rest to be there. */
#define LAST_VIEW "live_counts"
/* The first release did not make it. Making all that is missing brings its database up to date. */
#define NEWEST_TABLE "processes"

static const struct table {
	const char *name, *columns, *layout, *sharding;
	bool is_dictionary; /* a row may come twice, and the server merges the two */
} tables[] = {
	{ "batches",
	  WHOSE
	  "session String, first_flush UInt64, last_flush UInt64, sent_ns UInt64, "
	  "start_time DateTime('UTC'), end_time DateTime('UTC'), step UInt32, samples UInt64, "
	  "source UInt64, labels Array(String), facts Array(String), events Array(UInt64), "
	  "coverage Array(UInt32)",
	  "PARTITION BY (toYYYYMMDD(end_time), sealed) ORDER BY (session, last_flush)", BY_HOST },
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
	DICTIONARY(NEWEST_TABLE, "context", "tgid UInt32, started_ns UInt64, main String"),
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

/* `where` is "" or an ON CLUSTER clause. */
static struct op_error *create_stored(struct pp_engine *engine, const struct pp_cluster *cluster,
				      const struct table *table, const char *suffix,
				      const char *where)
{
	const char *family = table->is_dictionary ? "ReplacingMergeTree" : "MergeTree";
	OP_AUTO_FREE char *kind =
		pp_cluster_has_replicas(cluster) ?
			op_asprintf(
				"Replicated%s('/clickhouse/oplens/%s/%s/{shard}/%s', '{replica}')",
				family, cluster->name, engine->database, table->name) :
			op_strdup(family);

	return run(engine, "CREATE TABLE IF NOT EXISTS $.%s%s%s (%s) ENGINE = %s %s", table->name,
		   suffix, where, table->columns, kind, table->layout);
}

static struct op_error *create_shards_table(struct pp_engine *engine,
					    const struct pp_cluster *cluster, const char *where)
{
	return run(engine,
		   "CREATE TABLE IF NOT EXISTS $." PP_SHARDS_TABLE
		   "%s AS system.replicas ENGINE = Distributed('%s', 'system', 'replicas')",
		   where, cluster->name);
}

static struct op_error *create(struct pp_engine *engine, const struct pp_cluster *cluster,
			       const char *where)
{
	OP_AUTO_FREE char *live = pp_schema_live_sql("1");

	for (const struct table *table = tables; table < tables + OP_ARRAY_SIZE(tables); table++) {
		OP_TRY(create_stored(engine, cluster, table, cluster->name ? "_local" : "", where));
		if (cluster->name)
			OP_TRY(run(
				engine,
				"CREATE TABLE IF NOT EXISTS $.%s%s (%s) ENGINE = Distributed('%s', '%s', '%s_local', %s)",
				table->name, where, table->columns, cluster->name, engine->database,
				table->name, table->sharding));
	}
	if (pp_cluster_has_replicas(cluster))
		OP_TRY(create_shards_table(engine, cluster, where));
	OP_TRY(run(engine, "CREATE VIEW IF NOT EXISTS $.live_batches%s AS %s", where, live));
	return run(
		engine,
		"CREATE VIEW IF NOT EXISTS $." LAST_VIEW
		"%s AS SELECT * FROM $.counts WHERE batch GLOBAL IN (SELECT batch FROM $.live_batches)",
		where);
}

static struct op_error *create_here(struct pp_engine *engine, const struct pp_cluster *cluster)
{
	OP_AUTO_FREE char *sql = op_asprintf(
		"SELECT count() FROM system.databases WHERE name = '%s'", engine->database);
	uint64_t exists;

	/* A user may be allowed to fill a database and not to make one. */
	OP_TRY(pp_engine_select_number(engine, sql, NULL, &exists));
	if (!exists)
		OP_TRY(pp_engine_run(engine, "CREATE DATABASE IF NOT EXISTS $"));
	return create(engine, cluster, "");
}

/* ON CLUSTER needs ZooKeeper or Keeper, and a queue in it; without, each server makes its own. */
static struct op_error *create_everywhere(struct pp_engine *engine,
					  const struct pp_cluster *cluster)
{
	OP_AUTO_FREE char *where = op_asprintf(" ON CLUSTER `%s`", cluster->name);
	bool has_keeper;

	if (pp_cluster_has_replicas(cluster))
		OP_TRY(pp_cluster_check_server(cluster, engine));
	OP_TRY(pp_cluster_has_keeper(engine, &has_keeper));
	if (!has_keeper)
		return create_here(engine, cluster);

	OP_AUTO(op_error) *error = run(engine, "CREATE DATABASE IF NOT EXISTS $%s", where);

	if (error && error->code == ENOTSUP)
		return create_here(engine, cluster);
	return error ? op_steal(error) : create(engine, cluster, where);
}

/* What this server has of the tables. */
struct found {
	bool is_complete, is_up_to_date, is_sharded, is_single;
	uint32_t unreplicated; /* a bit for each of `tables` whose _local one is so */
	char *cluster_name; /* that the Distributed tables are over; or NULL */
};

static void found_deinit(struct found *found)
{
	free(found->cluster_name);
}
#define AUTO_FOUND OP_CLEANUP(found_deinit) struct found

/* From "Distributed('NAME', ...". Tables made by hand may name theirs by a macro. */
static char *cluster_name_of(const char *kind)
{
	const char *name = kind + strlen("Distributed(");

	name += strspn(name, "'`");

	OP_AUTO_FREE char *copy = op_strndup(name, strcspn(name, "'`,"));

	return pp_engine_is_identifier(copy) ? op_steal(copy) : NULL;
}

static void note_table(struct found *found, const char *name, const char *kind)
{
	bool is_distributed = op_starts_with(kind, "Distributed(");

	found->is_complete |= !strcmp(name, LAST_VIEW);
	found->is_up_to_date |= !strcmp(name, NEWEST_TABLE);
	found->is_sharded |= !strcmp(name, "batches_local");
	found->is_single |= !strcmp(name, "batches") && !is_distributed;
	if (!strcmp(name, "batches") && is_distributed && !found->cluster_name)
		found->cluster_name = cluster_name_of(kind);
	for (size_t i = 0; i < OP_ARRAY_SIZE(tables); i++)
		if (op_starts_with(name, tables[i].name) &&
		    !strcmp(name + strlen(tables[i].name), "_local") &&
		    !op_starts_with(kind, "Replicated") && !op_starts_with(kind, "Shared"))
			found->unreplicated |= 1U << i;
}

static struct op_error *survey(struct pp_engine *engine, struct found *ret)
{
	OP_AUTO_FREE char *sql =
		op_asprintf("SELECT name, engine_full FROM system.tables WHERE database = '%s'",
			    engine->database);
	OP_AUTO_INTERNER strings = { 0 };
	struct op_cursor rows;

	OP_TRY(pp_engine_select(engine, sql, NULL, &rows));
	while (op_cursor_left(&rows)) {
		const char *name = pp_row_get_string(&rows, &strings);

		note_table(ret, name, pp_row_get_string(&rows, &strings));
	}
	return pp_engine_check(engine, &rows);
}

static struct op_error *check_shards(struct pp_engine *engine)
{
	struct op_cursor rows;
	struct op_error *error = pp_engine_select(
		engine, "SELECT count() FROM $." NEWEST_TABLE " WHERE context = 0", NULL, &rows);

	/* A shard without the table is reported as one that could not be reached. */
	if (!error || (error->code != ENOENT && !strstr(error->message, "There is no table")))
		return error;
	op_error_destroy(error);
	return op_error_new(
		ENXIO,
		"another server of the cluster has no tables yet, or not all of this release's; run opexport --clickhouse=URL --cluster=NAME --create-tables with the URL of each");
}

static struct op_error *check_replicas(struct pp_engine *engine, const struct pp_cluster *cluster,
				       const struct found *found)
{
	if (!pp_cluster_has_replicas(cluster))
		return NULL;
	if (found->unreplicated)
		return op_error_new(
			ENOTSUP,
			"the cluster %s has replicas, but the tables in %s are not replicated, so each may hold only some of the samples; to convert them, run opexport --clickhouse=URL --create-tables with the URL of each server in turn",
			cluster->name, engine->database);
	return pp_cluster_check_replication(cluster, engine);
}

struct op_error *pp_schema_ensure(struct pp_engine *engine, const char *cluster_name,
				  struct pp_cluster *ret)
{
	AUTO_FOUND found = { 0 };

	OP_TRY(survey(engine, &found));
	if (cluster_name && found.is_single)
		return op_error_new(
			EEXIST,
			"the tables in %s were made without --cluster; leave it out, or name another database",
			engine->database);
	if (!cluster_name && found.is_sharded && !found.is_complete)
		return op_error_new(EEXIST,
				    "the tables in %s are sharded and unfinished; give --cluster",
				    engine->database);
	if (found.cluster_name || cluster_name)
		OP_TRY(pp_cluster_init(ret, engine, found.cluster_name ?: cluster_name));
	if (found.is_complete && found.unreplicated)
		OP_TRY(check_replicas(engine, ret, &found));
	if (!found.is_complete || !found.is_up_to_date)
		OP_TRY(op_error_prefix(ret->name ? create_everywhere(engine, ret) :
						   create_here(engine, ret),
				       "cannot make the tables"));
	if (ret->name || found.is_sharded)
		OP_TRY(check_shards(engine));
	return check_replicas(engine, ret, &found);
}

struct op_error *pp_schema_check(struct pp_engine *engine)
{
	OP_CLEANUP(pp_cluster_deinit) struct pp_cluster cluster = { 0 };
	AUTO_FOUND found = { 0 };

	OP_TRY(survey(engine, &found));
	if (!found.cluster_name)
		return NULL;

	OP_AUTO(op_error) *error = pp_cluster_init(&cluster, engine, found.cluster_name);

	if (!error)
		error = check_replicas(engine, &cluster, &found);
	if (!error)
		error = pp_cluster_warn_of_lag(&cluster, engine);
	/* A reader may be denied the system's tables. Senders make the same check. */
	return error && error->code == EREMOTEIO ? NULL : op_steal(error);
}

/*
 * The replicas' old tables may hold the same rows or different ones, and an earlier try may have
 * copied some. So only rows that the new table lacks are copied, an hour at a time to bound the
 * server's memory. In the other tables a second copy of a row does no harm.
 */
static struct op_error *copy_rows(struct pp_engine *engine, const struct table *table)
{
	const char *name = table->name;
	OP_AUTO_FREE char *sql = op_asprintf("SELECT DISTINCT hour FROM $.%s_local", name);
	OP_AUTO_FREE struct op_u32_vec hours = { 0 };
	struct op_cursor rows;

	if (!op_starts_with(table->columns, WHEN))
		return run(engine, "INSERT INTO $.%s_replicated SELECT * FROM $.%s_local", name,
			   name);
	OP_TRY(pp_engine_select(engine, sql, NULL, &rows));
	while (op_cursor_left(&rows))
		op_vec_push(&hours, op_cursor_u32(&rows));
	OP_TRY(pp_engine_check(engine, &rows));
	op_for_each (hour, &hours)
		OP_TRY(run(
			engine,
			"INSERT INTO $.%s_replicated SELECT * FROM $.%s_local "
			"WHERE hour = toDateTime(%" PRIu32 ") AND cityHash64(*) NOT IN "
			"(SELECT cityHash64(*) FROM $.%s_replicated WHERE hour = toDateTime(%" PRIu32
			"))",
			name, name, *hour, name, *hour));
	return NULL;
}

static struct op_error *replicate_table(struct pp_engine *engine, const struct table *table)
{
	const char *name = table->name;

	OP_TRY(run(engine, "SYSTEM SYNC REPLICA $.%s_replicated", name));
	OP_TRY(copy_rows(engine, table));
	return run(engine,
		   "RENAME TABLE $.%s_local TO $.%s_unreplicated, $.%s_replicated TO $.%s_local",
		   name, name, name, name);
}

struct op_error *pp_schema_replicate(struct pp_engine *engine, bool *ret)
{
	OP_CLEANUP(pp_cluster_deinit) struct pp_cluster cluster = { 0 };
	AUTO_FOUND found = { 0 };

	OP_TRY(survey(engine, &found));
	if (found.cluster_name && found.unreplicated)
		OP_TRY(pp_cluster_init(&cluster, engine, found.cluster_name));
	*ret = pp_cluster_has_replicas(&cluster);
	if (!*ret)
		return NULL;
	OP_TRY(pp_cluster_check_server(&cluster, engine));
	OP_TRY(create_shards_table(engine, &cluster, ""));
	/* All at once, so that they fetch from the other replicas side by side. */
	for (size_t i = 0; i < OP_ARRAY_SIZE(tables); i++)
		if (found.unreplicated >> i & 1)
			OP_TRY(create_stored(engine, &cluster, &tables[i], "_replicated", ""));
	/* Backwards, so that batches, which makes rows count, comes last. */
	for (size_t i = OP_ARRAY_SIZE(tables); i--;)
		if (found.unreplicated >> i & 1)
			OP_TRY(replicate_table(engine, &tables[i]));
	return NULL;
}

const char *pp_schema_image_kind(uint32_t kind)
{
	static const char *const names[] = {
		[OP_IMAGE_UNKNOWN] = "unknown", [OP_IMAGE_FILE] = "file",
		[OP_IMAGE_KERNEL] = "kernel",	[OP_IMAGE_MODULE] = "module",
		[OP_IMAGE_BPF] = "bpf",		[OP_IMAGE_VDSO] = "vdso",
		[OP_IMAGE_ANON] = "anon",	[OP_IMAGE_SCRIPT] = "script",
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
