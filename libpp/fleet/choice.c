#include "libpp/fleet/choice.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/store/span.h"
#include "libpp/fleet/labels.h"
#include "libpp/fleet/schema.h"

#define HOUR_SECONDS (OP_HOUR / OP_SECOND)

void pp_choice_deinit(struct pp_choice *choice)
{
	op_vec_deinit(&choice->hosts);
	op_vec_deinit(&choice->batches);
	op_vec_deinit(&choice->summed);
	op_vec_deinit(&choice->unsummed);
}

static void where_in_time(const struct pp_choice *choice, struct op_buf *sql)
{
	op_buf_printf(sql, "end_time > toDateTime(%" PRIu64 ")", choice->seconds.start_wall_ns);
	if (choice->seconds.end_wall_ns)
		op_buf_printf(sql, " AND start_time < toDateTime(%" PRIu64 ")",
			      choice->seconds.end_wall_ns);
}

void pp_choice_where_batches(const struct pp_choice *choice, struct op_buf *sql)
{
	where_in_time(choice, sql);
	op_buf_puts(sql, " AND batch IN chosen_batches");
}

void pp_choice_where_rows(const struct pp_choice *choice, struct op_buf *sql)
{
	uint64_t since = choice->seconds.start_wall_ns, until = choice->seconds.end_wall_ns;
	uint64_t earliest = since - OP_MIN(since, choice->step);

	op_buf_puts(sql, "batch IN chosen_batches");
	if (!choice->is_every_host)
		op_buf_puts(sql, " AND host IN chosen_hosts");
	/* The conditions on the hour are for the index. */
	if (since)
		op_buf_printf(sql,
			      " AND hour >= toDateTime(%" PRIu64
			      ") AND toUInt32(time) + seconds > %" PRIu64,
			      earliest - earliest % HOUR_SECONDS, since);
	if (until)
		op_buf_printf(sql,
			      " AND hour < toDateTime(%" PRIu64 ") AND time < toDateTime(%" PRIu64
			      ")",
			      until, until);
}

void pp_choice_where_all_rows(const struct pp_choice *choice, struct op_buf *sql)
{
	struct pp_choice widened = *choice;

	/* Only the index needs bounds, and a window may be rounded beyond its batch's. */
	widened.seconds.start_wall_ns =
		choice->hull.start_wall_ns - OP_MIN(choice->hull.start_wall_ns, HOUR_SECONDS);
	widened.seconds.end_wall_ns = OP_MIN(choice->hull.end_wall_ns + HOUR_SECONDS, UINT32_MAX);
	pp_choice_where_rows(&widened, sql);
}

/* A source is a host under one set of labels. */
struct sources {
	OP_VEC(struct op_string_vec) labels;
	struct op_u64_vec ids;
};

static void sources_deinit(struct sources *sources)
{
	op_for_each (labels, &sources->labels)
		op_string_vec_deinit(labels);
	op_vec_deinit(&sources->labels);
	op_vec_deinit(&sources->ids);
}

static struct op_error *list_sources(const struct pp_choice *choice, struct pp_engine *engine,
				     struct sources *ret)
{
	OP_AUTO_INTERNER strings = { 0 };
	OP_AUTO_BUF sql = { 0 };
	struct op_cursor rows;

	op_buf_puts(&sql, "SELECT source, any(labels) FROM $.batches WHERE ");
	where_in_time(choice, &sql);
	op_buf_puts(&sql, " GROUP BY source");
	OP_TRY(pp_engine_select(engine, op_buf_text(&sql), NULL, &rows));
	while (op_cursor_left(&rows)) {
		struct op_string_vec labels = { 0 };

		op_vec_push(&ret->ids, op_cursor_u64(&rows));
		for (uint64_t left = op_cursor_varint(&rows); pp_row_more(&rows, &left);)
			op_vec_push(&labels, op_strdup(pp_row_get_string(&rows, &strings)));
		op_vec_push(&ret->labels, labels);
	}
	return pp_engine_check(engine, &rows);
}

static void warn_of_misses(const struct sources *sources, const struct op_string_vec *terms,
			   const char *typed_prefix, struct op_notifier notifier)
{
	op_for_each (term, terms) {
		bool is_met = false;

		op_for_each (labels, &sources->labels)
			is_met |= pp_labels_match(labels, &(struct op_string_vec){ term, 1, 1 });
		if (!is_met)
			op_notify(notifier, OP_WARNING, "%s%s matches no host at that time",
				  typed_prefix ? typed_prefix : "label:",
				  typed_prefix ? strchr(*term, '=') + 1 : *term);
	}
}

static struct op_error *match_sources(struct pp_choice *choice, struct pp_engine *engine,
				      const struct pp_spec *spec, struct op_notifier notifier,
				      struct op_buf *ret)
{
	const struct op_string_vec *wanted = &spec->values[PP_TAG_LABEL];
	OP_CLEANUP(sources_deinit) struct sources sources = { 0 };
	OP_AUTO_STRINGS hosts = { 0 };

	op_for_each (host, &spec->values[PP_TAG_HOST])
		op_vec_push(&hosts, op_asprintf(PP_HOST_LABEL "=%s", *host));
	OP_TRY(list_sources(choice, engine, &sources));
	warn_of_misses(&sources, &hosts, "host:", notifier);
	warn_of_misses(&sources, wanted, NULL, notifier);
	for (size_t i = 0; i < sources.ids.count; i++) {
		const struct op_string_vec *labels = &sources.labels.items[i];

		if (!pp_labels_match(labels, &hosts) || !pp_labels_match(labels, wanted))
			continue;
		op_buf_uint(ret, sources.ids.items[i], 8);
		pp_row_put_string(&choice->hosts, pp_labels_value(labels, PP_HOST_LABEL) ?: "");
	}
	return NULL;
}

/* Labels are tested last: a batch that was replaced under other labels must not come back. */
static struct op_error *list_batches(struct pp_choice *choice, struct pp_engine *engine,
				     const struct op_buf *sources)
{
	const struct pp_set sets[] = { { "chosen_hosts", "id String",
					 sources ? &choice->hosts : NULL },
				       { "chosen_sources", "id UInt64", sources },
				       { 0 } };
	OP_AUTO_BUF condition = { 0 };
	struct op_cursor rows;

	where_in_time(choice, &condition);
	op_buf_puts(&condition, sources ? " AND host IN chosen_hosts" : "");

	OP_AUTO_FREE char *live = pp_schema_live_sql(op_buf_text(&condition));
	OP_AUTO_FREE char *sql =
		op_asprintf("SELECT batch, samples, step, start_time, end_time, sealed FROM (%s)%s",
			    live, sources ? " WHERE source IN chosen_sources" : "");

	OP_TRY(pp_engine_select(engine, sql, sets, &rows));
	while (op_cursor_left(&rows)) {
		uint64_t batch = op_cursor_u64(&rows), samples = op_cursor_u64(&rows);
		uint64_t step = op_cursor_u32(&rows), start = op_cursor_u32(&rows);
		uint64_t end = op_cursor_u32(&rows);
		bool is_sealed = op_cursor_u8(&rows);
		bool is_within = start >= choice->seconds.start_wall_ns &&
				 end <= (choice->seconds.end_wall_ns ?: UINT32_MAX);

		op_buf_uint(&choice->batches, batch, 8);
		op_buf_uint(is_sealed && is_within ? &choice->summed : &choice->unsummed, batch, 8);
		choice->samples += samples;
		choice->step = OP_MAX(choice->step, step);
		choice->hull = op_span_hull(choice->hull, (struct op_span){ start, end });
		choice->is_whole &= is_within;
	}
	return pp_engine_check(engine, &rows);
}

struct op_error *pp_choice_init(struct pp_choice *ret, struct pp_engine *engine,
				const struct pp_spec *spec, struct op_notifier notifier)
{
	uint64_t since = spec->span.start_wall_ns / OP_SECOND;
	uint64_t until = (spec->span.end_wall_ns + OP_SECOND - 1) / OP_SECOND;
	OP_AUTO_BUF sources = { 0 };

	*ret = (struct pp_choice){
		.is_every_host =
			!pp_spec_has(spec, PP_TAG_HOST) && !pp_spec_has(spec, PP_TAG_LABEL),
		.seconds = { OP_MIN(since, UINT32_MAX), until < UINT32_MAX ? until : 0 },
		.is_whole = true,
	};
	if (!ret->is_every_host)
		OP_TRY(match_sources(ret, engine, spec, notifier, &sources));
	if (ret->is_every_host || sources.count)
		OP_TRY(list_batches(ret, engine, ret->is_every_host ? NULL : &sources));
	if (ret->batches.count)
		return NULL;
	return op_error_new(ENODATA, "No sample found: the database %s has none%s%s",
			    engine->database, ret->is_every_host ? "" : " from such hosts",
			    since || until     ? " at that time" :
			    ret->is_every_host ? "; send some with opexport --clickhouse" :
						 "");
}
