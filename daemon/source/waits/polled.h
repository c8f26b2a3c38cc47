/*
 * Waits, without BPF, for a command or a process. The kernel's switch records give their times, and
 * a timer looks through /proc at the threads that are blocked; ledger.h joins the two.
 */
#ifndef OPD_SOURCE_WAITS_POLLED_H
#define OPD_SOURCE_WAITS_POLLED_H

#include "daemon/source/perf/waits.h"

/* Even if it fails, `ret` is set, and is to be destroyed. */
OP_MUST_CHECK struct op_error *opd_polled_waits_create(const struct opd_waits_options *options,
						       struct opd_waits **ret);

#endif
