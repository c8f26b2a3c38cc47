/*
 * Finding a process's perf map and jitdumps. A file is taken only if it is regular, was reached
 * through no link, belongs to the process's user or to root, and is not left over from an earlier
 * process with that pid. So no other user can give a process names.
 */
#ifndef OPD_FRAMES_JIT_LOCATE_H
#define OPD_FRAMES_JIT_LOCATE_H

#include <sys/types.h>

#include "daemon/track/maps.h"
#include "libop/base/error.h"

/* What is known of a process. It outlives the process, whose files may be written as it exits. */
struct opd_jit_owner {
	const struct opd_host *host;
	int32_t pid, tid, parent_pid;
	int32_t inner_pid; /* in its own namespace; 0 until it has been seen */
	uid_t uid;
	bool is_alive, was_seen_alive;
	bool shares_our_tmp;
	uint64_t began_wall_ns; /* 0 if unknown */
};

/* Brings it up to date from the host. */
void opd_jit_owner_refresh(struct opd_jit_owner *owner);

/* Each gives -1 and no error where there is simply no such file. */
OP_MUST_CHECK struct op_error *opd_jit_open_in_tmp(const struct opd_jit_owner *owner,
						   const char *path, int *ret_fd);
OP_MUST_CHECK struct op_error *opd_jit_open_mapped(const struct opd_jit_owner *owner,
						   const struct opd_mapping *mapping, int *ret_fd);

#endif
