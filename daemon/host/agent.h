/* The file of the JVMTI agent, which JVMs are told to load. */
#ifndef OPD_HOST_AGENT_H
#define OPD_HOST_AGENT_H

#include "libop/base/file.h"

#define OPD_AGENT_NAME "libjvmti_oprofile.so"

/* Its real path: in this program's build tree, its installation wherever that now is, or LIBDIR. */
OP_MUST_CHECK struct op_error *opd_agent_find(char **ret);
/* Whether a library can be loaded from the file system that holds this descriptor. */
bool opd_agent_may_run_from(int fd);
/* Makes a new file that anyone may read. */
OP_MUST_CHECK struct op_error *opd_agent_write_copy(const struct op_buf *agent, int dir_fd,
						    const char *name);
OP_MUST_CHECK struct op_error *opd_agent_read(const char *path, struct op_buf *ret);

#endif
