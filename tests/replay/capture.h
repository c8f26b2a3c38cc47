/* Samples of this very thread, with its registers and stack, taken by a signal and not by perf. */
#ifndef TESTS_REPLAY_CAPTURE_H
#define TESTS_REPLAY_CAPTURE_H

#include "daemon/record/record.h"
#include "libop/base/buf.h"

/* The layout of such samples. */
struct perf_event_attr capture_attr(void);

/* Runs `work` again and again, and appends `count` sample records of it, with no times. */
void capture_samples(void (*work)(void), size_t count, struct op_buf *ret);

/* Work of the kinds that trouble unwinders: callbacks, a signal, the vDSO, stubs and recursion. */
void capture_hard_work(void);

#endif
