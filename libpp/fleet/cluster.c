#include "libpp/fleet/cluster.h"

#include <errno.h>
#include <inttypes.h>

void pp_cluster_deinit(struct pp_cluster *cluster)
{
	free(op_steal(cluster->name));
	op_vec_deinit(&cluster->shards);
}

struct op_error *pp_cluster_init(struct pp_cluster *ret, struct pp_engine *engine, const char *name)
{
	OP_AUTO_FREE char *sql = op_asprintf("SELECT toUInt32(count()) FROM system.clusters "
					     "WHERE cluster = '%s' GROUP BY shard_num",
					     name);
	struct op_cursor rows;

	ret->name = op_strdup(name);
	OP_TRY(pp_engine_select(engine, sql, NULL, &rows));
	while (op_cursor_left(&rows))
		op_vec_push(&ret->shards, op_cursor_u32(&rows));
	OP_TRY(pp_engine_check(engine, &rows));
	if (!ret->shards.count)
		return op_error_new(
			EINVAL,
			"the server knows no cluster called %s; its table system.clusters lists them",
			name);
	return NULL;
}

bool pp_cluster_has_replicas(const struct pp_cluster *cluster)
{
	op_for_each (replicas, &cluster->shards)
		if (*replicas > 1)
			return true;
	return false;
}

uint32_t pp_cluster_quorum(const struct pp_cluster *cluster)
{
	uint32_t least = 0;

	op_for_each (replicas, &cluster->shards)
		least = least ? OP_MIN(least, *replicas) : *replicas;
	return least;
}

/* This table is there only with ZooKeeper or Keeper. */
struct op_error *pp_cluster_has_keeper(struct pp_engine *engine, bool *ret)
{
	uint64_t count;

	OP_TRY(pp_engine_select_number(
		engine,
		"SELECT count() FROM system.tables WHERE database = 'system' AND name = 'zookeeper'",
		NULL, &count));
	*ret = count > 0;
	return NULL;
}

struct op_error *pp_cluster_check_server(const struct pp_cluster *cluster, struct pp_engine *engine)
{
	uint64_t macros;
	bool has_keeper;

	OP_TRY(pp_cluster_has_keeper(engine, &has_keeper));
	OP_TRY(pp_engine_select_number(
		engine, "SELECT count() FROM system.macros WHERE macro IN ('shard', 'replica')",
		NULL, &macros));
	if (has_keeper && macros == 2)
		return NULL;
	return op_error_new(
		ENOTSUP,
		"the cluster %s has replicas, which would each hold only some of the samples, since this server lacks %s for replicated tables; configure that on each server, or name a cluster without replicas",
		cluster->name,
		has_keeper ? "the macros {shard} and {replica}" : "ZooKeeper or Keeper");
}

/* One replica of each shard answers, and tells which table it shares with how many. */
struct op_error *pp_cluster_check_replication(const struct pp_cluster *cluster,
					      struct pp_engine *engine)
{
	OP_AUTO_FREE char *sql = op_asprintf(
		"SELECT zookeeper_path, toUInt32(total_replicas) FROM $." PP_SHARDS_TABLE
		" WHERE database = '%s' AND table = 'batches_local'",
		engine->database);
	OP_AUTO_INTERNER paths = { 0 };
	size_t answers = 0;
	uint64_t joined = 0, listed = 0;
	bool is_counted = true;
	struct op_cursor rows;

	OP_TRY(pp_engine_select(engine, sql, NULL, &rows));
	for (; op_cursor_left(&rows); answers++) {
		pp_row_get_string(&rows, &paths);

		uint32_t replicas = op_cursor_u32(&rows);

		/* A server that is cut off from ZooKeeper says 0, and can still be read. */
		is_counted &= replicas > 0;
		joined += replicas;
	}
	OP_TRY(pp_engine_check(engine, &rows));
	op_for_each (replicas, &cluster->shards)
		listed += *replicas;
	if (paths.entries.count < answers)
		return op_error_new(
			ENOTSUP,
			"two shards of the cluster %s have the same {shard} macro, so their samples would count twice; give each shard its own, and use a new database",
			cluster->name);
	if (answers < cluster->shards.count || (is_counted && joined < listed))
		return op_error_new(
			ENXIO,
			"not every replica of the cluster %s shares its shard's tables; check that they have the same {shard} macro, and run opexport --clickhouse=URL --cluster=%s --create-tables with the URL of each",
			cluster->name, cluster->name);
	return NULL;
}

struct op_error *pp_cluster_warn_of_lag(const struct pp_cluster *cluster, struct pp_engine *engine)
{
	OP_AUTO_FREE char *sql =
		op_asprintf("SELECT toUInt64(max(absolute_delay)) FROM $." PP_SHARDS_TABLE
			    " WHERE database = '%s'",
			    engine->database);
	uint64_t seconds = 0;
	bool is_uneven = false;

	op_for_each (replicas, &cluster->shards)
		is_uneven |= *replicas != cluster->shards.items[0];
	if (is_uneven)
		OP_TRY(pp_engine_select_number(engine, sql, NULL, &seconds));
	if (seconds > 1)
		op_notify(pp_http_options(engine->http)->notifier, OP_WARNING,
			  "a replica is %" PRIu64
			  " s behind, and may lack the newest samples; with "
			  "as many replicas in every shard, senders would wait for it",
			  seconds);
	return NULL;
}
