#include "libpp/fleet/sender.h"

#include <inttypes.h>

#include "libop/base/clock.h"

#define MAX_RESTARTS 10
#define MAX_REMEMBERED_NOTICES 1000

struct sender {
	struct pp_sink *sink;
	const struct pp_options *options;
	const char *session; /* the one in hand */
	bool only_if_begun;
	OP_TABLE(struct op_id) finished; /* saved sessions, which never grow */
	struct op_interner notices;
};

static void sender_deinit(struct sender *sender)
{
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

static struct op_error *send_as_it_is(struct sender *sender)
{
	const struct pp_options *options = sender->options;
	struct op_notifier notifier = { notify_once, sender };
	OP_AUTO_SESSION_INFO info = { 0 };
	struct pp_shipment shipment = {
		.read = { .session_dir = options->session_dir,
			  .session = sender->session,
			  .notifier = notifier },
		.naming = { .session_dir = options->session_dir,
			    .names = options->names,
			    .merge = PP_MERGE_TASKS,
			    .allow_empty = true },
		.only_if_begun = sender->only_if_begun,
	};

	OP_TRY(op_session_describe(&shipment.read, &info));
	if (op_set_find(&sender->finished, info.id) != OP_NONE)
		return NULL;
	shipment.info = info;
	shipment.read.session_id = &info.id;
	shipment.naming.names.notifier = notifier;
	shipment.naming.names.progress = (struct op_progress){ 0 };
	OP_TRY(sender->sink->send(sender->sink, &shipment));
	if (sender->only_if_begun)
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
	return pp_http_retry(sender->sink->http, attempt, sender);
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

	sender->only_if_begun = true;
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
	sender->only_if_begun = false;

	OP_AUTO(op_error) *error = send_session(sender, OP_CURRENT_SESSION);

	if (error && error->code != ENOENT)
		return op_steal(error);
	if (error)
		notify_once(sender, OP_INFO, "waiting for samples");
	return finish_saved(sender);
}

struct op_error *pp_follow(struct pp_sink *sink, const struct pp_options *options,
			   uint64_t interval_ns)
{
	OP_CLEANUP(sender_deinit) struct sender sender = { .sink = sink, .options = options };
	struct op_notifier notifier = options->names.notifier;
	bool was_failing = false;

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
