#include "libop/store/recordings.h"

#include "libop/base/file.h"

#define SET_ASIDE_SESSION "set-aside"

void op_recordings_deinit(struct op_recordings *recordings)
{
	op_journal_close(&recordings->journal);
	op_vec_deinit(&recordings->list);
	op_vec_deinit(&recordings->epochs);
	op_vec_deinit(&recordings->epoch_ids);
}

static struct op_id note_part(struct op_recordings *recordings, const struct op_head *head)
{
	op_for_each (known, &recordings->list)
		if (op_id_equal(&known->id, &head->session)) {
			known->written_wall_ns =
				OP_MAX(known->written_wall_ns, head->written_wall_ns);
			return known->id;
		}
	op_vec_push(&recordings->list, { head->session, head->written_wall_ns });
	return head->session;
}

static struct op_id identify_journal(struct op_recordings *recordings, struct op_unpacker *unpacker)
{
	for (struct op_frames frames = op_journal_frames(&recordings->journal, unpacker);
	     !frames.ended;) {
		OP_AUTO_PART(frame);
		OP_AUTO(op_error) *error = op_frames_next(&frames, &frame);

		if (!error && !frames.ended)
			return note_part(recordings, &frame.head);
		if (error && error->code == OP_ENEWER)
			return (struct op_id){ 0 };
	}
	/*
	 * One with no frame yet must still not lend its id and flush numbers to another recording.
	 */
	if (!recordings->journal.session.size)
		return recordings->journal.session;
	return note_part(recordings, &(struct op_head){ .session = recordings->journal.session });
}

static int compare_latest_first(const void *left, const void *right)
{
	const struct op_recording *a = left, *b = right;

	return OP_COMPARE(b->written_wall_ns, a->written_wall_ns) ?:
		       memcmp(&a->id, &b->id, sizeof(a->id));
}

void op_recordings_identify(struct op_recordings *recordings, int session_fd)
{
	OP_AUTO_UNPACKER unpacker = { 0 };

	op_for_each (name, &recordings->epochs) {
		OP_AUTO_PART(part);
		OP_AUTO(op_error) *error = op_part_open_epoch(&unpacker, session_fd, name, &part);

		op_vec_push(&recordings->epoch_ids,
			    error ? (struct op_id){ 0 } : note_part(recordings, &part.head));
	}
	recordings->journal_id = identify_journal(recordings, &unpacker);
	op_vec_sort(&recordings->list, compare_latest_first);
}

/* Opens, lists and identifies. What cannot be read is passed over. */
static void find_recordings(struct op_recordings *recordings, int session_fd)
{
	op_error_destroy(op_journal_open(session_fd, O_RDONLY, &recordings->journal));
	op_error_destroy(op_epochs_list(session_fd, &recordings->epochs));
	op_recordings_identify(recordings, session_fd);
}

static bool is_earlier(const struct op_recordings *recordings, const struct op_id *id)
{
	return id->size && !op_id_equal(id, &recordings->list.items[0].id);
}

void op_recordings_keep_latest(struct op_recordings *recordings)
{
	size_t kept = 0;

	if (recordings->list.count < 2)
		return;
	for (size_t i = 0; i < recordings->epochs.count; i++) {
		if (is_earlier(recordings, &recordings->epoch_ids.items[i]))
			continue;
		recordings->epochs.items[kept] = recordings->epochs.items[i];
		recordings->epoch_ids.items[kept++] = recordings->epoch_ids.items[i];
	}
	recordings->epochs.count = recordings->epoch_ids.count = kept;
	op_epochs_mark_covered(&recordings->epochs);
	if (is_earlier(recordings, &recordings->journal_id))
		op_journal_close(&recordings->journal);
}

uint64_t op_recordings_last_written(int dir_fd, const char *path)
{
	OP_AUTO_CLOSE int fd = op_folder_open_dir(dir_fd, path);
	OP_AUTO_RECORDINGS(recordings);

	if (fd >= 0)
		find_recordings(&recordings, fd);
	return recordings.list.count ? recordings.list.items[0].written_wall_ns : 0;
}

static bool move_parts(const struct op_recordings *recordings, const struct op_id *id, int from_fd,
		       int to_fd)
{
	if (op_id_equal(&recordings->journal_id, id) &&
	    renameat(from_fd, OP_JOURNAL_FILE, to_fd, OP_JOURNAL_FILE) < 0)
		return false;
	/* From the back, so that a crash never leaves here what a moved epoch covers. */
	for (size_t i = recordings->epochs.count; i--;) {
		const char *name = recordings->epochs.items[i].text;

		if (op_id_equal(&recordings->epoch_ids.items[i], id) &&
		    renameat(from_fd, name, to_fd, name) < 0)
			return false;
	}
	return fsync(to_fd) == 0 && fsync(from_fd) == 0;
}

struct op_error *op_recordings_separate(int samples_fd, const char *folder, const char *shown,
					struct op_access access, struct op_notifier notifier)
{
	OP_AUTO_CLOSE int fd = op_folder_open_dir(samples_fd, folder);
	OP_AUTO_RECORDINGS(recordings);

	if (fd >= 0)
		find_recordings(&recordings, fd);
	for (size_t i = 1; i < recordings.list.count; i++) {
		OP_AUTO_FREE char *name = op_session_numbered(
			SET_ASIDE_SESSION, op_session_free_number(samples_fd, SET_ASIDE_SESSION));
		OP_AUTO_FREE char *target = op_session_folder(samples_fd, name);
		OP_AUTO_FREE char *beside = op_asprintf("%s/../%s", shown, target);
		OP_AUTO_CLOSE int to_fd = -1;

		OP_TRY(op_folder_open(samples_fd, target, beside, access, &to_fd));
		if (fsync(samples_fd) < 0 ||
		    !move_parts(&recordings, &recordings.list.items[i].id, fd, to_fd))
			return op_error_errno("cannot move an earlier recording out of %s", shown);
		op_notify(
			notifier, OP_INFO,
			"%s also held parts of an earlier recording, as when one copy is made over another; they are now session:%s",
			shown, name);
	}
	return NULL;
}
