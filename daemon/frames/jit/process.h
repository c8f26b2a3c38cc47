/* One life of a process that runs anonymous code: its sources of names, and how they are followed.
 */
#ifndef OPD_FRAMES_JIT_PROCESS_H
#define OPD_FRAMES_JIT_PROCESS_H

#include "daemon/frames/jit/locate.h"
#include "daemon/frames/jit/resolve.h"
#include "daemon/track/tasks.h"

enum {
	OPD_MAX_OWN_JIT_FILES = 4,
	OPD_MAX_JIT_FILES = 8, /* with those of its ancestors */
	OPD_MAX_OPEN_QUESTIONS = 1 << 15
};

/* A stretch of a pack's samples during which, as far as is known, no address changed hands. */
struct opd_jit_interval {
	uint64_t first_ns, last_ns;
	uint32_t generation;
};

struct opd_jit_process {
	uint64_t exec_id;
	struct opd_jit_owner owner;
	char *program;
	struct op_id region_id; /* which all of its anonymous regions have in a pack */
	struct opd_ancestor ancestors[OPD_MAX_ANCESTORS];
	/* Its own and then each ancestor's, the nearest first; of each, jitdumps before the map. */
	struct opd_jit_file *files[OPD_MAX_JIT_FILES];
	size_t file_count;
	uint64_t first_seen_ns, next_search_ns;
	uint32_t followed_round;
	uint64_t followed_fork_ns; /* the last of its forks after which its files were read */

	OP_VEC(struct opd_jit_interval) intervals;
	uint64_t interval_end_ns;
	/* Samples that a pack leaves open are told apart only by era. Eras lengthen as they pile
	 * up. */
	uint32_t generation;
	uint64_t generation_began_ns, least_generation_ns;
	struct op_u64_vec
		changes; /* times still to come at which code was announced; the latest first */
	struct opd_jit_question_vec open; /* from earlier packs */
	bool has_forgotten; /* open questions, so their versions must never be given names */
	UT_hash_handle hh;
};

struct opd_jit_process *opd_jit_process_create(const struct opd_host *host,
					       const struct opd_process *process,
					       struct opd_jit_clock clock);
void opd_jit_process_destroy(struct opd_jit_process *jitted);
/* Takes over what has been read of an ancestor's own files, whose entries are better dated so. */
void opd_jit_process_inherit(struct opd_jit_process *jitted, const struct opd_jit_process *ancestor,
			     uint64_t forked_ns);

struct opd_follow_options {
	const struct opd_process *process; /* NULL if it has gone */
	bool has_ended;
	int32_t tid;
	uint64_t time_ns; /* of the samples */
	struct opd_jit_clock clock;
	size_t *budget; /* bytes that may still be read, by all runtimes */
	size_t max_codes; /* for each source */
	bool must_search; /* for new sources, even if that is not due */
	struct op_string_vec *notes; /* for the account */
};

void opd_jit_process_follow(struct opd_jit_process *jitted,
			    const struct opd_follow_options *options);
/* The slice for a sample at that time, which is taken into it. */
uint32_t opd_jit_process_interval(struct opd_jit_process *jitted, uint64_t time_ns);
size_t opd_jit_process_code_count(const struct opd_jit_process *jitted);

#endif
