/*
 * What several layers ask of /proc. A process can end at any moment, so not finding it is an
 * ordinary result and no error.
 */
#ifndef OP_BASE_PROC_H
#define OP_BASE_PROC_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "libop/base/vec.h"

/* /proc/PID/NAME, as op_file_read_value() gives it. */
char *op_proc_read(int32_t pid, const char *name);

/* As a place on a line: the file-system id of "Uid", or the innermost id of "NStgid". */
#define OP_PROC_LAST UINT_MAX

/*
 * A number on the line `key` of the text of /proc/PID/status: that at `place`, from 0, or the last
 * if the line has fewer. Without one, it returns false and leaves `ret` alone.
 */
bool op_proc_number(const char *status, const char *key, unsigned place, int base, uint64_t *ret);

/*
 * The number at `place` after the name, from 1, in the text of /proc/PID/stat, which may be NULL.
 */
bool op_proc_stat_number(const char *stat, unsigned place, uint64_t *ret);

/* The letter that ps shows for a task's state, from the same text; or 0. */
char op_proc_stat_state(const char *stat);

/*
 * Replaces `ret` with `pid` and then all its descendants, each after its parent. The caller and
 * what it has started are left out, unless `pid` is the caller. A process that starts meanwhile may
 * be missed, so attach to these and then list again, until nothing is new.
 */
void op_proc_list_family(int32_t pid, struct op_u32_vec *ret);

/* The process's root folder, with O_PATH, for op_file_find_in_root(). -1 with errno set. */
int op_proc_open_root(int32_t pid);

/*
 * Where the cgroups that perf_event knows are mounted: on a hierarchy of the first version if one
 * has that controller, or else on the unified one. NULL if there is neither. The caller frees it.
 */
char *op_proc_cgroup_mount(void);

/* Whether the cgroup whose folder is open has been removed. False for -1. */
bool op_cgroup_has_gone(int cgroup_fd);

#endif
