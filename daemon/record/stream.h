/* The streams of a source, and which of them a record belongs to. */
#ifndef OPD_RECORD_STREAM_H
#define OPD_RECORD_STREAM_H

#include "daemon/record/record.h"
#include "libop/base/table.h"

struct opd_stream {
	struct perf_event_attr attr;
	uint32_t event; /* OP_NONE if it only tracks processes */
	bool sheds_stacks;
	bool counts_own_losses;
};

struct opd_stream_id {
	uint64_t id;
	uint32_t stream;
};

struct opd_streams {
	OP_VEC(struct opd_stream) all;
	OP_TABLE(struct opd_stream_id) ids;
	uint32_t layout; /* a stream that has ids: all such keep them in one place */
};

void opd_streams_deinit(struct opd_streams *streams);
void opd_streams_add_id(struct opd_streams *streams, uint32_t stream, uint64_t id);
/* The stream that a record's id names; OP_NONE for a sample with an id that none has. */
uint32_t opd_streams_find(const struct opd_streams *streams, const void *record, size_t size);

#endif
