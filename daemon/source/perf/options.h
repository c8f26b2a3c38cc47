/* What the sampler is to sample, and how. */
#ifndef OPD_SOURCE_PERF_OPTIONS_H
#define OPD_SOURCE_PERF_OPTIONS_H

#include "daemon/collect/recorder.h"
#include "daemon/source/perf/target.h"
#include "libop/event/event.h"

#define OPD_DEFAULT_FLUSH_INTERVAL_S 10
#define OPD_DEFAULT_STACK_SIZE 32768
#define OPD_MAX_STACK_SIZE 65528

struct opd_grant;
struct opd_waits;
struct opd_waits_options;

struct opd_sampler_options {
	struct opd_target target;
	const struct op_event_list *events; /* outlives the sampler */
	/*
	 * These two outlive it too. The grant is for the same events, and the door leads to its
	 * opener.
	 */
	const struct opd_grant *grant;
	struct opd_door *door;
	uint32_t stack_depth; /* these two as the recorder has them */
	enum opd_unwind_mode unwind;
	uint32_t stack_size; /* bytes copied for DWARF unwinding; 0 is the default */
	size_t ring_size; /* a hint, in bytes for each CPU; 0 is the default */
	uint64_t flush_interval_ns; /* 0 is the default, whose first flush comes sooner */
	struct opd_recorder *recorder; /* outlives the sampler */
	struct op_notifier notifier;
	/* Needed if the events have off-cpu; see waits.h. */
	struct op_error *(*create_waits)(const struct opd_waits_options *options,
					 struct opd_waits **ret);
};

#endif
