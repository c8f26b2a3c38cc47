/* What a session is, in one line: read from its heads and small tables, and from no sample. */
#ifndef OP_STORE_SUMMARY_H
#define OP_STORE_SUMMARY_H

#include "libop/store/part.h"

struct op_summary {
	struct op_id id;
	char recorder[OP_RECORDER_SIZE]; /* "" if it is not known, or there were several */
	uint64_t written_wall_ns;
	struct op_span span;
	uint64_t samples; /* stored, of all events */
	uint64_t unsampled; /* those of them that stand for time with no sample */
	uint64_t size; /* on the disk, without kept symbols */
	struct op_pack *tables; /* its events, images and facts */
	size_t part_count;
	/* Why some or all of it cannot be read, or NULL. */
	char *problem;
};

/* `folder` is an entry of samples/, and `shown` is its path. This never fails. */
void op_summary_init(struct op_summary *summary, int samples_fd, const char *folder,
		     const char *shown);
void op_summary_deinit(struct op_summary *summary);
#define OP_AUTO_SUMMARY OP_CLEANUP(op_summary_deinit) struct op_summary

#endif
