/*
 * Telling recordings apart. A recording is the parts that share a session id, and a writer leaves
 * just one in a session. But cp -r, tar and rsync remove nothing, so a folder that is copied over
 * an earlier copy has parts of both. The recording that was written last is then the session.
 */
#ifndef OP_STORE_RECORDINGS_H
#define OP_STORE_RECORDINGS_H

#include "libop/store/journal.h"

struct op_recording {
	struct op_id id;
	uint64_t written_wall_ns; /* the latest of its epochs, and of the journal's first frame */
};

/* What the folder of a session holds. */
struct op_recordings {
	OP_VEC(struct op_recording) list; /* the latest first */
	struct op_journal journal;
	struct op_epoch_names epochs;
	/* The id of the journal, and that of each epoch. None where it cannot be read. */
	struct op_id journal_id;
	OP_VEC(struct op_id) epoch_ids;
};

#define OP_AUTO_RECORDINGS(name) \
	OP_CLEANUP(op_recordings_deinit) struct op_recordings name = { .journal.fd = -1 }

/* Reads the heads of `journal` and `epochs`, which the caller has opened and listed. */
void op_recordings_identify(struct op_recordings *recordings, int session_fd);
/* Forgets the parts of all but the latest recording. One that cannot be identified stays. */
void op_recordings_keep_latest(struct op_recordings *recordings);
void op_recordings_deinit(struct op_recordings *recordings);

/* When the session at this path was last written; 0 if there is none. */
uint64_t op_recordings_last_written(int dir_fd, const char *path);

/* For a writer: moves each earlier recording in `folder` of samples/ to a session of its own. */
OP_MUST_CHECK struct op_error *op_recordings_separate(int samples_fd, const char *folder,
						      const char *shown, struct op_access access,
						      struct op_notifier notifier);

#endif
