/*
 * All the records of a recording. With --threads perf writes FOLDER/data.N beside FOLDER/data, one
 * for each of its threads; taking the oldest record of any leaves them as near to their order as
 * those of a single file are.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_MERGE_H
#define OPD_SOURCE_IMPORT_PERF_MERGE_H

#include "daemon/source/import/perf_reader.h"

struct opd_perf_part {
	char *path;
	struct opd_input input;
	struct opd_perf_reader reader;
	struct opd_perf_record next; /* if `has_next` */
	uint64_t next_time_ns;
	bool has_next;
};

struct opd_perf_merge {
	const struct opd_perf_header *header;
	struct opd_perf_reader main; /* read first, and to its end */
	OP_VEC(struct opd_perf_part *) parts;
	uint64_t size; /* of all the files; 0 for a pipe */
};

/* The input stands at its first record, and its name is its path if it has files beside it. */
OP_MUST_CHECK struct op_error *opd_perf_merge_init(struct opd_perf_merge *merge,
						   struct opd_input *input,
						   const struct opd_perf_header *header);
void opd_perf_merge_deinit(struct opd_perf_merge *merge);

/* For files, and not for a pipe. */
void opd_perf_merge_rewind(struct opd_perf_merge *merge);
bool opd_perf_merge_next(struct opd_perf_merge *merge, struct opd_perf_record *ret);
/* The bytes that have been read, of `size`. */
uint64_t opd_perf_merge_position(const struct opd_perf_merge *merge);
/* After the end: the reader of a file that is cut or damaged, or else the main one. */
const struct opd_perf_reader *opd_perf_merge_outcome(const struct opd_perf_merge *merge);

#endif
