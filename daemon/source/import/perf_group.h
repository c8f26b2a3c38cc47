/*
 * Samples that carry the values of counters (perf record -e '{a,b}:S'). Each stands for one sample
 * of every counter that has moved since the last, with that change as its period.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_GROUP_H
#define OPD_SOURCE_IMPORT_PERF_GROUP_H

#include "daemon/source/import/perf_reader.h"

#define OPD_PERF_MAX_GROUP 64

struct opd_perf_counter {
	uint64_t id;
	uint64_t task; /* 0 unless each thread has a value of its own */
	uint64_t value;
};

struct opd_perf_groups {
	OP_TABLE(struct opd_perf_counter) counters;
};

static inline bool opd_perf_reads_counters(const struct perf_event_attr *attr)
{
	return (attr->sample_type & PERF_SAMPLE_READ) && (attr->read_format & PERF_FORMAT_ID);
}

/* Appends the samples that one stands for. They have a period, whether or not `attr` asks. */
void opd_perf_group_expand(struct opd_perf_groups *groups, const struct perf_event_attr *attr,
			   const struct opd_perf_record *sample, struct op_buf *ret);

#endif
