/*
 * Deferred call chains (attr.defer_callchain; Linux commit c69993ecdd4d). A sample's chain then
 * ends in a mark and a cookie where its user part would be. That part is walked once, as the thread
 * returns to user space, and comes in a record of its own with the same cookie.
 *
 * The thread may sleep in between for any time, and wake on another CPU, whose ring perf may copy
 * first. So whichever of the two comes first in the file waits here for the other. A sample whose
 * chain never comes goes on with its mark, by which the pipeline knows that its stack is cut.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_DEFERRED_H
#define OPD_SOURCE_IMPORT_PERF_DEFERRED_H

#include "daemon/source/perf/decode.h"
#include "libop/base/buf.h"
#include "libop/base/table.h"

/* The most addresses that the kernel defers: a page, less its header. */
#define OPD_PERF_MAX_DEFERRED_FRAMES 510

struct opd_perf_deferred {
	struct opd_perf_cookie *cookies; /* a hash table, the oldest first */
	size_t held_size;
	uint64_t round;
	OP_TABLE(int32_t) exited, exited_before; /* threads, in this round and in the last */
};

bool opd_perf_defers_chains(const struct perf_event_attr *attr);

/* Takes one record of the kernel's, laid out by `attr`. Appends those that are ready to `ret`. */
void opd_perf_deferred_add(struct opd_perf_deferred *deferred, const struct perf_event_attr *attr,
			   const uint8_t *bytes, size_t size, struct op_buf *ret);
/* Ends one of perf's passes, and appends the samples of threads that ended without their chain. */
void opd_perf_deferred_end_round(struct opd_perf_deferred *deferred, struct op_buf *ret);
/* Appends every sample that still waits, and frees everything. */
void opd_perf_deferred_finish(struct opd_perf_deferred *deferred, struct op_buf *ret);

#endif
