/*
 * The kept files, and which sessions need them. A file is needed while a part of any session has
 * an image with its id, and for a while after the writer's user has asked for it, since the flush
 * that refers to it may be yet to come.
 */
#ifndef OP_STORE_KEPT_H
#define OP_STORE_KEPT_H

#include "libop/store/folder.h"
#include "libop/store/layout.h"

/* The part of `max_size` that samples leave to the files which no saved session needs. */
struct op_kept_share {
	uint64_t limit, used;
};

/* What a file of this size is worth that names so many samples. */
double op_kept_worth(uint64_t samples, uint64_t size);

struct op_eviction {
	uint64_t size; /* to be freed */
	double max_worth; /* of a file that may go */
	const char *bound; /* the option that calls for it, for the log */
};

union op_hash_set OP_TABLE_BODY(uint64_t);

struct op_kept {
	int fd; /* symbols/ */
	char *shown;
	struct op_access access;
	struct op_notifier notifier; /* is told what is removed */
	uint64_t size; /* in whole blocks, as all sums here are */
	bool size_known, path_synced;
	/* What saved sessions needed at the last survey. */
	union op_hash_set saved;
	uint64_t saved_size;
	union op_hash_set asked, asked_before; /* ids */
};

OP_MUST_CHECK struct op_error *op_kept_init(struct op_kept *kept, int dir_fd,
					    const char *session_dir, struct op_access access);
void op_kept_deinit(struct op_kept *kept);

bool op_kept_has(struct op_kept *kept, const struct op_id *id, const char *suffix,
		 uint64_t *ret_size);
uint64_t op_kept_size(struct op_kept *kept);
/* The same without what saved sessions need. */
uint64_t op_kept_own_size(struct op_kept *kept);
/* An open file with no name, or -1. */
int op_kept_scratch_file(struct op_kept *kept);
/* Fails with EDQUOT if op_kept_own_size() would grow past `max_size`. */
OP_MUST_CHECK struct op_error *op_kept_add(struct op_kept *kept, const struct op_id *id,
					   const char *suffix, uint64_t max_size,
					   struct op_error *(*fill)(void *context, int fd),
					   void *context);
/* Time has passed: after two calls, having been asked for no longer protects a file. */
void op_kept_age(struct op_kept *kept);

#define OP_NEEDED_NOW (UINT64_MAX - 1)
#define OP_NEEDED_BY_SAVED UINT64_MAX

/* The files of one id. */
struct op_need {
	uint64_t id_hash;
	uint64_t size;
	uint64_t samples; /* in the current session; counted only for an eviction */
	uint64_t last_flush; /* of the current session's last part that needs them; 0 for none */
};

union op_needs OP_TABLE_BODY(struct op_need);

/* Reads the images of every session. `current` is that one's folder in samples/. */
OP_MUST_CHECK struct op_error *op_kept_survey(struct op_kept *kept, int samples_fd,
					      const char *current, union op_needs *ret);
/* Removes the files that nothing after `last_flush` needs. */
void op_kept_sweep(struct op_kept *kept, const union op_needs *needs, uint64_t last_flush);

/*
 * Removes files of the current session, those worth least first, and returns how many bytes went.
 * One that no flush refers to yet has an unknown worth, and goes last.
 */
uint64_t op_kept_evict(struct op_kept *kept, int samples_fd, const char *current,
		       const struct op_eviction *eviction);

#endif
