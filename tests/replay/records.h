/* Writes perf records as the kernel does, for `replay_attr` with or without the stack fields. */
#ifndef TESTS_REPLAY_RECORDS_H
#define TESTS_REPLAY_RECORDS_H

#include "daemon/source/perf/streams.h"
#include "libop/base/buf.h"

extern const struct perf_event_attr replay_attr;

/* Appends the record. It takes the fields that opd_perf_decode() would give. */
void replay_encode(const struct perf_event_attr *attr, const struct opd_record *record,
		   struct op_buf *ret);

#endif
