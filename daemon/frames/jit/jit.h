/*
 * Names for anonymous code, from the perf maps and jitdumps in which JIT compilers announce it.
 *
 * A JIT announces late, and reuses addresses, so nothing is named while a pack is being filled.
 * Instead, a process's time is cut into intervals at each announcement, and the upper bits of a
 * sample's offset, its version, hold the number of its interval. When the pack is taken, each
 * sampled pair of address and interval becomes a question, which ends in one of four states:
 *
 *	named		One piece of code had the address throughout. The offset gets that
 *			code's version, and the pack gets a symbol with the same version.
 *	ambiguous	The address may have changed hands within the interval.
 *	nameless	Nothing was announced there, and nothing will be.
 *	open		The JIT has not written far enough to tell. The offset gets the number of
 *			its generation as its version, and the question is asked again with each
 *			later pack, which may then store a symbol for that version.
 *
 * For example, a jitdump says that f was put at 0x100 at time 1, and g over it at time 5. Samples
 * at 0x100 at times 3 and 7 fall in two intervals, and are named f and g. A sample at 0x200 at time
 * 8 is still open at the flush at time 10. By the next flush the dump has h at 0x200 since time 6,
 * so that pack stores the symbol h, and a report which reads both packs joins the two.
 */
#ifndef OPD_FRAMES_JIT_JIT_H
#define OPD_FRAMES_JIT_JIT_H

#include "daemon/frames/jit/pages.h"
#include "daemon/frames/jit/process.h"
#include "daemon/record/options.h"

struct opd_jit {
	const struct opd_host *host;
	const struct opd_collect_options *options;
	const struct opd_tasks *tasks;
	struct op_string_vec notes; /* for the account; the caller empties it */

	struct opd_jit_process *processes; /* by exec_id */
	uint32_t round;
	size_t budget; /* what is left of the bytes that this round may read */
	size_t max_codes; /* for each file: less while all together have too many */
	OP_VEC(struct opd_jit_process *) by_image; /* of the current pack; NULL for other images */
	union opd_code_pages pages;
	struct op_interner region_names;
};

void opd_jit_init(struct opd_jit *jit, const struct opd_host *host,
		  const struct opd_collect_options *options, const struct opd_tasks *tasks);
void opd_jit_deinit(struct opd_jit *jit);

/* Gives an anonymous frame of a sample its interval. `image` is its region's id in the pack. */
void opd_jit_mark(struct opd_jit *jit, const struct opd_process *process, uint64_t time_ns,
		  uint32_t image, bool is_leaf, struct opd_frame *frame);
void opd_jit_begin_round(struct opd_jit *jit);
/* Names the current pack, just before it is taken. */
void opd_jit_name_pack(struct opd_jit *jit, struct op_pack *pack, uint64_t time_ns);

#endif
