/*
 * Waits, from the BPF programs of daemon/source/bpf/waits.bpf.c.
 *
 * A wait that ends comes through a ring, with its stack. One that is still going on at a flush is
 * found by the sweep, and its stack is read from outside. Each gives the wait's whole length so
 * far, so what earlier sweeps have counted is taken off. A wait from 1 s to 25 s, with flushes
 * every 10 s, is thus counted as 9 s, 10 s and 5 s.
 */
#ifndef OPD_SOURCE_WAITS_HOOKED_H
#define OPD_SOURCE_WAITS_HOOKED_H

#include "daemon/source/perf/waits.h"

/* The grant has the hooks. Even if it fails, `ret` is set, and is to be destroyed. */
OP_MUST_CHECK struct op_error *opd_hooked_waits_create(const struct opd_waits_options *options,
						       struct opd_waits **ret);

#endif
