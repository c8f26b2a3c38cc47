#include "libpp/fleet/source.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/store/span.h"
#include "libpp/fleet/choice.h"
#include "libpp/fleet/lexicon.h"
#include "libpp/fleet/schema.h"

struct pp_fleet {
	struct pp_loader loader;
	struct pp_engine engine;
	const struct pp_options *options;

	/* Of the read in hand. */
	const struct pp_spec *spec;
	const struct op_selection *selection;
	struct op_pack *result;
};

/* One try at a read. */
struct reading {
	struct pp_fleet *fleet;
	const struct op_selection *selection;
	struct pp_choice choice;
	struct pp_lexicon lexicon;
	struct op_pack *pack;
	struct op_buf events, pairs; /* the rows of two sets */
	bool is_every_event;
	const char *who; /* the column for a count's context */
	bool by_host;
	uint64_t grain_ns; /* 0 for one window */
	struct op_span whole; /* that one */
};

struct sum {
	struct op_span window;
	uint64_t event, who, place, stack;
	struct pp_amount amount;
	const char *host; /* or NULL */
};

struct sums OP_VEC_BODY(struct sum);

static void reading_deinit(struct reading *reading)
{
	pp_choice_deinit(&reading->choice);
	pp_lexicon_deinit(&reading->lexicon);
	op_pack_destroy(reading->pack);
	op_vec_deinit(&reading->events);
	op_vec_deinit(&reading->pairs);
}

/* Some of the chosen batches, and the table to read them from. */
struct slice {
	const char *table;
	const struct op_buf *batches;
};

static struct op_error *ask(struct reading *reading, struct op_buf *sql,
			    const struct op_buf *batches, struct op_cursor *ret)
{
	const struct pp_choice *choice = &reading->choice;
	const struct pp_set sets[] = {
		{ "chosen_batches", "id UInt64", batches },
		{ "chosen_hosts", "id String", choice->is_every_host ? NULL : &choice->hosts },
		{ "chosen_events", "id UInt64", reading->events.count ? &reading->events : NULL },
		{ "chosen_pairs", "who UInt64, place UInt64",
		  reading->pairs.count ? &reading->pairs : NULL },
		{ 0 }
	};

	return pp_engine_select(&reading->fleet->engine, op_buf_text(sql), sets, ret);
}

static struct op_error *ask_batches(struct reading *reading, const char *columns,
				    struct op_cursor *ret)
{
	OP_AUTO_BUF sql = { 0 };

	op_buf_printf(&sql, "SELECT DISTINCT %s FROM $.batches WHERE ", columns);
	pp_choice_where_batches(&reading->choice, &sql);
	return ask(reading, &sql, &reading->choice.batches, ret);
}

static struct op_error *read_coverage(struct reading *reading)
{
	struct op_span limit = reading->selection->span;
	struct op_cursor rows;

	limit.end_wall_ns = limit.end_wall_ns ?: UINT64_MAX;
	limit = op_span_hull(limit, reading->whole);
	OP_TRY(ask_batches(reading, "coverage", &rows));
	while (op_cursor_left(&rows))
		for (uint64_t left = op_cursor_varint(&rows) / 2; pp_row_more(&rows, &left);) {
			uint64_t start = op_cursor_u32(&rows) * OP_SECOND;
			uint64_t end = op_cursor_u32(&rows) * OP_SECOND;
			struct op_span span = { OP_MAX(start, limit.start_wall_ns),
						OP_MIN(end, limit.end_wall_ns) };

			if (op_span_length(span))
				op_pack_cover(reading->pack, span);
		}
	return pp_engine_check(&reading->fleet->engine, &rows);
}

/* A fact stands only if every host agrees. */
static void take_fact(struct op_pack *pack, const char *fact)
{
	OP_AUTO_FREE char *key = op_strndup(fact, strcspn(fact, "="));
	const char *value = fact + strlen(key) + (fact[strlen(key)] == '=');
	const char *known = op_pack_fact(pack, key);

	if (known && strcmp(known, value) != 0)
		value = strcmp(key, OP_FACT_CPU_NAME) ? "" : "several models";
	op_pack_set_fact(pack, key, value);
}

static struct op_error *read_events_and_facts(struct reading *reading)
{
	const struct op_selection *selection = reading->selection;
	OP_AUTO(op_pack) *scratch = op_pack_create();
	OP_CLEANUP(pp_lexicon_deinit)
	struct pp_lexicon events = { .engine = &reading->fleet->engine, .pack = scratch };
	struct op_cursor rows;

	OP_TRY(ask_batches(reading, "events, facts", &rows));
	while (op_cursor_left(&rows)) {
		for (uint64_t left = op_cursor_varint(&rows); pp_row_more(&rows, &left);)
			pp_lexicon_want(&events, PP_EVENTS, op_cursor_u64(&rows));
		for (uint64_t left = op_cursor_varint(&rows); pp_row_more(&rows, &left);)
			take_fact(reading->pack, pp_row_get_string(&rows, &scratch->strings));
	}
	OP_TRY(pp_engine_check(events.engine, &rows));
	OP_TRY(pp_lexicon_fetch(&events));
	reading->is_every_event = true;
	/* Hosts keep the order in which the user gave the events, and so do the columns. */
	op_for_each (entry, &events.entries[PP_EVENTS]) {
		const struct op_event_info *event = &scratch->events.items[entry->row];

		if (selection->wants_event && !selection->wants_event(selection->context, event)) {
			reading->is_every_event = false;
			continue;
		}
		/* Idle threads are told from the rest by their names. */
		if (pp_is_wait(event))
			reading->who = "context";
		op_buf_uint(&reading->events, entry->id, 8);
		op_table_id(&reading->lexicon.entries[PP_EVENTS], row,
			    { entry->id, op_pack_event(reading->pack, event), true });
	}
	return NULL;
}

/*
 * Names are matched here, by the rules of every report; the engine is given the pairs that passed.
 */
static struct op_error *choose_pairs(struct reading *reading, struct slice slice)
{
	const struct op_selection *selection = reading->selection;
	OP_AUTO(op_pack) *scratch = op_pack_create();
	OP_CLEANUP(pp_lexicon_deinit)
	struct pp_lexicon lexicon = { &reading->fleet->engine, scratch,
				      pp_spec_has(reading->fleet->spec, PP_TAG_TGID) };
	OP_AUTO_FREE struct sums pairs = { 0 };
	OP_AUTO_BUF sql = { 0 };
	struct op_cursor rows;

	op_buf_printf(&sql, "SELECT %s, image FROM $.%s WHERE ", reading->who, slice.table);
	pp_choice_where_rows(&reading->choice, &sql);
	op_buf_printf(&sql, " GROUP BY %s, image", reading->who);
	OP_TRY(ask(reading, &sql, slice.batches, &rows));
	while (op_cursor_left(&rows)) {
		struct sum pair = { .who = op_cursor_u64(&rows) };

		pair.place = op_cursor_u64(&rows);
		pp_lexicon_want(&lexicon, PP_CONTEXTS, pair.who);
		pp_lexicon_want(&lexicon, PP_IMAGES, pair.place);
		op_vec_push(&pairs, pair);
	}
	OP_TRY(pp_engine_check(lexicon.engine, &rows));
	OP_TRY(pp_lexicon_fetch(&lexicon));
	op_for_each (pair, &pairs) {
		uint32_t who = pp_lexicon_row(&lexicon, PP_CONTEXTS, pair->who);
		uint32_t image = pp_lexicon_row(&lexicon, PP_IMAGES, pair->place);

		if (!selection->wants_count(selection->context, &scratch->contexts.items[who],
					    &scratch->images.items[image]))
			continue;
		op_buf_uint(&reading->pairs, pair->who, 8);
		op_buf_uint(&reading->pairs, pair->place, 8);
	}
	return NULL;
}

/*
 * Sums `values` by `keys` and by window. The answer has the window's start and end first. A window
 * that fits in the grain is grouped by its middle, as op_span_round() would.
 */
static struct op_error *ask_sums(struct reading *reading, struct slice slice, const char *keys,
				 const char *values, struct op_cursor *ret)
{
	uint64_t grain = (reading->grain_ns + OP_SECOND - 1) / OP_SECOND;
	bool is_counts = strcmp(slice.table, "account") != 0;
	OP_AUTO_BUF sql = { 0 };

	if (grain)
		op_buf_printf(&sql,
			      "SELECT toUInt32(if(seconds <= %" PRIu64
			      ", intDiv(toUInt32(time) + intDiv(seconds, 2), %" PRIu64
			      ") * %" PRIu64 ", toUInt32(time))) AS step_start, "
			      "toUInt32(greatest(seconds, %" PRIu64 ")) AS step_length, ",
			      grain, grain, grain, grain);
	op_buf_printf(&sql, "%s%s, %s FROM $.%s WHERE ", grain ? "" : "SELECT ", keys, values,
		      slice.table);
	pp_choice_where_rows(&reading->choice, &sql);
	if (is_counts && !reading->is_every_event)
		op_buf_puts(&sql, " AND event IN chosen_events");
	if (is_counts && reading->pairs.count)
		op_buf_printf(&sql, " AND (%s, image) IN chosen_pairs", reading->who);
	op_buf_printf(&sql, " GROUP BY %s%s", grain ? "step_start, step_length, " : "", keys);
	return ask(reading, &sql, slice.batches, ret);
}

static struct op_span get_window(const struct reading *reading, struct op_cursor *rows)
{
	if (!reading->grain_ns)
		return reading->whole;
	uint64_t start = op_cursor_u32(rows) * OP_SECOND;

	return op_span_round((struct op_span){ start, start + op_cursor_u32(rows) * OP_SECOND },
			     reading->grain_ns);
}

/* The time that the chosen windows take up, which may reach beyond since: and until:. */
static struct op_error *read_whole(struct reading *reading)
{
	OP_AUTO_BUF sql = { 0 };
	struct op_cursor rows;

	op_buf_puts(
		&sql,
		"SELECT min(time), toUInt32(max(toUInt32(time) + seconds)) FROM $.account WHERE ");
	pp_choice_where_rows(&reading->choice, &sql);
	OP_TRY(ask(reading, &sql, &reading->choice.batches, &rows));
	if (op_cursor_left(&rows)) {
		reading->whole.start_wall_ns = op_cursor_u32(&rows) * OP_SECOND;
		reading->whole.end_wall_ns = op_cursor_u32(&rows) * OP_SECOND;
	}
	return pp_engine_check(&reading->fleet->engine, &rows);
}

static struct op_error *read_account(struct reading *reading)
{
	struct op_cursor rows;

	OP_TRY(ask_sums(reading, (struct slice){ "account", &reading->choice.batches },
			"event, counter", "sum(value)", &rows));
	while (op_cursor_left(&rows)) {
		struct op_span window = get_window(reading, &rows);
		uint64_t event = op_cursor_u64(&rows);
		struct op_tally tally = { .event = pp_lexicon_row(&reading->lexicon, PP_EVENTS,
								  event),
					  .counter = op_cursor_u32(&rows) };

		tally.value = op_cursor_u64(&rows);
		if (event && tally.event == OP_NONE)
			continue;
		tally.window = op_pack_window(reading->pack, window);
		op_pack_tally(reading->pack, &tally);
	}
	return pp_engine_check(&reading->fleet->engine, &rows);
}

static int compare_sums(const void *left, const void *right)
{
	const struct sum *a = left, *b = right;

	return memcmp(a, b, offsetof(struct sum, amount)) ?: a->host ? strcmp(a->host, b->host) : 0;
}

static struct op_error *list_sums(struct reading *reading, struct slice slice, struct sums *ret)
{
	enum op_detail detail = reading->selection->detail;
	OP_AUTO_FREE char *keys =
		op_asprintf("%sevent, %s, %s", reading->by_host ? "host, " : "", reading->who,
			    detail == OP_DETAIL_IMAGES	? "image" :
			    detail == OP_DETAIL_OFFSETS ? "symbol" :
							  "symbol, stack");
	struct op_cursor rows;

	if (!slice.batches->count)
		return NULL;
	if (reading->selection->wants_count) {
		reading->pairs.count = 0;
		OP_TRY(choose_pairs(reading, slice));
		if (!reading->pairs.count)
			return NULL;
	}
	OP_TRY(ask_sums(reading, slice, keys, "sum(samples), sum(period)", &rows));
	while (op_cursor_left(&rows)) {
		struct sum sum = { .window = get_window(reading, &rows) };

		if (reading->by_host)
			sum.host = pp_row_get_string(&rows, &reading->pack->strings);
		sum.event = op_cursor_u64(&rows);
		sum.who = op_cursor_u64(&rows);
		sum.place = op_cursor_u64(&rows);
		sum.stack = detail == OP_DETAIL_STACKS ? op_cursor_u64(&rows) : 0;
		sum.amount.samples = op_cursor_u64(&rows);
		sum.amount.period = op_cursor_u64(&rows);
		rows.failed |= pp_lexicon_row(&reading->lexicon, PP_EVENTS, sum.event) == OP_NONE;
		op_vec_push(ret, sum);
	}
	op_vec_sort(ret, compare_sums);
	return pp_engine_check(&reading->fleet->engine, &rows);
}

static struct op_error *add_stored(struct reading *reading, struct slice slice, uint64_t *total)
{
	OP_AUTO_BUF sql = { 0 };
	struct op_cursor rows;

	if (!slice.batches->count)
		return NULL;
	op_buf_printf(&sql, "SELECT sum(samples) FROM $.%s WHERE ", slice.table);
	pp_choice_where_all_rows(&reading->choice, &sql);
	OP_TRY(ask(reading, &sql, slice.batches, &rows));
	*total += op_cursor_left(&rows) ? op_cursor_u64(&rows) : 0;
	return pp_engine_check(&reading->fleet->engine, &rows);
}

/* The sums show the batches to be whole only if nothing was filtered; otherwise we ask. */
static struct op_error *check_total(struct reading *reading, const struct slice slices[2],
				    const struct sums *sums)
{
	uint64_t total = 0;

	if (reading->choice.is_whole && reading->is_every_event &&
	    !reading->selection->wants_count) {
		op_for_each (sum, sums)
			total += sum->amount.samples;
	} else {
		OP_TRY(add_stored(reading, slices[0], &total));
		OP_TRY(add_stored(reading, slices[1], &total));
	}
	if (total != reading->choice.samples)
		op_notify(
			reading->fleet->options->names.notifier, OP_WARNING,
			"the hosts sent %" PRIu64 " samples, but the tables hold %" PRIu64
			"; rows were removed or a replica lags, and opexport --resend restores them",
			reading->choice.samples, total);
	return NULL;
}

static uint32_t context_of(struct reading *reading, const struct sum *sum)
{
	struct op_pack *pack = reading->pack;
	uint32_t id = pp_lexicon_row(&reading->lexicon, PP_CONTEXTS, sum->who);
	struct op_context who = pack->contexts.items[id];

	if (!sum->host)
		return id;
	who.extra = op_extra_set_label(&pack->strings, who.extra,
				       (struct op_label){ PP_HOST_OF_CONTEXT, sum->host });
	return op_pack_context(pack, &who);
}

static struct op_error *read_counts(struct reading *reading)
{
	bool by_image = reading->selection->detail == OP_DETAIL_IMAGES;
	bool needs_counts = reading->grain_ns || reading->selection->detail == OP_DETAIL_STACKS;
	enum pp_dictionary places = by_image ? PP_IMAGES : PP_SYMBOLS;
	const struct pp_choice *choice = &reading->choice;
	const struct op_buf none = { 0 };
	const struct slice slices[] = {
		{ "totals", needs_counts ? &none : &choice->summed },
		{ "counts", needs_counts ? &choice->batches : &choice->unsummed },
	};
	struct pp_lexicon *lexicon = &reading->lexicon;
	OP_AUTO_FREE struct sums sums = { 0 };

	OP_TRY(list_sums(reading, slices[0], &sums));
	OP_TRY(list_sums(reading, slices[1], &sums));
	OP_TRY(check_total(reading, slices, &sums));
	op_for_each (sum, &sums) {
		pp_lexicon_want(lexicon, PP_CONTEXTS, sum->who);
		pp_lexicon_want(lexicon, places, sum->place);
		if (sum->stack)
			pp_lexicon_want(lexicon, PP_STACKS, sum->stack);
	}
	OP_TRY(pp_lexicon_fetch(lexicon));
	op_for_each (sum, &sums) {
		uint32_t place = pp_lexicon_row(lexicon, places, sum->place);
		struct op_count count = {
			.window = op_pack_window(reading->pack, sum->window),
			.event = pp_lexicon_row(lexicon, PP_EVENTS, sum->event),
			.context = context_of(reading, sum),
			.location = by_image ? op_pack_location(reading->pack, place, 0) : place,
			.callers = sum->stack ? pp_lexicon_row(lexicon, PP_STACKS, sum->stack) :
						OP_STACK_UNRECORDED,
			.samples = sum->amount.samples,
			.period = sum->amount.period,
		};

		op_pack_count(reading->pack, &count);
	}
	return NULL;
}

static bool needs_processes(const struct pp_fleet *fleet)
{
	return fleet->options->grouping == PP_BY_PROCESS || pp_spec_has(fleet->spec, PP_TAG_TGID);
}

/* A fleet has far more cgroups than programs, so they are summed unless something needs them. */
static bool needs_contexts(const struct pp_fleet *fleet)
{
	enum pp_grouping grouping = fleet->options->grouping;

	return grouping == PP_BY_CGROUP || grouping == PP_BY_THREAD || needs_processes(fleet) ||
	       pp_spec_has(fleet->spec, PP_TAG_CGROUP) || pp_spec_has(fleet->spec, PP_TAG_COMM);
}

static struct op_error *attempt(void *context)
{
	struct pp_fleet *fleet = context;
	const struct op_selection *selection = fleet->selection;
	OP_CLEANUP(reading_deinit)
	struct reading reading = {
		.fleet = fleet,
		.selection = selection,
		.pack = op_pack_create(),
		.who = needs_contexts(fleet) ? "context" : "application",
		/* A pid means nothing without its host. */
		.by_host = fleet->options->grouping == PP_BY_HOST || needs_processes(fleet),
		/* Hosts flush at different moments, so nothing finer lines up. */
		.grain_ns = selection->window_ns == OP_ONE_WINDOW ?
				    0 :
				    OP_MAX(selection->window_ns, OP_MINUTE),
	};

	reading.lexicon =
		(struct pp_lexicon){ &fleet->engine, reading.pack, needs_processes(fleet) };
	OP_TRY(pp_schema_check(&fleet->engine));
	OP_TRY(pp_choice_init(&reading.choice, &fleet->engine, fleet->spec,
			      fleet->options->names.notifier));
	OP_TRY(read_events_and_facts(&reading));
	OP_TRY(read_whole(&reading));
	OP_TRY(read_coverage(&reading));
	if (reading.events.count) {
		OP_TRY(read_account(&reading));
		OP_TRY(read_counts(&reading));
	}

	struct op_pack empty = *fleet->result;

	*fleet->result = *reading.pack;
	*reading.pack = empty;
	return NULL;
}

static struct op_error *refuse_terms(const struct pp_spec *spec)
{
	for (enum pp_tag tag = PP_TAG_ARCHIVE; tag <= PP_TAG_SESSION_EXCLUDE; tag++)
		if (pp_spec_has(spec, tag))
			return op_error_new(
				EINVAL,
				"%s: means nothing with --clickhouse; choose with host:, label:, since: and until:",
				pp_tag_name(tag));
	for (enum pp_tag tag = PP_TAG_CPU; tag <= PP_TAG_TID; tag++)
		if (tag != PP_TAG_TGID && pp_spec_has(spec, tag))
			return op_error_new(
				EINVAL,
				"%s: is not kept for a fleet; choose with image:, tgid:, cgroup: or comm:, or run opreport on the host",
				pp_tag_name(tag));
	return NULL;
}

static struct op_error *read_fleet(const struct pp_loader *loader,
				   const struct pp_load_request *request, struct op_pack *pack)
{
	struct pp_fleet *fleet = loader->context;

	OP_TRY(refuse_terms(request->spec));
	fleet->spec = request->spec;
	fleet->selection = &request->selection;
	fleet->result = pack;

	struct op_error *error = pp_http_retry(fleet->engine.http, attempt, fleet);

	if (error && error->code == ENOENT)
		return op_error_advise(
			error, "check the database's name; opexport --clickhouse makes the tables");
	return error;
}

struct op_error *pp_fleet_create(const struct pp_server_options *server, struct pp_options *options,
				 struct pp_fleet **ret)
{
	OP_AUTO(pp_fleet) *fleet = op_new(struct pp_fleet);

	OP_TRY(pp_engine_init(&fleet->engine, server));
	fleet->options = options;
	fleet->loader = (struct pp_loader){
		.read = read_fleet, .name = pp_lexicon_names, .context = fleet, .is_remote = true
	};
	options->loader = &fleet->loader;
	*ret = op_steal(fleet);
	return NULL;
}

void pp_fleet_destroy(struct pp_fleet *fleet)
{
	if (!fleet)
		return;
	pp_engine_deinit(&fleet->engine);
	free(fleet);
}
