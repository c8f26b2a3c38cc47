#include "libop/store/journal.h"

#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

#define NEW_JOURNAL_FILE ".journal"

enum {
	MARK_SIZE = 16 + 8 + 8,
	FIRST_FRAME = OP_HEADER_SIZE + MARK_SIZE + 4,
	MARK_READS = 4,
	SEARCH_SIZE = 64 * 1024,
};

static struct op_error *read_mark(struct op_journal *journal)
{
	OP_AUTO_UNPACKER unpacker = { 0 };
	struct op_input input = op_input_over(&unpacker, journal->fd, 0, FIRST_FRAME);
	struct op_cursor mark = { 0 };
	uint32_t owner;

	OP_TRY(op_header_read(&input, OP_FILE_JOURNAL, &owner));
	OP_TRY(op_input_peek(&input, input.position, MARK_SIZE + 4, &mark));
	const void *session = op_cursor_bytes(&mark, 16);
	uint64_t size = op_cursor_u64(&mark), last_flush = op_cursor_u64(&mark);
	uint32_t checksum = op_cursor_u32(&mark);

	if (mark.failed || checksum != op_checksum(mark.bytes, MARK_SIZE))
		return op_error_damaged(mark.failed ? "it is cut short" : "its header is damaged");
	journal->session = op_id_from_bytes(session, 16);
	journal->confirmed_size = size;
	journal->last_flush = last_flush;
	return NULL;
}

struct op_error *op_journal_open(int session_fd, int flags, struct op_journal *ret)
{
	struct stat status;

	*ret = (struct op_journal){ .fd = op_folder_open_file(session_fd, OP_JOURNAL_FILE, flags) };
	if (ret->fd < 0)
		return errno == ENOENT ? NULL : op_error_errno("it cannot be opened");
	OP_AUTO(op_error) *error = read_mark(ret);

	/* The mark is rewritten in place, and a read beside that write may see half of each. */
	for (int i = 1; i < MARK_READS && error && error->code == OP_EDAMAGED; i++) {
		op_error_destroy(error);
		op_sleep_ns(OP_MILLISECOND);
		error = read_mark(ret);
	}
	/* After the mark, so that the size is never behind it. */
	if (fstat(ret->fd, &status) < 0)
		return op_error_errno("it cannot be examined");
	ret->size = (uint64_t)status.st_size;
	if (error)
		ret->confirmed_size = OP_MAX(ret->size, FIRST_FRAME);
	return op_steal(error);
}

void op_journal_close(struct op_journal *journal)
{
	op_cleanup_close(&journal->fd);
	*journal = OP_NO_JOURNAL;
}

struct op_frames op_journal_frames(const struct op_journal *journal, struct op_unpacker *unpacker)
{
	return (struct op_frames){ journal, unpacker, FIRST_FRAME, 0, journal->fd < 0 };
}

static struct op_error *read_frame(const struct op_frames *frames, struct op_part *ret)
{
	const struct op_journal *journal = frames->journal;
	struct op_input input =
		op_input_over(frames->unpacker, journal->fd, frames->position, journal->size);
	const struct op_head *head = &ret->head;

	*ret = (struct op_part){ .unpacker = frames->unpacker, .fd = journal->fd, .dir_fd = -1 };
	OP_TRY(op_head_read(&input, OP_FILE_FRAME, &ret->head));
	if (head->body_size > input.end - input.position)
		return op_error_damaged("it is cut short");
	if (head->first <= frames->last_flush || head->first != head->last ||
	    head->last >= INT64_MAX ||
	    (journal->session.size && !op_id_equal(&head->session, &journal->session)))
		return op_error_damaged("it holds a frame that is out of place");
	ret->start = input.position;
	ret->end = ret->start + head->body_size;
	return frames->position < journal->confirmed_size ? NULL : op_part_verify(ret);
}

/* Moves to the next place that could begin a frame, at the latest to the confirmed end. */
static void skip_damage(struct op_frames *frames)
{
	const struct op_journal *journal = frames->journal;
	struct op_input input = op_input_over(frames->unpacker, journal->fd, 0,
					      OP_MIN(journal->confirmed_size, journal->size));
	const size_t magic_size = strlen(OP_MAGIC);

	for (uint64_t at = frames->position + 1; at < input.end; at += SEARCH_SIZE - magic_size) {
		struct op_cursor bytes = op_cursor_over(NULL, 0);

		op_error_destroy(op_input_peek(&input, at, SEARCH_SIZE, &bytes));
		const uint8_t *found = memmem(bytes.bytes, bytes.size, OP_MAGIC, magic_size);

		if (found) {
			frames->position = at + (uint64_t)(found - bytes.bytes);
			return;
		}
	}
	frames->position = journal->confirmed_size;
}

struct op_error *op_frames_next(struct op_frames *frames, struct op_part *ret)
{
	if (frames->ended)
		return NULL;
	OP_AUTO(op_error) *error = read_frame(frames, ret);

	if (!error) {
		frames->position = ret->end;
		frames->last_flush = ret->head.last;
	} else if (frames->position < frames->journal->confirmed_size) {
		skip_damage(frames);
		return op_steal(error);
	} else {
		frames->ended = true;
		if (error->code != OP_EDAMAGED)
			return op_steal(error);
	}
	return NULL;
}

static bool write_at(int fd, const struct op_buf *bytes, uint64_t offset)
{
	return lseek(fd, (off_t)offset, SEEK_SET) >= 0 &&
	       op_write_all(fd, bytes->items, bytes->count);
}

static bool write_mark(const struct op_journal *journal)
{
	OP_AUTO_BUF bytes = { 0 };

	op_header_write(&bytes, OP_FILE_JOURNAL, 0);
	op_buf_append(&bytes, journal->session.bytes, 16);
	op_buf_uint(&bytes, journal->confirmed_size, 8);
	op_buf_uint(&bytes, journal->last_flush, 8);
	op_buf_uint(&bytes, op_checksum(bytes.items + OP_HEADER_SIZE, MARK_SIZE), 4);
	return write_at(journal->fd, &bytes, 0);
}

bool op_journal_create(int session_fd, const struct op_id *session, struct op_access access,
		       struct op_journal *ret)
{
	unlinkat(session_fd, NEW_JOURNAL_FILE, 0);
	OP_AUTO_CLOSE int fd = op_folder_create_file(session_fd, NEW_JOURNAL_FILE, access);
	struct op_journal journal = { fd, *session, FIRST_FRAME, 0, FIRST_FRAME };

	if (fd < 0 || !write_mark(&journal) || fdatasync(fd) < 0 ||
	    renameat(session_fd, NEW_JOURNAL_FILE, session_fd, OP_JOURNAL_FILE) < 0 ||
	    fsync(session_fd) < 0)
		return false;
	*ret = journal;
	op_steal_fd(&fd);
	return true;
}

/* The mark is not synced: the frames that it confirms are, and are found without it. */
static void confirm(struct op_journal *journal, uint64_t size, uint64_t last_flush)
{
	journal->confirmed_size = journal->size = size;
	journal->last_flush = last_flush;
	write_mark(journal);
}

bool op_journal_reserve(const struct op_journal *journal, uint64_t size)
{
	return !fallocate(journal->fd, FALLOC_FL_KEEP_SIZE, (off_t)journal->size, (off_t)size) ||
	       (errno != ENOSPC && errno != EDQUOT);
}

bool op_journal_append(struct op_journal *journal, const struct op_buf *frame, uint64_t flush)
{
	if (write_at(journal->fd, frame, journal->size) && fdatasync(journal->fd) == 0) {
		confirm(journal, journal->size + frame->count, flush);
		return true;
	}
	int why = errno;

	/* Should this fail too, the next flush takes the same place and number. */
	if (ftruncate(journal->fd, (off_t)journal->size) == 0)
		fdatasync(journal->fd);
	errno = why;
	return false;
}

bool op_journal_recover(struct op_journal *journal, uint64_t size, uint64_t last_flush)
{
	if ((journal->size > size && ftruncate(journal->fd, (off_t)size) < 0) ||
	    fdatasync(journal->fd) < 0)
		return false;
	confirm(journal, size, last_flush);
	return true;
}
