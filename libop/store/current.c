#include "libop/store/current.h"

#include <inttypes.h>
#include <sys/random.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/store/recordings.h"
#include "libop/store/span.h"

#define DRAFT_DIR ".draft"
#define TRASH_DIR ".trash"
/*
 * Samples leave this much room, so that a recording can end on a full disk with its losses counted.
 */
#define SPARE_SIZE 4096

struct op_error *op_discard(int dir_fd, const char *name)
{
	OP_TRY(op_remove_tree(dir_fd, TRASH_DIR));
	if (renameat(dir_fd, name, dir_fd, TRASH_DIR) < 0) {
		/* Some file systems need room even to rename, and removing is the way to get it. */
		if (errno == ENOSPC || errno == EDQUOT)
			return op_remove_tree(dir_fd, name);
		return errno == ENOENT ? NULL : op_error_errno("cannot remove %s", name);
	}
	/* Or a power cut could bring the name back over a folder that is half empty. */
	if (fsync(dir_fd) < 0)
		return op_error_errno("cannot remove %s", name);
	return op_remove_tree(dir_fd, TRASH_DIR);
}

static struct op_id new_session_id(void)
{
	uint64_t seed[4] = { 0, 0, op_clock_ns(CLOCK_REALTIME), (uint64_t)getpid() };

	/* Early in a boot there may be no randomness yet, and the clocks have to do. */
	if (getrandom(seed, 2 * sizeof(*seed), GRND_NONBLOCK) < 0)
		seed[0] = op_clock_ns(CLOCK_MONOTONIC);
	return op_id_from_hash(seed, sizeof(seed));
}

void op_current_init(struct op_current *current, int samples_fd, const char *session_dir,
		     struct op_access access, struct op_notifier notifier)
{
	*current = (struct op_current){ .samples_fd = samples_fd,
					.folder = op_session_folder(samples_fd, OP_CURRENT_SESSION),
					.access = access,
					.notifier = notifier,
					.fd = -1,
					.id = new_session_id(),
					.journal = OP_NO_JOURNAL };
	current->shown = op_asprintf("%s/" OP_SAMPLES_DIR "/%s", session_dir, current->folder);
}

void op_current_forget(struct op_current *current)
{
	op_cleanup_close(&current->fd);
	current->path_synced = false;
	op_journal_close(&current->journal);
	op_vec_deinit(&current->epochs);
	current->id = new_session_id();
	current->last_flush = current->last_sealed = 0;
	current->journal_span = (struct op_span){ 0 };
}

void op_current_deinit(struct op_current *current)
{
	if (!current->folder)
		return;
	op_current_forget(current);
	free(op_steal(current->folder));
	free(op_steal(current->shown));
}

static struct op_error *learn_epoch(struct op_current *current, const struct op_epoch_name *name,
				    struct op_epoch *ret)
{
	OP_AUTO_UNPACKER unpacker = { 0 };
	OP_AUTO_PART(part);

	op_for_each (known, &current->epochs)
		if (!strcmp(known->name.text, name->text)) {
			*ret = *known;
			return NULL;
		}
	OP_AUTO(op_error) *error = op_part_open_epoch(&unpacker, current->fd, name, &part);
	OP_AUTO(op_error) *unknown = error ? NULL : op_part_check_sections(&part);

	/* Or the bounds would come to remove what this release cannot even read. */
	if (unknown && unknown->code == OP_ENEWER)
		error = op_steal(unknown);
	if (error && error->code == OP_ENEWER)
		return op_error_prefix(op_steal(error), "cannot add to %s/%s", current->shown,
				       name->text);
	*ret = (struct op_epoch){ .name = *name, .damaged = !!error };
	if (!error) {
		ret->span = part.head.span;
		ret->grain_ns = part.head.grain_ns;
		current->id = part.head.session;
	}
	return NULL;
}

enum settling { SYNC_IF_REMOVING, SYNC_ALWAYS };

/* Learns the epochs anew, and once they are safe on the disk removes what they cover. */
static struct op_error *settle(struct op_current *current, enum settling settling)
{
	OP_AUTO_FREE struct op_epoch_names names = { 0 };
	OP_AUTO_FREE __typeof__(current->epochs) epochs = { 0 };

	OP_TRY(op_error_prefix(op_epochs_list(current->fd, &names), "in %s", current->shown));
	op_for_each (name, &names) {
		struct op_epoch epoch = { 0 };

		if (name->covered)
			continue;
		OP_TRY(learn_epoch(current, name, &epoch));
		op_vec_push(&epochs, epoch);
		current->last_sealed = OP_MAX(current->last_sealed, name->last);
	}
	free(current->epochs.items);
	current->epochs = epochs;
	epochs.items = NULL;
	current->last_flush = OP_MAX(current->last_flush, current->last_sealed);
	if ((settling == SYNC_ALWAYS || names.count != current->epochs.count) &&
	    fsync(current->fd) < 0)
		return op_error_errno("cannot write %s", current->shown);
	op_for_each (name, &names)
		if (name->covered)
			OP_TRY(op_error_prefix(op_discard(current->fd, name->text), "in %s",
					       current->shown));
	return NULL;
}

static struct op_error *open_folder(struct op_current *current)
{
	return op_folder_open(current->samples_fd, current->folder, current->shown, current->access,
			      &current->fd);
}

static struct op_error *recover_journal(struct op_current *current)
{
	struct op_journal *journal = &current->journal;
	OP_AUTO(op_error) *damage = op_journal_open(current->fd, O_RDWR, journal);
	OP_AUTO_UNPACKER unpacker = { 0 };
	struct op_frames frames = op_journal_frames(journal, &unpacker);

	if (damage && damage->code != OP_EDAMAGED)
		return op_steal(damage);
	if (journal->fd < 0)
		return NULL;
	if (journal->session.size)
		current->id = journal->session;
	for (bool is_first = true; !frames.ended; is_first = false) {
		OP_AUTO_PART(part);
		OP_AUTO(op_error) *error = op_frames_next(&frames, &part);

		if (error && error->code == OP_ENEWER)
			return op_steal(error);
		if (error || frames.ended)
			continue;
		/* The epochs before the journal may all have expired. */
		if (is_first && part.head.first > current->last_sealed)
			current->last_sealed = part.head.first - 1;
		current->id = part.head.session;
		if (part.head.first > current->last_sealed)
			current->journal_span = op_span_hull(current->journal_span, part.head.span);
	}
	current->last_flush =
		OP_MAX(current->last_flush, OP_MAX(journal->last_flush, frames.last_flush));
	journal->session = current->id;
	/* With the header goes the proof that nothing was cut, so a gap is left to say so. */
	if (!op_journal_recover(journal, frames.position + !!damage, current->last_flush))
		return op_error_errno("it cannot be written");
	return NULL;
}

struct op_error *op_current_recover(struct op_current *current)
{
	op_notify_error(current->notifier, op_remove_tree(current->samples_fd, TRASH_DIR));
	if (faccessat(current->samples_fd, current->folder, F_OK, AT_SYMLINK_NOFOLLOW) < 0 &&
	    errno == ENOENT)
		return NULL;
	OP_TRY(open_folder(current));
	OP_TRY(op_recordings_separate(current->samples_fd, current->folder, current->shown,
				      current->access, current->notifier));
	current->written_wall_ns =
		OP_MAX(current->written_wall_ns, op_recordings_last_written(current->fd, "."));
	OP_TRY(settle(current, SYNC_IF_REMOVING));
	op_notify_error(current->notifier, op_remove_tree(current->fd, DRAFT_DIR));
	op_notify_error(current->notifier, op_remove_tree(current->fd, TRASH_DIR));
	return op_error_prefix(recover_journal(current), "cannot add to %s/" OP_JOURNAL_FILE,
			       current->shown);
}

bool op_current_is_in_place(const struct op_current *current)
{
	return current->fd < 0 ||
	       (op_folder_holds(current->samples_fd, current->folder, current->fd) &&
		(current->journal.fd < 0 ||
		 op_folder_holds(current->fd, OP_JOURNAL_FILE, current->journal.fd)));
}

struct op_error *op_current_reopen(struct op_current *current)
{
	struct op_id id = current->id;
	uint64_t last_flush = current->last_flush;

	op_current_forget(current);
	OP_TRY(op_current_recover(current));
	/* Whoever has been sent the flushes that are gone knows them by their numbers. */
	if (op_id_equal(&id, &current->id)) {
		if (current->last_sealed == current->last_flush)
			current->last_sealed = OP_MAX(current->last_sealed, last_flush);
		current->last_flush = OP_MAX(current->last_flush, last_flush);
	}
	return NULL;
}

struct op_error *op_current_append(struct op_current *current, const struct op_pack *pack)
{
	uint64_t flush = current->last_flush + 1;
	struct op_head head = { .session = current->id, .first = flush, .last = flush };
	OP_AUTO_BUF frame = { 0 };

	/* Copies are told apart by this time, so a clock that was set back must not move it. */
	current->written_wall_ns =
		OP_MAX(current->written_wall_ns + 1, op_clock_ns(CLOCK_REALTIME));
	head.written_wall_ns = current->written_wall_ns;
	snprintf(head.recorder, sizeof(head.recorder), "%s", current->recorder ?: "");
	OP_TRY(op_frame_build(pack, &head, &frame));
	if (current->fd < 0)
		OP_TRY(open_folder(current));
	if (!current->path_synced && !op_folder_sync_path(current->fd))
		return op_error_errno("cannot write %s", current->shown);
	current->path_synced = true;
	if ((current->journal.fd < 0 &&
	     !op_journal_create(current->fd, &current->id, current->access, &current->journal)) ||
	    (pack->counts.count &&
	     !op_journal_reserve(&current->journal, frame.count + SPARE_SIZE)) ||
	    !op_journal_append(&current->journal, &frame, flush))
		return op_error_errno("cannot write %s/" OP_JOURNAL_FILE, current->shown);
	current->last_flush = flush;
	current->journal_span = op_span_hull(current->journal_span, head.span);
	return NULL;
}

struct op_error *op_draft_init(struct op_draft *draft, struct op_current *current,
			       uint64_t first_flush, uint64_t grain_ns)
{
	struct op_head head = { .session = current->id,
				.first = first_flush,
				.grain_ns = grain_ns };
	OP_AUTO_FREE char *shown = op_asprintf("an epoch in %s", current->shown);

	*draft = (struct op_draft){ .current = current, .fd = -1, .first_flush = first_flush };
	OP_TRY(op_error_prefix(op_remove_tree(current->fd, DRAFT_DIR), "in %s", current->shown));
	OP_TRY(op_folder_open(current->fd, DRAFT_DIR, shown, current->access, &draft->fd));
	draft->builder = op_builder_create(&head, draft->fd, current->access);
	return NULL;
}

void op_draft_deinit(struct op_draft *draft)
{
	if (!draft->current)
		return;
	op_builder_destroy(draft->builder);
	op_cleanup_close(&draft->fd);
	op_error_destroy(op_remove_tree(draft->current->fd, DRAFT_DIR));
	*draft = (struct op_draft){ 0 };
}

struct op_error *op_draft_publish(struct op_draft *draft, uint64_t last_flush,
				  enum op_epoch_stage stage)
{
	struct op_epoch_name name = op_epoch_name(draft->first_flush, last_flush, stage);
	struct op_current *current = draft->current;

	if (!op_builder_finish(draft->builder, last_flush) ||
	    renameat(current->fd, DRAFT_DIR, current->fd, name.text) < 0)
		return op_error_errno("cannot write %s/%s", current->shown, name.text);
	current->last_sealed = OP_MAX(current->last_sealed, last_flush);
	return settle(current, SYNC_ALWAYS);
}

/* Looks ahead for the last flush that belongs in the next epoch, and for the grain to give it. */
static uint64_t plan_epoch(const struct op_current *current, struct op_frames frames,
			   uint64_t *ret_grain_ns)
{
	uint64_t last = current->last_flush;
	struct op_span span = { 0 };

	while (!frames.ended) {
		OP_AUTO_PART(part);
		OP_AUTO(op_error) *error = op_frames_next(&frames, &part);

		if (error || frames.ended || part.head.first <= current->last_sealed)
			continue;
		struct op_span wider = op_span_hull(span, part.head.span);

		if (span.end_wall_ns && op_span_length(wider) > OP_MAX_SEALED_SPAN_NS) {
			last = part.head.first - 1;
			break;
		}
		span = wider;
	}
	*ret_grain_ns = op_span_length(span) < OP_SHORT_EPOCH_NS ? 0 : OP_MINUTE;
	return last;
}

static struct op_error *add_frame(struct op_builder *builder, struct op_part *frame)
{
	OP_TRY(op_part_verify(frame));
	OP_TRY(op_part_load(frame));
	return op_builder_add_part(builder, frame);
}

/* Damage is passed over, but the epoch remembers it: the journal will not be there to say so. */
static struct op_error *note_damage(struct op_draft *draft, struct op_error *failure)
{
	OP_AUTO(op_error) *error = failure;
	const struct op_current *current = draft->current;

	if (!error || (error->code != OP_EDAMAGED && error->code != EIO))
		return op_error_prefix(op_steal(error), "cannot read %s/" OP_JOURNAL_FILE,
				       current->shown);
	OP_AUTO_FREE char *text = op_asprintf(
		"the journal from flush %" PRIu64
		" on was damaged before it was sealed, and what could not be read of it is left out",
		draft->first_flush);

	op_builder_add_loss(draft->builder, text);
	op_notify(current->notifier, OP_WARNING, "%s: %s (%s)", current->shown, text,
		  error->message);
	return NULL;
}

static struct op_error *seal_epoch(struct op_current *current, struct op_frames *frames)
{
	OP_CLEANUP(op_draft_deinit) struct op_draft draft = { 0 };
	uint64_t grain_ns, last = plan_epoch(current, *frames, &grain_ns);

	OP_TRY(op_draft_init(&draft, current, current->last_sealed + 1, grain_ns));
	while (!frames->ended && frames->last_flush < last) {
		struct op_frames before = *frames;
		OP_AUTO_PART(frame);
		struct op_error *error = op_frames_next(frames, &frame);

		if (!error && !frames->ended && frame.head.first > last) {
			*frames = before;
			break;
		}
		if (!error && !frames->ended && frame.head.first > current->last_sealed)
			error = add_frame(draft.builder, &frame);
		OP_TRY(note_damage(&draft, error));
		if (op_builder_is_full(draft.builder))
			last = frames->last_flush;
	}
	return op_draft_publish(&draft, last, OP_EPOCH_SEALED);
}

struct op_error *op_current_seal(struct op_current *current)
{
	OP_AUTO_UNPACKER unpacker = { 0 };
	struct op_frames frames = op_journal_frames(&current->journal, &unpacker);

	if (current->journal.fd < 0)
		return NULL;
	/* An earlier attempt may have published an epoch, and failed to sync it. */
	if (current->last_sealed == current->last_flush)
		OP_TRY(settle(current, SYNC_ALWAYS));
	while (current->last_sealed < current->last_flush)
		OP_TRY(seal_epoch(current, &frames));
	if (unlinkat(current->fd, OP_JOURNAL_FILE, 0) < 0 && errno != ENOENT)
		return op_error_errno("cannot remove %s/" OP_JOURNAL_FILE, current->shown);
	op_journal_close(&current->journal);
	current->journal_span = (struct op_span){ 0 };
	return NULL;
}

struct op_error *op_current_drop(struct op_current *current, size_t epoch)
{
	struct op_epoch_name name = current->epochs.items[epoch].name;

	/* What it covers goes first, or that would come back in its place. */
	OP_TRY(settle(current, SYNC_ALWAYS));
	OP_TRY(op_error_prefix(op_discard(current->fd, name.text), "in %s", current->shown));
	return settle(current, SYNC_ALWAYS);
}

uint64_t op_current_epoch_size(struct op_current *current, size_t epoch)
{
	struct op_epoch *row = &current->epochs.items[epoch];

	if (!row->size)
		row->size = op_folder_size(current->fd, row->name.text);
	return row->size;
}
