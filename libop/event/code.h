/*
 * The part of a perf_event_attr that says what to count. It stands apart from the kernel's
 * header, which cannot be included beside libpfm4's.
 */
#ifndef OP_EVENT_CODE_H
#define OP_EVENT_CODE_H

#include "libop/base/vec.h"

#define OP_CONFIG_WORDS 3

struct op_event_code {
	uint64_t config[OP_CONFIG_WORDS];
	uint32_t type;
};

#endif
