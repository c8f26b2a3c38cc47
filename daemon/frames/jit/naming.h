/* Answers a process's open questions, and writes the answers into the current pack. */
#ifndef OPD_FRAMES_JIT_NAMING_H
#define OPD_FRAMES_JIT_NAMING_H

#include "daemon/frames/jit/pages.h"
#include "daemon/frames/jit/process.h"

struct opd_naming {
	struct opd_jit_process *jitted;
	struct op_pack *pack;
	struct op_string_vec *notes;
	const union opd_code_pages *pages;
	bool is_last; /* the process has gone, so its files say all that they will */
	size_t max_open;
};

/* Questions with a location are about this pack; those left open afterwards have none. */
void opd_jit_name_process(const struct opd_naming *naming);

#endif
