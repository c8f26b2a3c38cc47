/* Which code had an address during a stretch of time. All of a process's questions go at once. */
#ifndef OPD_FRAMES_JIT_RESOLVE_H
#define OPD_FRAMES_JIT_RESOLVE_H

#include "daemon/frames/jit/file.h"

enum opd_jit_verdict {
	OPD_JIT_OPEN, /* nothing is known to have been there, so far */
	OPD_JIT_NAMELESS, /* and nothing will be */
	/* The address changed hands at a time that may fall within the stretch. */
	OPD_JIT_AMBIGUOUS,
	OPD_JIT_NAMED,
};

struct opd_jit_question {
	uint64_t runtime_addr;
	uint64_t first_ns, last_ns;

	enum opd_jit_verdict verdict;
	const struct opd_jit_file *file; /* these two if it is named, until it is read again */
	const struct opd_jit_code *code;

	/* The asker's. */
	uint64_t region_start, region_end;
	const char *region_name;
	uint32_t generation, version;
	uint32_t location;
};

struct opd_jit_question_vec OP_VEC_BODY(struct opd_jit_question);

void opd_jit_sort_questions(struct opd_jit_question_vec *questions);
/*
 * Answers what it can of the sorted questions that have no name yet. `is_last` says that nothing
 * more will be read; until then, what lies beyond the file's knowledge stays open. Returns false,
 * and answers nothing, if too many of its entries cover the addresses.
 */
bool opd_jit_resolve(const struct opd_jit_file *file, bool is_last,
		     struct opd_jit_question_vec *questions);

#endif
