#include "libpp/fleet/clickhouse.h"

#include <inttypes.h>

#include "libpp/fleet/labels.h"
#include "libpp/fleet/load.h"
#include "libpp/fleet/schema.h"

#define MAX_KNOWN_IDS 500000
#define COUNTS_IN_A_LOAD 250000

/* How far a session needs no more looking at. */
struct progress {
	struct op_id session;

	uint64_t settled_flush; /* every part up to this is sealed, and on the server */
	uint64_t resent_flush;
	bool is_checked;
};

struct clickhouse {
	struct pp_sink sink;
	struct pp_clickhouse_options options;
	struct pp_engine engine;
	bool has_tables;
	uint32_t quorum; /* good while it has */
	union pp_ids known;
	OP_TABLE(struct progress) sessions;
};

/* A batch that counts. */
struct held {
	uint64_t first_flush, last_flush, samples;
	struct op_span seconds;
	bool sealed;
};

struct holdings OP_VEC_BODY(struct held);

static struct op_error *check_hosts(struct clickhouse *self, const struct pp_shipment *shipment,
				    bool *ret_begun)
{
	const char *host = pp_labels_value(self->options.labels, PP_HOST_LABEL), *other = NULL;
	char hex[OP_ID_HEX_SIZE];
	OP_AUTO_FREE char *sql =
		op_asprintf("SELECT DISTINCT host FROM $.batches WHERE session = '%s'",
			    op_id_format(&shipment->info.id, hex));
	OP_AUTO_INTERNER strings = { 0 };
	struct op_cursor rows;

	OP_TRY(pp_engine_select(&self->engine, sql, NULL, &rows));
	while (op_cursor_left(&rows)) {
		other = pp_row_get_string(&rows, &strings);
		*ret_begun |= !strcmp(other, host);
	}
	OP_TRY(pp_engine_check(&self->engine, &rows));
	if (*ret_begun || !other || shipment->only_if_begun)
		return NULL;
	if (!self->options.host_is_given)
		return op_error_new(
			EEXIST,
			"this session was sent from the host %s, and would count again as %s; if the machine was renamed, keep --label host=%s; if it was cloned, run opcontrol --system --reset",
			other, host, other);
	op_notify(shipment->read.notifier, OP_WARNING,
		  "this session was sent from the host %s too, and now counts for both", other);
	return NULL;
}

static struct op_error *ask_holdings(struct clickhouse *self, const struct op_id *session,
				     uint64_t first_flush, struct holdings *ret)
{
	char hex[OP_ID_HEX_SIZE];
	OP_AUTO_FREE char *condition =
		op_asprintf("session = '%s' AND last_flush >= %" PRIu64 " AND host IN this_host",
			    op_id_format(session, hex), first_flush);
	OP_AUTO_FREE char *live = pp_schema_live_sql(condition);
	OP_AUTO_FREE char *sql = op_asprintf(
		"SELECT first_flush, last_flush, samples, start_time, end_time, sealed FROM (%s) ORDER BY first_flush",
		live);
	OP_AUTO_BUF host = { 0 };
	const struct pp_set sets[] = { { "this_host", "id String", &host }, { 0 } };
	struct op_cursor rows;

	pp_row_put_string(&host, pp_labels_value(self->options.labels, PP_HOST_LABEL));
	OP_TRY(pp_engine_select(&self->engine, sql, sets, &rows));
	while (op_cursor_left(&rows)) {
		struct held held;

		held.first_flush = op_cursor_u64(&rows);
		held.last_flush = op_cursor_u64(&rows);
		held.samples = op_cursor_u64(&rows);
		held.seconds.start_wall_ns = op_cursor_u32(&rows);
		held.seconds.end_wall_ns = op_cursor_u32(&rows);
		held.sealed = op_cursor_u8(&rows);
		op_vec_push(ret, held);
	}
	return pp_engine_check(&self->engine, &rows);
}

/*
 * Only sealed batches stand for an epoch. A flush that a power cut took back gives its number to
 * another, which has another time.
 */
static bool is_held(const struct holdings *holdings, const struct op_part_info *part)
{
	struct op_span seconds = pp_part_seconds(part);
	uint64_t next = part->first_flush;

	op_for_each (held, holdings)
		if (held->first_flush <= next && next <= held->last_flush &&
		    (held->sealed ||
		     (!part->sealed && !memcmp(&held->seconds, &seconds, sizeof(seconds)))))
			next = held->last_flush + 1;
	return next > part->last_flush;
}

static bool would_lose_samples(const struct holdings *holdings, const struct op_part_info *part,
			       const struct op_pack *pack)
{
	uint64_t there = 0, here = 0;

	op_for_each (held, holdings)
		if (held->first_flush >= part->first_flush && held->last_flush <= part->last_flush)
			there += held->samples;
	op_for_each (count, &pack->counts)
		here += count->samples;
	return here < there;
}

struct damage_watch {
	struct op_notifier notifier;
	bool is_damaged;
};

static void watch_for_damage(void *context, enum op_level level, const char *message)
{
	struct damage_watch *watch = context;

	watch->is_damaged |= level == OP_WARNING;
	op_notify(watch->notifier, level, "%s", message);
}

static struct op_error *add_part(struct pp_load *load, const struct holdings *holdings,
				 const struct op_part_info *part)
{
	struct op_read_options read = load->shipment->read;
	struct damage_watch watch = { .notifier = read.notifier };
	OP_AUTO(op_pack) *pack = op_pack_create();

	read.first_flush = part->first_flush;
	read.last_flush = part->last_flush;
	read.notifier = (struct op_notifier){ watch_for_damage, &watch };
	OP_TRY(op_session_read(&read, pack));
	/* Retention may have removed it since the listing. */
	if (!pack->windows.count && !pack->coverage.count)
		return NULL;
	if (watch.is_damaged && would_lose_samples(holdings, part, pack))
		op_notify(watch.notifier, OP_WARNING,
			  "the server has more of flushes %" PRIu64 " to %" PRIu64
			  " than can be read here, and keeps it",
			  part->first_flush, part->last_flush);
	else
		pp_load_add(load, part, pack);
	return NULL;
}

static struct op_error *send_load(struct clickhouse *self, struct pp_load *load)
{
	if (!load->batches.count)
		return NULL;
	if (self->known.count > MAX_KNOWN_IDS)
		op_table_clear(&self->known);
	OP_TRY(pp_load_send(load));
	self->sink.sent_samples += load->samples;
	pp_load_deinit(load);
	return NULL;
}

static struct op_error *send_parts(struct clickhouse *self, const struct pp_shipment *shipment,
				   struct progress *progress)
{
	const struct op_part_info *part = shipment->info.parts.items;
	const struct op_part_info *end = part + shipment->info.parts.count;
	OP_AUTO_FREE struct holdings holdings = { 0 };
	OP_CLEANUP(pp_load_deinit)
	struct pp_load load = { &self->engine, shipment, self->options.labels, &self->known,
				self->quorum };

	while (part < end && part->last_flush <= progress->settled_flush)
		part++;
	if (part < end)
		OP_TRY(ask_holdings(self, &shipment->info.id, part->first_flush, &holdings));
	for (; part < end; part++) {
		if (!is_held(&holdings, part) ||
		    (self->options.resend && part->last_flush > progress->resent_flush))
			OP_TRY(add_part(&load, &holdings, part));
		if (!part->sealed && part + 1 < end && load.pack &&
		    load.pack->counts.count < COUNTS_IN_A_LOAD)
			continue;
		OP_TRY(send_load(self, &load));
		progress->resent_flush = OP_MAX(progress->resent_flush, part->last_flush);
		if (part->sealed)
			progress->settled_flush = part->last_flush;
	}
	return NULL;
}

static struct op_error *prepare(struct clickhouse *self)
{
	OP_CLEANUP(pp_cluster_deinit) struct pp_cluster cluster = { 0 };

	if (self->has_tables)
		return NULL;
	OP_TRY(pp_schema_ensure(&self->engine, self->options.cluster, &cluster));
	self->quorum = pp_cluster_quorum(&cluster);
	self->has_tables = true;
	return NULL;
}

static struct op_error *catch_up(struct clickhouse *self, const struct pp_shipment *shipment)
{
	struct progress *progress =
		op_table_row(&self->sessions, settled_flush, { .session = shipment->info.id });
	bool is_begun = progress->is_checked;

	OP_TRY(prepare(self));
	if (!progress->is_checked)
		OP_TRY(check_hosts(self, shipment, &is_begun));
	if (shipment->only_if_begun && !is_begun)
		return pp_sink_not_begun();
	progress->is_checked = true;
	return send_parts(self, shipment, progress);
}

static struct op_error *send_session(struct pp_sink *sink, const struct pp_shipment *shipment)
{
	struct clickhouse *self = (struct clickhouse *)sink;
	struct op_error *error = catch_up(self, shipment);

	if (!error || error->code == PP_ENOTBEGUN)
		return error;
	/* What comes back may be another server, or an emptied one. */
	self->has_tables = false;
	op_table_clear(&self->known);
	op_for_each (progress, &self->sessions)
		progress->settled_flush = 0;
	if (error->code == ENOENT)
		error->code = EAGAIN;
	return error;
}

static struct op_error *find_first_send(struct pp_sink *sink, uint64_t *ret_wall_ns)
{
	struct clickhouse *self = (struct clickhouse *)sink;
	OP_AUTO_BUF host = { 0 };
	const struct pp_set sets[] = { { "this_host", "id String", &host }, { 0 } };

	pp_row_put_string(&host, pp_labels_value(self->options.labels, PP_HOST_LABEL));
	OP_TRY(prepare(self));

	struct op_error *error = pp_engine_select_number(
		&self->engine, "SELECT min(sent_ns) FROM $.batches WHERE host IN this_host", sets,
		ret_wall_ns);

	self->has_tables = !error;
	return error;
}

static void destroy(struct pp_sink *sink)
{
	struct clickhouse *self = (struct clickhouse *)sink;

	pp_engine_deinit(&self->engine);
	op_table_deinit(&self->known);
	op_table_deinit(&self->sessions);
	free(self);
}

struct op_error *pp_clickhouse_create(const struct pp_clickhouse_options *options,
				      struct pp_sink **ret)
{
	struct clickhouse *self = op_new(struct clickhouse);
	OP_AUTO(pp_sink) *sink = &self->sink;

	*sink = (struct pp_sink){ .send = send_session,
				  .find_first_send = find_first_send,
				  .destroy = destroy };
	self->options = *options;
	if (options->cluster && !pp_engine_is_identifier(options->cluster))
		return op_error_new(
			EINVAL, "--cluster takes a name of letters, digits, _ and -, not \"%s\"",
			options->cluster);
	OP_TRY(pp_engine_init(&self->engine, &options->server));
	sink->http = self->engine.http;
	*ret = op_steal(sink);
	return NULL;
}

static struct op_error *ensure_tables(void *context)
{
	struct clickhouse *self = context;
	OP_CLEANUP(pp_cluster_deinit) struct pp_cluster cluster = { 0 };
	bool is_converted;

	OP_TRY(op_error_prefix(pp_schema_replicate(&self->engine, &is_converted),
			       "cannot convert the tables"));
	if (is_converted)
		op_notify(self->options.server.notifier, OP_INFO,
			  "this server's tables are now replicated; the old ones are kept as "
			  "*_unreplicated, and may be dropped");

	OP_AUTO(op_error) *error = pp_schema_ensure(&self->engine, self->options.cluster, &cluster);

	if (!error || error->code != ENXIO)
		return op_steal(error);
	op_notify(self->options.server.notifier, OP_INFO, "the tables are made here, but %s",
		  error->message);
	return NULL;
}

struct op_error *pp_clickhouse_create_tables(struct pp_sink *sink)
{
	return pp_http_retry(sink->http, ensure_tables, sink);
}
