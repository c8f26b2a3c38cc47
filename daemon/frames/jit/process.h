/* A process that runs generated code, until it ends or calls exec, and the files that name that. */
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
	/*
	 * A stored offset cannot change, so samples at one address whose name is still open share
	 * a version if they fall in one generation, and can later get only one name. Short
	 * generations tell more code apart, and long ones keep the open questions few.
	 */
	uint32_t generation;
	uint64_t generation_began_ns, least_generation_ns;
	/* When code was announced, later than the last sample; the latest first. */
	struct op_u64_vec changes;
	struct opd_jit_question_vec open; /* from earlier packs */
	bool has_forgotten; /* it has dropped open questions, whose versions stay unnamed */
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
	size_t *budget; /* bytes that may still be read, by all processes */
	size_t max_codes; /* for each file */
	bool must_search; /* for new files, even if that is not due */
	struct op_string_vec *notes; /* for the account */
};

void opd_jit_process_follow(struct opd_jit_process *jitted,
			    const struct opd_follow_options *options);
/* The number of the interval for a sample at that time, which is extended to hold it. */
uint32_t opd_jit_process_interval(struct opd_jit_process *jitted, uint64_t time_ns);
size_t opd_jit_process_code_count(const struct opd_jit_process *jitted);

#endif
