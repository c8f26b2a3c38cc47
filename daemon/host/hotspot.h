/*
 * HotSpot's attach protocol, as far as loading the agent. It changes its process's effective user
 * to the JVM's, and blocks, so it is for a helper process that has a time limit.
 */
#ifndef OPD_HOST_HOTSPOT_H
#define OPD_HOST_HOTSPOT_H

#include <stdint.h>

#include "libop/base/error.h"

/* It is success if the JVM has a jitdump already. ESRCH if the JVM has gone. */
OP_MUST_CHECK struct op_error *opd_hotspot_attach(int32_t pid, int pid_fd);

#endif
