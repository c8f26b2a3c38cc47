#include "libpp/fleet/sender.h"

#include <inttypes.h>

#include "libop/base/clock.h"

#define MAX_RESTARTS 10
#define MAX_REMEMBERED_NOTICES 1000

struct sender {
	struct pp_sink *sink;
	const struct pp_options *options;
	const char *session; /* the one in hand */
	bool is_saved; /* and sent because we follow */
	OP_TABLE(struct op_id) inherited; /* sessions that had been saved when we began to follow */
	uint64_t since_wall_ns; /* when we began, or when this host first sent if that is known */
	bool knows_first_send;
	OP_TABLE(struct op_id) finished; /* saved sessions, which never grow */
	struct op_interner notices;
};

static void sender_deinit(struct sender *sender)
{
	op_table_deinit(&sender->inherited);
	op_table_deinit(&sender->finished);
	op_interner_deinit(&sender->notices);
}

/* Each batch is named anew, and would give the same warnings. */
static void notify_once(void *context, enum op_level level, const char *message)
{
	struct sender *sender = context;

	if (sender->notices.entries.count == MAX_REMEMBERED_NOTICES) {
		op_interner_deinit(&sender->notices);
		sender->notices = (struct op_interner){ 0 };
	}
	uint32_t known = sender->notices.entries.count;

	if (op_intern_id(&sender->notices, message, strlen(message)) == known)
		op_notify(sender->options->names.notifier, level, "%s", message);
}

/*
 * Whether a saved session is from before this host sent anything, and so was never meant for the
 * server. One that was saved while we ran is not, whatever the clock says. An earlier follower may
 * have been stopped during an outage, so for the others it is their time that tells.
 */
static struct op_error *predates_sending(struct sender *sender, const struct op_session_info *info,
					 bool *ret)
{
	uint64_t first_wall_ns;

	*ret = op_set_find(&sender->inherited, info->id) != OP_NONE;
	if (*ret && !sender->knows_first_send) {
		OP_TRY(sender->sink->find_first_send(sender->sink, &first_wall_ns));
		sender->since_wall_ns = OP_MIN(sender->since_wall_ns, first_wall_ns ?: UINT64_MAX);
		sender->knows_first_send = true;
	}
	op_for_each (part, &info->parts)
		*ret &= part->span.end_wall_ns <= sender->since_wall_ns;
	return NULL;
}

static struct op_error *send_as_it_is(struct sender *sender)
{
	const struct pp_options *options = sender->options;
	struct op_notifier notifier = { notify_once, sender };
	OP_AUTO_SESSION_INFO info = { 0 };
	struct pp_shipment shipment = {
		.read = { .session_dir = options->session_dir,
			  .session = sender->session,
			  .selection.without_load = true,
			  .notifier = notifier },
		.naming = { .session_dir = options->session_dir,
			    .names = options->names,
			    .time = PP_TIME_STORED,
			    .merge = PP_MERGE_TASKS,
			    .allow_empty = true },
	};

	OP_TRY(op_session_describe(&shipment.read, &info));
	if (op_set_find(&sender->finished, info.id) != OP_NONE)
		return NULL;
	shipment.info = info;
	shipment.read.session_id = &info.id;
	shipment.naming.names.notifier = notifier;
	shipment.naming.names.progress = (struct op_progress){ 0 };
	if (sender->is_saved)
		OP_TRY(predates_sending(sender, &info, &shipment.only_if_begun));

	OP_AUTO(op_error) *error = sender->sink->send(sender->sink, &shipment);

	if (error && error->code != PP_ENOTBEGUN)
		return op_steal(error);
	if (error)
		op_notify(options->names.notifier, OP_INFO,
			  "session:%s is from before this host began to send, and is left out; "
			  "to send it, name it without --follow",
			  sender->session);
	if (sender->is_saved)
		op_set_id(&sender->finished, info.id);
	return NULL;
}

/* The recorder may seal, merge, save or reset between the listing and the reading. */
static struct op_error *attempt(void *sender)
{
	for (unsigned restart = 0;; restart++) {
		OP_AUTO(op_error) *error = send_as_it_is(sender);

		if (!error || (error->code != ERANGE && error->code != ESTALE) ||
		    restart == MAX_RESTARTS)
			return op_steal(error);
	}
}

static struct op_error *send_session(struct sender *sender, const char *session)
{
	sender->session = session;
	/*
	 * A long backlog meets a rate limit many times, so retries run out only with no progress.
	 */
	for (;;) {
		uint64_t before = sender->sink->sent_samples;
		OP_AUTO(op_error) *error = pp_http_retry(sender->sink->http, attempt, sender);

		if (!error || error->code != EAGAIN || sender->sink->sent_samples == before ||
		    !pp_http_options(sender->sink->http)->retries)
			return op_steal(error);
	}
}

struct op_error *pp_send(struct pp_sink *sink, const struct pp_spec *spec,
			 const struct pp_options *options)
{
	OP_CLEANUP(sender_deinit) struct sender sender = { .sink = sink, .options = options };
	OP_AUTO_STRINGS sessions = { 0 };
	OP_AUTO(op_error) *empty = NULL;
	bool any = false;

	OP_TRY(pp_choose_sessions(options->session_dir, spec, options->names.notifier, &sessions));
	op_for_each (session, &sessions) {
		struct op_error *error = send_session(&sender, *session);

		if (error && error->code != ENOENT)
			return error;
		any |= !error;
		if (error) {
			op_error_destroy(empty);
			empty = error;
		}
	}
	return any ? NULL : op_steal(empty);
}

static struct op_error *finish_saved(struct sender *sender)
{
	OP_AUTO_STRINGS sessions = { 0 };

	sender->is_saved = true;
	OP_TRY(op_session_list(sender->options->session_dir, &sessions));
	op_for_each (session, &sessions) {
		if (!strcmp(*session, OP_CURRENT_SESSION))
			continue;
		OP_AUTO(op_error) *error = send_session(sender, *session);

		if (error && error->code == EAGAIN)
			return op_steal(error);
		if (error && error->code != OP_EFOREIGN && error->code != ENOENT)
			notify_once(sender, OP_WARNING, error->message);
	}
	return NULL;
}

static struct op_error *follow_once(struct sender *sender)
{
	sender->is_saved = false;

	OP_AUTO(op_error) *error = send_session(sender, OP_CURRENT_SESSION);

	if (error && error->code != ENOENT)
		return op_steal(error);
	if (error)
		notify_once(sender, OP_INFO, "waiting for samples");
	return finish_saved(sender);
}

static void list_inherited(struct sender *sender)
{
	struct op_read_options read = { .session_dir = sender->options->session_dir };
	OP_AUTO_STRINGS sessions = { 0 };

	/* What fails here fails again, and is reported, when it is to be sent. */
	op_error_destroy(op_session_list(read.session_dir, &sessions));
	op_for_each (session, &sessions) {
		OP_AUTO_SESSION_INFO info = { 0 };

		read.session = *session;

		OP_AUTO(op_error) *error = op_session_describe(&read, &info);

		if (!error && strcmp(*session, OP_CURRENT_SESSION) != 0)
			op_set_id(&sender->inherited, info.id);
	}
}

struct op_error *pp_follow(struct pp_sink *sink, const struct pp_options *options,
			   uint64_t interval_ns)
{
	OP_CLEANUP(sender_deinit) struct sender sender = { .sink = sink, .options = options };
	struct op_notifier notifier = options->names.notifier;
	bool was_failing = false;

	sender.since_wall_ns = op_clock_ns(CLOCK_REALTIME);
	list_inherited(&sender);
	for (;; op_sleep_ns(interval_ns)) {
		uint64_t before = sink->sent_samples;
		OP_AUTO(op_error) *error = follow_once(&sender);

		if (error && error->code != EAGAIN)
			return op_steal(error);
		if (error)
			op_notify(notifier, was_failing ? OP_DEBUG : OP_WARNING,
				  "%s; the samples wait in the session", error->message);
		else
			op_notify(notifier, was_failing ? OP_INFO : OP_DEBUG,
				  "up to date, with %" PRIu64 " more samples",
				  sink->sent_samples - before);
		was_failing = error != NULL;
	}
}

struct op_error *pp_shipment_add_late_names(const struct pp_shipment *shipment,
					    const struct op_part_info *first,
					    const struct op_part_info *last, struct op_pack *pack)
{
	const struct op_part_info *end = shipment->info.parts.items + shipment->info.parts.count;
	struct op_read_options read = shipment->read;
	OP_AUTO(op_pack) *wider = op_pack_create();
	bool has_generated = false;

	op_for_each (image, &pack->images)
		has_generated |= image->kind == OP_IMAGE_ANON;
	if (!has_generated || last + 1 == end)
		return NULL;
	read.first_flush = first->first_flush;
	read.last_flush = last[1].last_flush;
	read.selection.window_ns = OP_ONE_WINDOW;
	OP_TRY(op_session_read(&read, wider));
	op_for_each (symbol, &wider->symbols) {
		struct op_symbol row = *symbol;

		row.image = op_pack_image(pack, &wider->images.items[row.image]);
		op_pack_symbol(pack, &row);
	}
	return NULL;
}
