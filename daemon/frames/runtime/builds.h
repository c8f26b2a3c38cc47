/* Which mapped files are runtimes. Each file is inspected once, and equal builds are one. */
#ifndef OPD_FRAMES_RUNTIME_BUILDS_H
#define OPD_FRAMES_RUNTIME_BUILDS_H

#include "daemon/frames/runtime/runtime.h"
#include "daemon/track/files.h"

struct opd_inspected_image {
	uint64_t serial;

	const struct opd_vm_build *build; /* NULL if it is no runtime */
	struct op_segment text; /* its first executable segment */
};

/* It starts zeroed. */
struct opd_builds {
	OP_VEC(struct opd_vm_build *) all; /* a plan's tag is one more than its place here */
	OP_TABLE(struct opd_inspected_image) images;
};

void opd_builds_deinit(struct opd_builds *builds);

/* Whether its name makes a mapping of a process that runs `program` worth a look. */
bool opd_may_be_runtime(const struct opd_mapping *mapping, const char *program);
/* NULL unless the mapping is a runtime's code. A build lasts as long as `builds` does. */
const struct opd_vm_build *opd_builds_find(struct opd_builds *builds, struct opd_files *files,
					   int32_t tid, const struct opd_mapping *mapping,
					   uint64_t *ret_bias);

#endif
