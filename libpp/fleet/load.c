#include "libpp/fleet/load.h"

#include <inttypes.h>
#include <sys/random.h>

#include "libop/base/clock.h"
#include "libop/base/hash.h"
#include "libop/store/span.h"
#include "libpp/fleet/labels.h"

#define WHEN_AND_WHOSE "hour, time, seconds, host, batch, sealed, "
#define COUNTS                    \
	"counts (" WHEN_AND_WHOSE \
	"event, application, context, image, symbol, stack, samples, period)"
#define TOTALS \
	"totals (" WHEN_AND_WHOSE "event, application, context, image, symbol, samples, period)"
#define ACCOUNT "account (" WHEN_AND_WHOSE "event, counter, value)"
#define BATCHES                                                                     \
	"batches (host, batch, sealed, session, first_flush, last_flush, sent_ns, " \
	"start_time, end_time, step, samples, source, labels, facts, events, coverage)"

#define HOUR_SECONDS (OP_HOUR / OP_SECOND)
#define REQUEST_SIZE (16 << 20)

void pp_load_deinit(struct pp_load *load)
{
	op_for_each (batch, &load->batches) {
		op_vec_deinit(&batch->facts);
		op_vec_deinit(&batch->coverage);
	}
	op_vec_deinit(&load->batches);
	op_pack_destroy(op_steal(load->pack));
	load->samples = 0;
}

/* Widened, so that it meets the same whole seconds as before. */
static struct op_span in_seconds(struct op_span span)
{
	uint64_t start = OP_MIN(span.start_wall_ns / OP_SECOND, UINT32_MAX - 1);
	uint64_t end = span.end_wall_ns / OP_SECOND + (span.end_wall_ns % OP_SECOND != 0);

	return (struct op_span){ start, OP_MIN(OP_MAX(end, start + 1), UINT32_MAX) };
}

struct op_span pp_part_seconds(const struct op_part_info *part)
{
	return in_seconds(part->span);
}

static void put_facts(struct op_buf *row, const struct op_pack *pack)
{
	static const char *const keys[] = { OP_FACT_CPU_NAME, OP_FACT_CPU_MHZ, OP_FACT_CPU_COUNT,
					    OP_FACT_ARCH,     OP_FACT_KERNEL,  OP_FACT_GROUPING };

	op_buf_varint(row, OP_ARRAY_SIZE(keys));
	for (size_t i = 0; i < OP_ARRAY_SIZE(keys); i++) {
		OP_AUTO_FREE char *fact =
			op_asprintf("%s=%s", keys[i], op_pack_fact(pack, keys[i]) ?: "");

		pp_row_put_string(row, fact);
	}
}

/*
 * Two parts may have the same window. Only whole seconds are sent, so the nanoseconds of a window's
 * start are free to say which batch it belongs to.
 */
static struct op_span tag_window(struct op_span seconds, size_t batch)
{
	return (struct op_span){ seconds.start_wall_ns * OP_SECOND + batch,
				 seconds.end_wall_ns * OP_SECOND };
}

static struct pp_batch *batch_of(const struct pp_load *load, struct op_span window)
{
	return &load->batches.items[window.start_wall_ns % OP_SECOND];
}

void pp_load_add(struct pp_load *load, const struct op_part_info *part, struct op_pack *pack)
{
	struct pp_batch batch = { .part = part };

	op_for_each (window, &pack->windows) {
		struct op_span seconds = in_seconds(*window);

		batch.step = OP_MAX(batch.step, op_span_length(seconds));
		*window = tag_window(seconds, load->batches.count);
	}
	op_for_each (count, &pack->counts)
		batch.samples += count->samples;
	op_buf_varint(&batch.coverage, 2 * pack->coverage.count);
	op_for_each (span, &pack->coverage) {
		op_buf_uint(&batch.coverage, in_seconds(*span).start_wall_ns, 4);
		op_buf_uint(&batch.coverage, in_seconds(*span).end_wall_ns, 4);
	}
	put_facts(&batch.facts, pack);
	op_vec_push(&load->batches, batch);
	load->samples += batch.samples;
	if (!load->pack)
		load->pack = op_pack_create();
	op_pack_merge(load->pack, pack, NULL);
}

static void put_whose(struct op_buf *row, const struct pp_load *load, const struct pp_batch *batch)
{
	pp_row_put_string(row, pp_labels_value(load->labels, PP_HOST_LABEL));
	op_buf_uint(row, batch->id, 8);
	op_buf_uint(row, batch->part->sealed, 1);
}

static void put_when_and_whose(struct op_buf *row, const struct pp_load *load,
			       struct op_span window)
{
	uint64_t start = window.start_wall_ns / OP_SECOND;

	op_buf_uint(row, start - start % HOUR_SECONDS, 4);
	op_buf_uint(row, start, 4);
	op_buf_uint(row, window.end_wall_ns / OP_SECOND - start, 4);
	put_whose(row, load, batch_of(load, window));
}

/* Sends the rows and drops them, if there are at least so many bytes. */
static struct op_error *drain(struct pp_load *load, const char *into, struct op_buf *rows,
			      size_t least_size)
{
	if (rows->count < least_size)
		return NULL;
	OP_TRY(pp_engine_insert(load->engine, into, rows, load->quorum));
	rows->count = 0;
	return NULL;
}

static struct op_error *drain_dictionaries(struct pp_load *load, struct pp_rows *rows,
					   size_t least_size)
{
	for (enum pp_dictionary which = 0; which < PP_DICTIONARY_COUNT; which++) {
		if (rows->dictionaries[which].count < least_size)
			continue;
		OP_AUTO_FREE char *into = op_asprintf("%s (%s)", pp_dictionary_table(which),
						      pp_dictionary_columns(which));

		OP_TRY(drain(load, into, &rows->dictionaries[which], 0));
	}
	return NULL;
}

struct sum {
	struct op_span window; /* tagged */
	struct pp_count_ids ids;

	struct pp_amount amount;
};

union sums OP_TABLE_BODY(struct sum);
#define AUTO_SUMS OP_CLEANUP(op_table_deinit) union sums

static struct op_error *send_sums(struct pp_load *load, const char *into, const union sums *sums)
{
	bool has_stacks = !strcmp(into, COUNTS);
	OP_AUTO_BUF out = { 0 };

	op_for_each (sum, sums) {
		put_when_and_whose(&out, load, sum->window);
		op_buf_uint(&out, sum->ids.event, 8);
		op_buf_uint(&out, sum->ids.application, 8);
		op_buf_uint(&out, sum->ids.context, 8);
		op_buf_uint(&out, sum->ids.image, 8);
		op_buf_uint(&out, sum->ids.symbol, 8);
		if (has_stacks)
			op_buf_uint(&out, sum->ids.stack, 8);
		op_buf_uint(&out, sum->amount.samples, 8);
		op_buf_uint(&out, sum->amount.period, 8);
		OP_TRY(drain(load, into, &out, REQUEST_SIZE));
	}
	return drain(load, into, &out, 0);
}

static struct op_error *send_counts(struct pp_load *load, struct pp_rows *rows)
{
	const struct op_pack *pack = rows->profile->pack;
	AUTO_SUMS counts = { 0 };
	AUTO_SUMS totals = { 0 };

	op_for_each (count, &pack->counts) {
		struct sum key = { pack->windows.items[count->window], pp_rows_count(rows, count) };
		const struct pp_batch *batch = batch_of(load, key.window);

		pp_amount_add(&op_table_row(&counts, amount, key)->amount, pp_amount_of(count));
		OP_TRY(drain_dictionaries(load, rows, REQUEST_SIZE));
		if (!batch->part->sealed)
			continue;
		key.window = tag_window(pp_part_seconds(batch->part),
					(size_t)(batch - load->batches.items));
		key.ids.stack = 0;
		pp_amount_add(&op_table_row(&totals, amount, key)->amount, pp_amount_of(count));
	}
	OP_TRY(send_sums(load, COUNTS, &counts));
	return send_sums(load, TOTALS, &totals);
}

static struct op_error *send_account(struct pp_load *load, struct pp_rows *rows)
{
	const struct op_pack *pack = rows->profile->pack;
	OP_AUTO_BUF out = { 0 };

	op_for_each (tally, &pack->account) {
		put_when_and_whose(&out, load, pack->windows.items[tally->window]);
		op_buf_uint(&out,
			    tally->event == OP_NONE ? 0 : pp_rows_event(rows, tally->event, 0), 8);
		op_buf_uint(&out, tally->counter, 4);
		op_buf_uint(&out, tally->value, 8);
	}
	return drain(load, ACCOUNT, &out, 0);
}

/* A proxy may have repeated a request, and a shard may have lost one. */
static struct op_error *verify(struct pp_load *load, const char *table, uint64_t sent)
{
	struct op_span span = { 0 };
	OP_AUTO_BUF host = { 0 };
	OP_AUTO_BUF ids = { 0 };
	uint64_t stored;

	op_for_each (batch, &load->batches) {
		span = op_span_hull(span, pp_part_seconds(batch->part));
		op_buf_uint(&ids, batch->id, 8);
	}
	pp_row_put_string(&host, pp_labels_value(load->labels, PP_HOST_LABEL));

	const struct pp_set sets[] = { { "this_host", "id String", &host },
				       { "new_batches", "id UInt64", &ids },
				       { 0 } };
	OP_AUTO_FREE char *sql = op_asprintf(
		"SELECT sum(samples) FROM $.%s WHERE hour >= toDateTime(%" PRIu64
		") AND hour <= toDateTime(%" PRIu64
		") AND host IN this_host AND batch IN new_batches",
		table, span.start_wall_ns - span.start_wall_ns % HOUR_SECONDS, span.end_wall_ns);

	OP_TRY(pp_engine_select_number(load->engine, sql, sets, &stored));
	if (stored != sent)
		return op_error_new(EAGAIN,
				    "the server stored %" PRIu64 " samples where %" PRIu64
				    " were sent, so none of them counts",
				    stored, sent);
	return NULL;
}

static struct op_error *commit(struct pp_load *load, const struct op_buf *events)
{
	char session[OP_ID_HEX_SIZE];
	OP_AUTO_BUF labels = { 0 };
	OP_AUTO_BUF out = { 0 };

	op_id_format(&load->shipment->info.id, session);
	op_buf_varint(&labels, load->labels->count);
	op_for_each (label, load->labels)
		pp_row_put_string(&labels, *label);
	op_for_each (batch, &load->batches) {
		put_whose(&out, load, batch);
		pp_row_put_string(&out, session);
		op_buf_uint(&out, batch->part->first_flush, 8);
		op_buf_uint(&out, batch->part->last_flush, 8);
		op_buf_uint(&out, op_clock_ns(CLOCK_REALTIME), 8);
		op_buf_uint(&out, pp_part_seconds(batch->part).start_wall_ns, 4);
		op_buf_uint(&out, pp_part_seconds(batch->part).end_wall_ns, 4);
		op_buf_uint(&out, batch->step, 4);
		op_buf_uint(&out, batch->samples, 8);
		op_buf_uint(&out, op_hash64(labels.items, labels.count), 8);
		op_buf_append(&out, labels.items, labels.count);
		op_buf_append(&out, batch->facts.items, batch->facts.count);
		op_buf_append(&out, events->items, events->count);
		op_buf_append(&out, batch->coverage.items, batch->coverage.count);
	}
	return drain(load, BATCHES, &out, 0);
}

static void put_events(struct op_buf *row, struct pp_rows *rows)
{
	const struct op_pack *pack = rows->profile->pack;
	OP_AUTO_TABLE(uint64_t) ids = { 0 };

	for (uint32_t event = 0; event < pack->events.count; event++)
		op_set_id(&ids, pp_rows_event(rows, event, 0));
	op_for_each (count, &pack->counts)
		if (pp_is_marked_idle(pack, count))
			op_set_id(&ids, pp_rows_event(rows, count->event, PP_EVENT_IDLE));
	op_buf_varint(row, ids.count);
	op_for_each (id, &ids)
		op_buf_uint(row, *id, 8);
}

static struct op_error *send_profile(struct pp_load *load, const struct pp_profile *profile)
{
	OP_CLEANUP(pp_rows_deinit) struct pp_rows rows;
	OP_AUTO_BUF events = { 0 };
	uint64_t sealed_samples = 0;

	pp_rows_init(&rows, profile, load->known);
	put_events(&events, &rows);
	OP_TRY(send_counts(load, &rows));
	OP_TRY(send_account(load, &rows));
	OP_TRY(drain_dictionaries(load, &rows, 0));
	OP_TRY(verify(load, "counts", load->samples));
	op_for_each (batch, &load->batches)
		sealed_samples += batch->part->sealed ? batch->samples : 0;
	if (sealed_samples)
		OP_TRY(verify(load, "totals", sealed_samples));
	return commit(load, &events);
}

struct op_error *pp_load_send(struct pp_load *load)
{
	const struct pp_shipment *shipment = load->shipment;
	struct pp_options naming = shipment->naming;
	OP_AUTO(pp_profile) *profile = NULL;

	naming.names.namesakes = naming.keeps_processes = true;
	op_for_each (batch, &load->batches)
		if (getrandom(&batch->id, sizeof(batch->id), 0) != sizeof(batch->id))
			return op_error_errno("cannot make an id for a batch");
	if (load->pack->arcs.count)
		op_notify(shipment->read.notifier, OP_WARNING,
			  "calls that were imported without their stacks are not sent");
	OP_TRY(pp_shipment_add_late_names(shipment, load->batches.items[0].part,
					  load->batches.items[load->batches.count - 1].part,
					  load->pack));
	OP_TRY(pp_profile_from_pack(load->pack, &(struct pp_spec){ 0 }, &naming, &profile));
	op_pack_destroy(op_steal(load->pack));
	return send_profile(load, profile);
}
