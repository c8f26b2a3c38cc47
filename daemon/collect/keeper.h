/*
 * Decides how much of each image's symbol table the session keeps. A table is kept whole when its
 * image is first sampled, since the file may be gone by the next flush. The keeper then notes which
 * places the packs refer to, and trims the table to those once nothing maps the image. If the
 * program runs again, the pipeline offers its file again, and the table is whole once more.
 *
 *	NONE ──offer──> WHOLE ──unmapped, short of room, or the end──> TRIMMED ──offer──> WHOLE
 *
 * Where a whole table does not fit, the file is held open instead, and what the samples need is
 * taken from it after each flush. The whole table is held in its place, with no name, if the file
 * would keep a mount busy, or if the table has to give up its room while its image is being
 * sampled. A trimmed table lists its needs, so earlier sessions lose nothing. A whole one that
 * somebody else left does not, and is never trimmed.
 *
 * All calls come from the thread that has the writer.
 */
#ifndef OPD_COLLECT_KEEPER_H
#define OPD_COLLECT_KEEPER_H

#include "daemon/track/image.h"
#include "libop/elf/keep.h"

struct opd_keeper_options {
	struct op_writer *writer;
	struct op_keep_options keep;
	const struct opd_host *host; /* outlives the keeper */
	bool offline; /* images come and go too fast for trimming before the end to pay */
	struct op_notifier notifier; /* for what could not be kept */
};

struct opd_keeper *opd_keeper_create(const struct opd_keeper_options *options);
void opd_keeper_destroy(struct opd_keeper *keeper);
OP_DEFINE_AUTO(opd_keeper)

/* An identified image. The descriptors stay the caller's. */
void opd_keeper_offer(struct opd_keeper *keeper, const struct opd_offer *offer);
/*
 * Due after each pack has been stored. Returns true if it lacks the file of an image that is still
 * being sampled, so that all should be offered again.
 */
bool opd_keeper_take_pack(struct opd_keeper *keeper, const struct op_pack *pack, uint64_t now_ns);
/* No more packs will come, so every table is trimmed. */
void opd_keeper_finish(struct opd_keeper *keeper);

#endif
