/*
 * The events of a perf recording as a session has them: under perf's names, but with the halves of
 * a hybrid CPU's event as one.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_EVENTS_H
#define OPD_SOURCE_IMPORT_PERF_EVENTS_H

#include "daemon/source/import/perf_header.h"
#include "daemon/source/perf/streams.h"

/* Adds a stream for each event, in order, with its ids. */
void opd_perf_add_streams(const struct opd_perf_header *header, struct opd_streams *streams);

#endif
