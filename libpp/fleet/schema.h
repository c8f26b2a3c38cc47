/*
 * The tables, and the rule that says which of their rows count. doc/fleet.md explains both. A later
 * release may add columns and tables, so every statement names the columns that it uses.
 */
#ifndef PP_FLEET_SCHEMA_H
#define PP_FLEET_SCHEMA_H

#include "libpp/fleet/cluster.h"

/*
 * Makes whatever is missing, and checks it all. `cluster_name` is NULL or an identifier. `ret`
 * starts zeroed, and is to be released whatever the result. ENXIO: only other servers lack tables.
 */
OP_MUST_CHECK struct op_error *pp_schema_ensure(struct pp_engine *engine, const char *cluster_name,
						struct pp_cluster *ret);
/*
 * If this server's tables are not replicated and its cluster has replicas, copies their rows into
 * ones that are. It may be broken off and run again. `ret` says whether there was anything to do.
 */
OP_MUST_CHECK struct op_error *pp_schema_replicate(struct pp_engine *engine, bool *ret);
/* For readers. Fails if the answer to a query could depend on which replica gives it. */
OP_MUST_CHECK struct op_error *pp_schema_check(struct pp_engine *engine);

/*
 * A SELECT of the batches that count among those that meet `condition`. Its columns are host,
 * session, first_flush, last_flush, sealed, batch, source, start_time, end_time, step and samples.
 * The caller frees it.
 */
char *pp_schema_live_sql(const char *condition);

/* As the tables spell them; NULL for a number that is none. */
const char *pp_schema_image_kind(uint32_t kind);
const char *pp_schema_function_kind(uint32_t kind);

#endif
