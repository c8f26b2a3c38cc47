/*
 * The worker's half of a run (see run.h): the session, the recorder and the sampler. The steps come
 * in the order in which they stand here.
 */
#ifndef OPCONTROL_COMMON_RECORDING_H
#define OPCONTROL_COMMON_RECORDING_H

#include "daemon/source/perf/sampler.h"
#include "opcontrol/common/run.h"

struct op_recording {
	const struct op_run *run;
	const struct opd_worker *worker;
	struct op_notifier notifier;

	struct op_writer *writer;
	struct op_string_vec image_filter;
	struct opd_recorder *recorder;
	struct opd_sampler *sampler;
};

void op_recording_deinit(struct op_recording *recording);
#define OP_AUTO_RECORDING OP_CLEANUP(op_recording_deinit) struct op_recording

/* Locks the session, and confines the worker to it and to what `confinement` adds. */
OP_MUST_CHECK struct op_error *op_recording_open(struct op_recording *recording,
						 const char *session_dir,
						 struct op_confinement confinement);
/* What the request decides of `options` is filled in. It tells the supervisor when it is ready. */
OP_MUST_CHECK struct op_error *op_recording_start(struct op_recording *recording,
						  struct opd_recorder_options options,
						  uint64_t flush_interval_ns);
/* Samples until there is an order, which it takes, and then seals the session. */
OP_MUST_CHECK struct op_error *op_recording_run(struct op_recording *recording);

#endif
