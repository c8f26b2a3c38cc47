/*
 * Reading a session. Readers take no lock and need no daemon: beside flushes, merges, saves and
 * resets they see each flush once or not at all.
 */
#ifndef OP_STORE_READER_H
#define OP_STORE_READER_H

#include "libop/base/error.h"
#include "libop/base/progress.h"
#include "libop/store/layout.h"
#include "libop/store/merge.h"

struct op_buckets;

#define OP_DEFAULT_SESSION_DIR "/var/lib/oprofile"
#define OP_LOCAL_SESSION_DIR "oprofile_data"

/* The most that is read at OP_DETAIL_STACKS. Each takes up to a gigabyte or two to report on. */
#define OP_MAX_STACK_FRAMES 100000000 /* nodes in the trie of callers */
#define OP_MAX_STACK_COUNTS 20000000

struct op_read_options {
	const char *session_dir;
	const char *session; /* a name under samples/ */
	struct op_selection selection;
	/*
	 * Takes only these flushes; a `last_flush` of 0 is no end. Fails with ERANGE if a part lies
	 * across either end, as it may once epochs have merged.
	 */
	uint64_t first_flush, last_flush;
	/* If set, fails with ESTALE unless this is still the session's id. */
	const struct op_id *session_id;
	/*
	 * If set, empty and read into an empty pack at OP_DETAIL_OFFSETS and OP_ONE_WINDOW, this
	 * takes most of the counts. The pack has their images and contexts, and maybe a few more.
	 */
	struct op_buckets *buckets;
	uint32_t max_frames, max_counts; /* 0 for the limits above */
	struct op_notifier notifier; /* is told of each damaged file that is left out */
	struct op_progress progress;
};

/*
 * Adds a session to `pack`. Fails with ENOENT if it holds nothing, and by name on a newer format,
 * on OProfile's own files and on a folder that the user may not read. Fails with E2BIG as soon as
 * the stacks pass a limit.
 */
OP_MUST_CHECK struct op_error *op_session_read(const struct op_read_options *options,
					       struct op_pack *pack);

/* An epoch, or one flush in the journal. */
struct op_part_info {
	uint64_t first_flush, last_flush; /* numbered from 1 through a session's life */
	struct op_span span;
	uint64_t grain_ns; /* a minute, an hour, or 0 where windows are as they were recorded */
	bool sealed; /* an epoch: it may be merged or expire, but is never taken back */
};

/*
 * What a session holds. Read with `window_ns` of an hour, the same flushes give the same rows
 * before and after they are sealed or merged; with a minute, until the size bound coarsens them.
 */
struct op_session_info {
	struct op_id id; /* random; lasts through restarts and saves, and ends with a reset */
	OP_VEC(struct op_part_info) parts; /* in the order of their flushes, and apart */
};

void op_session_info_deinit(struct op_session_info *info);
#define OP_AUTO_SESSION_INFO OP_CLEANUP(op_session_info_deinit) struct op_session_info

/* Reads no samples, and ignores the selection. Fails as op_session_read() does. */
OP_MUST_CHECK struct op_error *op_session_describe(const struct op_read_options *options,
						   struct op_session_info *ret);

/* Appends the names of the sessions. */
OP_MUST_CHECK struct op_error *op_session_list(const char *session_dir, struct op_string_vec *ret);

#endif
