/*
 * A profile's processes. Each life of a process is one group, however its contexts differ, and so
 * are all the processes of an application that were too small to be recorded apart.
 */
#ifndef PP_QUERY_PROCESSES_H
#define PP_QUERY_PROCESSES_H

#include "libpp/query/profile.h"

/* Appends the group of each context. */
void pp_group_processes(struct pp_profile *profile, struct op_u32_vec *ret);

/* Whether any count is of a process that was recorded apart. */
bool pp_has_processes(const struct op_pack *pack);

#endif
