/*
 * The records of a perf recording, one at a time and in the order of the file. Compressed ones are
 * opened, and the bytes that follow some of perf's own are skipped. Reading ends for good at the
 * first that cannot be a record, since nothing marks where the next begins.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_READER_H
#define OPD_SOURCE_IMPORT_PERF_READER_H

#include <zstd.h>

#include "daemon/source/import/perf_header.h"

enum opd_perf_end { OPD_PERF_READING, OPD_PERF_WHOLE, OPD_PERF_CUT, OPD_PERF_DAMAGED };

struct opd_perf_record {
	const uint8_t *bytes; /* not aligned; good until the next is read */
	struct perf_event_header header; /* the kernel's are a multiple of eight bytes long */
};

struct opd_perf_reader {
	struct opd_input *input;
	uint64_t data_end;
	enum opd_perf_end end;
	ZSTD_DCtx *zstd; /* all the compressed records are one stream */
	ZSTD_inBuffer packed; /* what is left of the last, in the input's window */
	bool may_have_more; /* to unpack from it */
	struct op_buf plain;
	size_t plain_start;
};

/* The input stands at the first record. */
void opd_perf_reader_init(struct opd_perf_reader *reader, struct opd_input *input,
			  uint64_t data_end);
void opd_perf_reader_deinit(struct opd_perf_reader *reader);

/* False at the end, of whichever kind. */
bool opd_perf_reader_next(struct opd_perf_reader *reader, struct opd_perf_record *ret);

#endif
