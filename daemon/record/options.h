/* The choices that sources and the pipeline's stages share. */
#ifndef OPD_RECORD_OPTIONS_H
#define OPD_RECORD_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "libop/base/vec.h"

enum opd_unwind_mode { OPD_UNWIND_DWARF, OPD_UNWIND_FP };

#define OPD_DEFAULT_STACK_DEPTH 512
#define OPD_MAX_STACK_DEPTH 4096

/* What to record of each sample. A zeroed one gives flat counts by application. */
struct opd_collect_options {
	bool separate_thread;
	bool separate_cpu;
	bool keep_idle; /* the idle routines too; an idle CPU's other work always is kept */
	uint32_t stack_depth; /* the most frames kept; 0 for no stacks */
	enum opd_unwind_mode unwind;
	bool keep_code; /* save the sampled pages of anonymous code */
	bool conceals_kernel; /* where it lies: see track/kernel.h */
	/* Paths or globs: keep only samples in, or of, these programs and libraries. Borrowed. */
	struct op_string_vec image_filter;
	/* The grain of time within a pack; 0 makes each pack one window. */
	uint64_t window_ns;
};

#endif
