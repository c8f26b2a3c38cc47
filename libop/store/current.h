/*
 * The current session, as its writer knows it: its epochs and its journal. Whatever is being made
 * or removed has a name that begins with a dot, and each change that readers can see is one rename
 * or one appended frame, so a crash leaves nothing to do but remove leftovers.
 */
#ifndef OP_STORE_CURRENT_H
#define OP_STORE_CURRENT_H

#include "libop/store/builder.h"
#include "libop/store/journal.h"

struct op_epoch {
	struct op_epoch_name name;
	struct op_span span;
	uint64_t grain_ns;
	uint64_t size; /* on the disk; 0 until it is asked for */
	bool damaged; /* and so left as it is */
};

struct op_current {
	int samples_fd; /* borrowed */
	char *folder, *shown;
	struct op_access access;
	struct op_notifier notifier;
	const char *recorder; /* stored with each flush; NULL is none */
	uint64_t written_wall_ns; /* of the latest flush, of this session or the one before it */

	int fd; /* -1 until there is something to store */
	bool path_synced; /* put off until then, so that starting waits for no disk */
	struct op_id id;
	uint64_t last_flush, last_sealed;
	OP_VEC(struct op_epoch) epochs; /* in order; none covers another */
	struct op_journal journal;
	struct op_span journal_span;
};

/* Touches nothing. `session_dir` is for messages. */
void op_current_init(struct op_current *current, int samples_fd, const char *session_dir,
		     struct op_access access, struct op_notifier notifier);
void op_current_deinit(struct op_current *current);
/* Carries on with the session that is there, if any. */
OP_MUST_CHECK struct op_error *op_current_recover(struct op_current *current);
/* Starts a new life, once the folder has been moved away. */
void op_current_forget(struct op_current *current);
/* False if someone has removed, moved or replaced the folder or the journal that is held open. */
bool op_current_is_in_place(const struct op_current *current);
/* Lets go of both, and carries on with whatever is left of the session. */
OP_MUST_CHECK struct op_error *op_current_reopen(struct op_current *current);

OP_MUST_CHECK struct op_error *op_current_append(struct op_current *current,
						 const struct op_pack *pack);
OP_MUST_CHECK struct op_error *op_current_seal(struct op_current *current);
OP_MUST_CHECK struct op_error *op_current_drop(struct op_current *current, size_t epoch);
uint64_t op_current_epoch_size(struct op_current *current, size_t epoch);

/* An epoch that lasts less than this keeps the windows that it was given. */
#define OP_SHORT_EPOCH_NS (10 * OP_MINUTE)
/* Frames further apart than this, as after a step of the clock, go to different epochs. */
#define OP_MAX_SEALED_SPAN_NS (2 * OP_HOUR)

/* An epoch being made. A session has one at most. */
struct op_draft {
	struct op_current *current; /* NULL if there is no draft */
	int fd;
	struct op_builder *builder;
	uint64_t first_flush;
};

OP_MUST_CHECK struct op_error *op_draft_init(struct op_draft *draft, struct op_current *current,
					     uint64_t first_flush, uint64_t grain_ns);
/* Removes it, unless it has been published. */
void op_draft_deinit(struct op_draft *draft);
/* Puts it in the place of all that it covers. */
OP_MUST_CHECK struct op_error *op_draft_publish(struct op_draft *draft, uint64_t last_flush,
						enum op_epoch_stage stage);

/* Takes a folder out of readers' sight, and then removes it. Absence is success. */
OP_MUST_CHECK struct op_error *op_discard(int dir_fd, const char *name);

#endif
