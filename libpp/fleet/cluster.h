/*
 * How a fleet's tables lie over ClickHouse's servers. A query reads one replica of each shard,
 * whichever it likes, so totals are right only if every replica has all of its shard's rows. Where
 * a cluster has replicas, the tables must therefore be replicated, and an insert is done only when
 * all the replicas have it.
 */
#ifndef PP_FLEET_CLUSTER_H
#define PP_FLEET_CLUSTER_H

#include "libpp/fleet/engine.h"

/* A Distributed table over system.replicas, through which any server can ask each shard. */
#define PP_SHARDS_TABLE "shards"

struct pp_cluster {
	char *name; /* NULL for a single server */
	struct op_u32_vec shards; /* the number of replicas in each */
};

void pp_cluster_deinit(struct pp_cluster *cluster);
/* `ret` starts zeroed, and is to be released whatever the result. EINVAL: there is no such one. */
OP_MUST_CHECK struct op_error *pp_cluster_init(struct pp_cluster *ret, struct pp_engine *engine,
					       const char *name);

bool pp_cluster_has_replicas(const struct pp_cluster *cluster);
/* The replicas of the smallest shard. An insert has one quorum, which every shard must meet. */
uint32_t pp_cluster_quorum(const struct pp_cluster *cluster);
OP_MUST_CHECK struct op_error *pp_cluster_has_keeper(struct pp_engine *engine, bool *ret);
/* Fails, and says what is missing, unless this server can hold replicated tables. */
OP_MUST_CHECK struct op_error *pp_cluster_check_server(const struct pp_cluster *cluster,
						       struct pp_engine *engine);
/*
 * Fails unless the replicas of each shard, and they alone, share one replicated table. ENXIO: some
 * server has not made its own yet.
 */
OP_MUST_CHECK struct op_error *pp_cluster_check_replication(const struct pp_cluster *cluster,
							    struct pp_engine *engine);

/* Warns if a replica that no insert waited for is behind. Only uneven shards have such replicas. */
OP_MUST_CHECK struct op_error *pp_cluster_warn_of_lag(const struct pp_cluster *cluster,
						      struct pp_engine *engine);

#endif
