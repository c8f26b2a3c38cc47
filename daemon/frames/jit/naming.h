/* Answers a runtime's open questions, and writes the answers into the current pack. */
#ifndef OPD_FRAMES_JIT_NAMING_H
#define OPD_FRAMES_JIT_NAMING_H

#include "daemon/frames/jit/pages.h"
#include "daemon/frames/jit/runtime.h"

struct opd_naming {
	struct opd_runtime *runtime;
	struct opd_collector *collector;
	const union opd_code_pages *pages;
	uint64_t time_ns;
	bool is_last; /* the process has gone, so its files say all that they will */
	size_t max_open;
};

/* Questions with a location are about this pack; those left open afterwards have none. */
void opd_name_runtime(const struct opd_naming *naming);

#endif
