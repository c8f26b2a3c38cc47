/*
 * The journal: one frame for each flush since the last seal. Its header says how much of it has
 * been confirmed. A bad frame before that point is damage; after it, it is a write that a crash
 * interrupted, and the end of the journal. Confirmed bytes are never changed.
 */
#ifndef OP_STORE_JOURNAL_H
#define OP_STORE_JOURNAL_H

#include "libop/store/folder.h"
#include "libop/store/part.h"

struct op_journal {
	int fd; /* -1 if there is none */
	struct op_id session; /* none if the header is damaged */
	uint64_t confirmed_size, last_flush;
	uint64_t size;
};

#define OP_NO_JOURNAL ((struct op_journal){ .fd = -1 })

/*
 * Succeeds with no descriptor if there is none. With OP_EDAMAGED, the frames may still be read.
 * Errors here do not name the file.
 */
OP_MUST_CHECK struct op_error *op_journal_open(int session_fd, int flags, struct op_journal *ret);
void op_journal_close(struct op_journal *journal);

/* A place among the frames. It may be copied, to look ahead. */
struct op_frames {
	const struct op_journal *journal;
	struct op_unpacker *unpacker;
	uint64_t position, last_flush;
	bool ended;
};

struct op_frames op_journal_frames(const struct op_journal *journal, struct op_unpacker *unpacker);
/*
 * Gives the next frame, not yet loaded, unless it sets `ended` or fails. After an error the next
 * call goes on with the next frame that can be found.
 */
OP_MUST_CHECK struct op_error *op_frames_next(struct op_frames *frames, struct op_part *ret);

/* These return false with errno set, and have then changed nothing that a reader sees. */
bool op_journal_create(int session_fd, const struct op_id *session, struct op_access access,
		       struct op_journal *ret);
/* Takes room on the disk for that much more, where the file system can do that. */
bool op_journal_reserve(const struct op_journal *journal, uint64_t size);
bool op_journal_append(struct op_journal *journal, const struct op_buf *frame, uint64_t flush);
/* Confirms what lies before `size`, and drops the rest. */
bool op_journal_recover(struct op_journal *journal, uint64_t size, uint64_t last_flush);

#endif
