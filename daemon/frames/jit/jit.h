/*
 * Names for anonymous code, from the files in which runtimes announce it.
 *
 * Runtimes announce late, and reuse addresses, so nothing is named while a pack is being filled:
 * each anonymous offset carries, as its version, the slice of time in which it was sampled. When
 * the pack is taken, each such location is asked about once. It then gets the version of the code
 * that had its address throughout its slice, and the pack gets that code's name. Where the runtime
 * has not said yet, the question stays open and a later pack may bring the name.
 */
#ifndef OPD_FRAMES_JIT_JIT_H
#define OPD_FRAMES_JIT_JIT_H

#include "daemon/frames/jit/attach.h"
#include "daemon/frames/jit/pages.h"
#include "daemon/frames/jit/process.h"
#include "daemon/record/options.h"

struct opd_jit {
	const struct opd_host *host;
	const struct opd_collect_options *options;
	const struct opd_tasks *tasks;
	struct op_string_vec notes; /* for the account; the caller empties it */

	struct opd_jit_process *processes; /* by life */
	uint32_t round;
	size_t budget; /* what is left of the bytes that this round may read */
	size_t max_codes; /* for each source: less while all together have too many */
	OP_VEC(struct opd_jit_process *) by_image; /* of the current pack; NULL for other images */
	union opd_code_pages pages;
	struct op_interner region_names;
	struct opd_attacher *attacher;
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
