/*
 * Writing a session folder. One writer at a time holds its lock, which ends with its process. A
 * writer is used from one thread at a time. Files that OProfile wrote are never changed. Whatever
 * someone removes from under a writer is made anew before the next change, so that none is lost.
 */
#ifndef OP_STORE_WRITER_H
#define OP_STORE_WRITER_H

#include <sys/types.h>

#include "libop/base/error.h"
#include "libop/store/ages.h"
#include "libop/store/kept.h"

struct op_writer_options {
	const char *session_dir; /* made if missing */
	/* Files are private unless a group may read them. */
	bool share_with_group;
	gid_t group;
	/* Bounds on the current session with its kept symbols; 0 is none. */
	uint64_t max_age_ns;
	uint64_t max_size;
	/* Writing fails once the session folder itself is removed. Otherwise that is made anew. */
	bool ends_with_folder;
	/*
	 * Nothing in the folder is read until op_writer_recover(), so the caller can confine
	 * itself.
	 */
	bool defers_recovery;
	pid_t holder; /* whom the lock names; 0 for this process */
	struct op_notifier notifier;
};

struct op_writer;

/*
 * Takes the lock, or fails with EBUSY and names its holder. Refuses a folder that another user
 * could swap or write. Carries on after whatever a crash left.
 */
OP_MUST_CHECK struct op_error *op_writer_create(const struct op_writer_options *options,
						struct op_writer **ret);
/* For a writer that deferred it. It comes before anything else. */
OP_MUST_CHECK struct op_error *op_writer_recover(struct op_writer *writer);
/* Does not seal. */
void op_writer_destroy(struct op_writer *writer);
OP_DEFINE_AUTO(op_writer)

/* The session folder. With `ends_with_folder`, it is open for as long as the writer lives. */
int op_writer_dir_fd(const struct op_writer *writer);

#define OP_DEFAULT_EARLIER_SIZE (UINT64_C(256) << 20)

struct op_run_options {
	const char *recorder; /* the command's name; it must outlive the writer */
	bool append;
	uint64_t max_earlier_size; /* of its runs before "previous", with their kept symbols */
	bool *has_begun; /* if not NULL, is set once the current session is this run's */
	/* If not NULL, empties the current session in place of op_writer_rotate(). */
	struct op_error *(*set_aside)(struct op_writer *writer, struct op_notifier notifier);
};

/*
 * Begins a run, which unless it appends is a session of its own. What is current makes way, as in
 * op_writer_rotate(), at the first flush that has samples. Flushes before that wait in memory, and
 * the old session is left alone, so a run that takes no sample changes nothing.
 */
void op_writer_begin_run(struct op_writer *writer, const struct op_run_options *options);

/* Adds one flush to the current session: on disk on success, and wholly absent on failure. */
OP_MUST_CHECK struct op_error *op_writer_append(struct op_writer *writer,
						const struct op_pack *pack);
/* Turns the journal into an epoch. */
OP_MUST_CHECK struct op_error *op_writer_seal(struct op_writer *writer);
/*
 * Does what is due: sealing by the hour, merging by the day, and the bounds. Cheap if nothing is.
 */
OP_MUST_CHECK struct op_error *op_writer_maintain(struct op_writer *writer, struct op_now now);

/* Each of these three leaves the current session empty. */
OP_MUST_CHECK struct op_error *op_writer_reset(struct op_writer *writer);
/* Fails with EEXIST if the name is taken. `*ret_saved` is false if there was nothing to save. */
OP_MUST_CHECK struct op_error *op_writer_save(struct op_writer *writer, const char *name,
					      bool *ret_saved);
/* The current session, if it holds anything, becomes "previous": see earlier.h. */
OP_MUST_CHECK struct op_error *op_writer_rotate(struct op_writer *writer);

/*
 * SESSION/symbols/ holds files named "ID.SUFFIX", where ID is an image's id in hexadecimal. What
 * is in them is libop/elf's business; the writer adds them whole, and removes those that no
 * session refers to any longer.
 */

/*
 * Whether the file is there, and its size. One that has been asked about is safe for a minute, in
 * which a flush can come to refer to it.
 */
bool op_writer_has_kept(struct op_writer *writer, const struct op_id *id, const char *suffix,
			uint64_t *ret_size);
/* The room that all the kept files take. */
uint64_t op_writer_kept_size(struct op_writer *writer);
/*
 * Adds or replaces one. `fill` writes the contents; if it fails, nothing changes. Fails with EDQUOT
 * where the kept files would pass their share of `max_size`.
 */
OP_MUST_CHECK struct op_error *op_writer_keep(struct op_writer *writer, const struct op_id *id,
					      const char *suffix,
					      struct op_error *(*fill)(void *context, int fd),
					      void *context);
/* An open file beside those, with no name; or -1. */
int op_writer_scratch_file(struct op_writer *writer);

struct op_kept_share op_writer_kept_share(struct op_writer *writer);

/* Removes the files worth least, but none that a saved session needs. False if none went. */
bool op_writer_evict(struct op_writer *writer, const struct op_eviction *eviction);

#endif
