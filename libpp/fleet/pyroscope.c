#include "libpp/fleet/pyroscope.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/base/text.h"
#include "libop/store/span.h"
#include "libpp/export/pprof.h"
#include "libpp/fleet/bookmark.h"
#include "libpp/fleet/labels.h"
#include "libpp/fleet/pieces.h"
#include "libpp/query/moment.h"

#define SERVICE_LABEL "service_name"
#define APPLICATION_LABEL "application"
#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
#define MAX_NAME_SIZE 200
/* A minute that ended so long ago gets no more flushes. */
#define QUIET_NS (2 * OP_MINUTE)
/* Its default limit for a tenant. */
#define BYTES_PER_SECOND (4 << 20)

struct pyroscope {
	struct pp_sink sink;
	struct pp_pyroscope_options options;
	char *tenant_header; /* or NULL */
	struct op_buf answer;
	uint64_t next_post_ns; /* by when the server's rate limiter has made up for the last */
	OP_TABLE(struct op_id) resent; /* the sessions whose bookmarks have been set back */
};

/* One call of the sink. */
struct delivery {
	struct pyroscope *self;
	const struct pp_shipment *shipment;
	struct pp_bookmark bookmark;
	uint64_t now_wall_ns, oldest_wall_ns;
	bool is_in_journal;
	uint64_t late_samples;
	struct op_span late;
};

static void count_late(struct delivery *delivery, struct op_span window, uint64_t samples)
{
	delivery->late_samples += samples;
	delivery->late = op_span_hull(delivery->late, window);
}

static void put_program(struct op_buf *name, const char *application)
{
	const char *text = *application == '/' ? op_basename(application) : application;

	for (size_t i = 0; text[i] && i < MAX_NAME_SIZE; i++)
		op_buf_append(name, strchr(NAME_BYTES, text[i]) ? &text[i] : "_", 1);
	op_buf_puts(name, *text ? "" : "unknown");
}

static char *series_name(const struct op_string_vec *labels, const char *application)
{
	const char *service = pp_labels_value(labels, SERVICE_LABEL);
	struct op_buf name = { 0 };

	put_program(&name, service ? service : application);
	op_buf_puts(&name, "{" APPLICATION_LABEL "=");
	put_program(&name, application);
	op_for_each (label, labels)
		if (!op_starts_with(*label, SERVICE_LABEL "="))
			op_buf_printf(&name, ",%s", *label);
	op_buf_puts(&name, "}");
	return op_buf_take_text(&name);
}

static void keep_pace(struct pyroscope *self, size_t size)
{
	uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

	if (now_ns < self->next_post_ns)
		op_sleep_ns(self->next_post_ns - now_ns);
	self->next_post_ns =
		OP_MAX(now_ns, self->next_post_ns) + size * OP_SECOND / BYTES_PER_SECOND;
}

/*
 * /ingest answers 422 to whatever goes wrong behind it, such as too few live ingesters. Only the
 * text shows that the profile itself is at fault, and that sending it again is of no use.
 */
static bool is_outage(struct pyroscope *self)
{
	const char *answer = op_buf_text(&self->answer);

	return pp_http_status(self->sink.http) == 422 && !strstr(answer, "invalid_argument: ") &&
	       !strstr(answer, "parsing IngestInput");
}

static struct op_error *post(struct delivery *delivery, const struct pp_profile *profile,
			     const struct pp_piece *piece)
{
	struct pyroscope *self = delivery->self;
	/* Pyroscope takes two profiles of one series and time for copies, and keeps one. */
	uint64_t shift_ms =
		(delivery->bookmark.flush % 50 * 1000 + delivery->bookmark.pieces) % 60000;
	OP_AUTO_FREE char *name = series_name(self->options.labels, piece->application);
	OP_AUTO_BUF message = { 0 };
	OP_AUTO_BUF target = { 0 };
	OP_AUTO_BUF body = { 0 };

	pp_piece_encode(piece, profile, piece->window.start_wall_ns + shift_ms * OP_MILLISECOND,
			&message);
	pp_buf_gzip(&body, &message);
	keep_pace(self, message.count);
	op_buf_printf(
		&target, "%s/ingest?format=pprof&spyName=oplens&from=%" PRIu64 "&until=%" PRIu64,
		pp_http_endpoint(self->sink.http)->path, piece->window.start_wall_ns / OP_SECOND,
		piece->window.end_wall_ns / OP_SECOND);
	pp_http_add_parameter(&target, "name", name);
	return pp_http_post(self->sink.http,
			    &(struct pp_http_request){ .target = op_buf_text(&target),
						       .headers = { self->tenant_header },
						       .body = &body },
			    &self->answer);
}

static struct op_error *send_piece(struct delivery *delivery, const struct pp_profile *profile,
				   const struct pp_piece *piece)
{
	struct pp_sink *sink = &delivery->self->sink;

	if (piece->window.start_wall_ns < delivery->oldest_wall_ns) {
		count_late(delivery, piece->window, piece->samples);
		return NULL;
	}
	if (piece->is_too_large) {
		op_notify(delivery->shipment->read.notifier, OP_WARNING,
			  "%" PRIu64
			  " samples of %s have a stack with over 2 MiB of names, and were not sent",
			  piece->samples, piece->application);
		sink->refused_samples += piece->samples;
		return NULL;
	}
	OP_AUTO(op_error) *error = post(delivery, profile, piece);

	if (error && error->code == EREMOTEIO &&
	    strstr(op_buf_text(&delivery->self->answer), "outside of ingestion window")) {
		count_late(delivery, piece->window, piece->samples);
		return NULL;
	}
	if (!error)
		sink->sent_samples += piece->samples;
	else if (is_outage(delivery->self))
		error->code = EAGAIN;
	return op_steal(error);
}

/*
 * The bookmark moves after each piece. Windows that end by `complete_wall_ns` get no more samples.
 */
static struct op_error *send_windows(struct delivery *delivery, const struct pp_profile *profile,
				     uint64_t complete_wall_ns)
{
	struct pp_bookmark *mark = &delivery->bookmark;
	OP_CLEANUP(pp_pieces_deinit) struct pp_pieces pieces;
	uint64_t place = 0;

	pp_pieces_init(&pieces, profile, (struct op_span){ mark->wall_ns, complete_wall_ns });
	op_for_each (piece, &pieces.list) {
		if (place++ >= mark->pieces) {
			OP_TRY(send_piece(delivery, profile, piece));
			mark->pieces = place;
		}
		if (piece + 1 == pieces.list.items + pieces.list.count ||
		    piece[1].window.end_wall_ns != piece->window.end_wall_ns) {
			mark->wall_ns = piece->window.end_wall_ns;
			mark->pieces = place = 0;
			if (delivery->is_in_journal)
				mark->journal_wall_ns = mark->wall_ns;
		}
		OP_TRY(pp_bookmark_save(mark));
	}
	return NULL;
}

static struct op_error *send_parts(struct delivery *delivery, const struct op_part_info *first,
				   const struct op_part_info *last, uint64_t complete_wall_ns)
{
	const struct pp_shipment *shipment = delivery->shipment;
	/* A flush may be rounded up into the next minute. */
	bool is_late =
		first == last && last->span.end_wall_ns + OP_MINUTE < delivery->oldest_wall_ns;
	struct op_read_options read = shipment->read;
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO(pp_profile) *profile = NULL;

	read.first_flush = first->first_flush;
	read.last_flush = last->last_flush;
	read.selection = (struct op_selection){
		.span.start_wall_ns = delivery->bookmark.wall_ns,
		.detail = is_late && last->sealed ? OP_DETAIL_IMAGES : OP_DETAIL_STACKS,
		.window_ns = OP_MINUTE,
		.without_load = true,
	};
	OP_TRY(op_session_read(&read, pack));
	if (read.selection.detail == OP_DETAIL_IMAGES) {
		op_for_each (count, &pack->counts)
			if (pack->windows.items[count->window].end_wall_ns >
			    delivery->bookmark.wall_ns)
				count_late(delivery, pack->windows.items[count->window],
					   count->samples);
		return NULL;
	}
	OP_TRY(pp_shipment_add_late_names(shipment, first, last, pack));
	OP_TRY(pp_profile_from_pack(pack, &(struct pp_spec){ 0 }, &shipment->naming, &profile));
	return send_windows(delivery, profile, complete_wall_ns);
}

static struct op_error *send_journal(struct delivery *delivery, const struct op_part_info *first,
				     const struct op_part_info *last)
{
	uint64_t end_wall_ns = last->span.end_wall_ns;
	bool is_over = delivery->now_wall_ns > end_wall_ns + OP_MINUTE + QUIET_NS ||
		       strcmp(delivery->shipment->read.session, OP_CURRENT_SESSION) != 0;

	delivery->is_in_journal = true;
	delivery->self->sink.is_holding_back = !is_over && end_wall_ns % OP_MINUTE;
	return send_parts(delivery, first, last, is_over ? UINT64_MAX : end_wall_ns);
}

/*
 * The last of the flushes from `first` on before the clock was set back, or else the last of all.
 */
static const struct op_part_info *end_of_run(const struct op_part_info *first,
					     const struct op_part_info *end)
{
	while (first + 1 < end && first[1].span.end_wall_ns >= first->span.end_wall_ns)
		first++;
	return first;
}

/*
 * A mark that is later than all that is still to be sent was made before the clock was set back,
 * and would hide the new samples. A flush may be rounded up into the next minute.
 */
static void rewind_stale_mark(struct pp_bookmark *mark, const struct op_part_info *first,
			      const struct op_part_info *end)
{
	uint64_t start_wall_ns = first->span.start_wall_ns;

	for (; first < end; first++)
		if (mark->journal_wall_ns <= first->span.end_wall_ns + OP_MINUTE)
			return;
	mark->wall_ns = mark->journal_wall_ns = start_wall_ns - start_wall_ns % OP_MINUTE;
	mark->pieces = 0;
}

static struct op_error *deliver(struct delivery *delivery)
{
	const struct op_session_info *info = &delivery->shipment->info;
	const struct op_part_info *end = info->parts.items + info->parts.count;
	struct pp_bookmark *mark = &delivery->bookmark;

	op_for_each (part, &info->parts) {
		if (part->last_flush <= mark->flush)
			continue;

		const struct op_part_info *last = part->sealed ? part : end_of_run(part, end);

		rewind_stale_mark(mark, part, end);
		if (!part->sealed && last + 1 == end)
			return send_journal(delivery, part, last);
		OP_TRY(send_parts(delivery, part, last, UINT64_MAX));
		if (!part->sealed)
			mark->journal_wall_ns =
				last[1].span.start_wall_ns - last[1].span.start_wall_ns % OP_MINUTE;
		/* A journal may be sealed into several epochs, all behind the mark. */
		mark->wall_ns = mark->journal_wall_ns;
		mark->flush = last->last_flush;
		mark->pieces = 0;
		OP_TRY(pp_bookmark_save(mark));
	}
	return NULL;
}

static void report_late(const struct delivery *delivery)
{
	OP_AUTO_BUF when = { 0 };

	if (!delivery->late_samples)
		return;
	pp_buf_moment(&when, delivery->late.start_wall_ns, PP_MOMENT_LOCAL);
	op_buf_puts(&when, " to ");
	pp_buf_moment(&when, delivery->late.end_wall_ns, PP_MOMENT_ZONED);
	op_notify(
		delivery->shipment->read.notifier, OP_WARNING,
		"%" PRIu64
		" samples from %s are too old for Pyroscope, or ahead of its clock, and were left out; if its reject_older_than allows more, say so with --max-age",
		delivery->late_samples, op_buf_text(&when));
	delivery->self->sink.refused_samples += delivery->late_samples;
}

/* With no session, the start that all of this host's bookmarks for this server have. */
static char *bookmark_path(const struct pyroscope *self, const struct op_id *session)
{
	const struct pp_endpoint *endpoint = pp_http_endpoint(self->sink.http);
	OP_AUTO_FREE char *whither = op_asprintf(
		"%s%s %s %s", endpoint->origin, endpoint->path, self->options.tenant ?: "",
		pp_labels_value(self->options.labels, PP_HOST_LABEL));
	char hex[OP_ID_HEX_SIZE];

	return op_asprintf("%s/pyroscope-%016" PRIx64 "-%s", self->options.state_dir,
			   op_hash64(whither, strlen(whither)), op_id_format(session, hex));
}

static struct op_error *send_session(struct pp_sink *sink, const struct pp_shipment *shipment)
{
	struct pyroscope *self = (struct pyroscope *)sink;
	OP_AUTO_FREE char *path = bookmark_path(self, &shipment->info.id);
	uint64_t now_wall_ns = op_clock_ns(CLOCK_REALTIME);
	struct delivery delivery = {
		.self = self,
		.shipment = shipment,
		.now_wall_ns = now_wall_ns,
		.oldest_wall_ns = now_wall_ns - OP_MIN(now_wall_ns, self->options.max_age_ns),
	};

	if (shipment->only_if_begun && access(path, F_OK) != 0)
		return pp_sink_not_begun();
	OP_TRY(op_make_dirs(self->options.state_dir, 0700));

	struct op_error *error = pp_bookmark_init(&delivery.bookmark, path);

	if (self->options.resend && op_set_find(&self->resent, shipment->info.id) == OP_NONE) {
		op_set_id(&self->resent, shipment->info.id);
		delivery.bookmark = (struct pp_bookmark){ .fd = delivery.bookmark.fd,
							  .path = delivery.bookmark.path };
	}
	if (!error)
		error = deliver(&delivery);
	report_late(&delivery);
	pp_bookmark_deinit(&delivery.bookmark);
	return error;
}

/* A bookmark is made at the first try, whether or not the server answers, and never removed. */
static struct op_error *find_first_send(struct pp_sink *sink, uint64_t *ret_wall_ns)
{
	struct pyroscope *self = (struct pyroscope *)sink;
	OP_AUTO_FREE char *start = bookmark_path(self, &(struct op_id){ 0 });
	OP_AUTO_STRINGS names = { 0 };
	OP_AUTO(op_error) *error = op_list_dir(AT_FDCWD, self->options.state_dir, &names);
	struct statx status;

	*ret_wall_ns = 0;
	op_for_each (name, &names) {
		OP_AUTO_FREE char *path = op_asprintf("%s/%s", self->options.state_dir, *name);

		if (!op_starts_with(path, start) ||
		    statx(AT_FDCWD, path, 0, STATX_BTIME | STATX_MTIME, &status))
			continue;

		struct statx_timestamp made =
			status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
		uint64_t wall_ns = (uint64_t)made.tv_sec * OP_SECOND + made.tv_nsec;

		*ret_wall_ns = OP_MIN(*ret_wall_ns ?: UINT64_MAX, wall_ns);
	}
	return error && error->code != ENOENT ? op_steal(error) : NULL;
}

static void destroy(struct pp_sink *sink)
{
	struct pyroscope *self = (struct pyroscope *)sink;

	pp_http_destroy(sink->http);
	free(self->tenant_header);
	op_vec_deinit(&self->answer);
	op_table_deinit(&self->resent);
	free(self);
}

/* The name of a series has no escapes. */
static struct op_error *check_names(const struct pp_pyroscope_options *options)
{
	if (options->tenant &&
	    (!*options->tenant || options->tenant[strspn(options->tenant, NAME_BYTES)]))
		return op_error_new(EINVAL,
				    "--tenant takes letters, digits, _, . and -, not \"%s\"",
				    options->tenant);
	if (pp_labels_value(options->labels, APPLICATION_LABEL))
		return op_error_new(EINVAL, "the label " APPLICATION_LABEL
					    " is set to each program's name; use " SERVICE_LABEL
					    " or another key");
	op_for_each (label, options->labels) {
		OP_AUTO_FREE char *shown = op_printable(*label);

		if (strpbrk(*label, ",{}") || strcmp(shown, *label) != 0)
			return op_error_new(
				EINVAL,
				"Pyroscope takes only printable UTF-8 without commas or braces, not --label %s",
				shown);
	}
	return NULL;
}

struct op_error *pp_pyroscope_create(const struct pp_pyroscope_options *options,
				     struct pp_sink **ret)
{
	struct pyroscope *self = op_new(struct pyroscope);
	OP_AUTO(pp_sink) *sink = &self->sink;

	*sink = (struct pp_sink){ .send = send_session,
				  .find_first_send = find_first_send,
				  .destroy = destroy };
	self->options = *options;
	OP_TRY(check_names(options));
	if (options->tenant)
		self->tenant_header = op_asprintf("X-Scope-OrgID: %s", options->tenant);
	OP_TRY(pp_http_create(&options->server, &sink->http));
	*ret = op_steal(sink);
	return NULL;
}
