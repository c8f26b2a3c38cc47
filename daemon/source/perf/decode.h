/*
 * Decodes the kernel's perf records, whose layout their event's attributes give. Pointers in a
 * decoded record lead into the raw one. They are 8-aligned if it is.
 */
#ifndef OPD_SOURCE_PERF_DECODE_H
#define OPD_SOURCE_PERF_DECODE_H

#include "daemon/record/record.h"

/*
 * Decodes one whole record, but for what its stream knows: `stream`, `event` and a sample's
 * `setup`. Types that nothing here uses get only the common fields. Returns false if the record
 * does not fit its layout.
 */
bool opd_perf_decode(const struct perf_event_attr *attr, const void *bytes, size_t size,
		     struct opd_record *ret);

/* One field of a record that has at least its header; 0 where the layout has none. */
uint64_t opd_perf_record_time(const struct perf_event_attr *attr, const void *bytes, size_t size);
uint64_t opd_perf_record_id(const struct perf_event_attr *attr, const void *bytes, size_t size);

#endif
