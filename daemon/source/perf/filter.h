/*
 * A filter in the kernel for events that watch whole CPUs: it lets through the samples of one
 * family of tasks, and discards the rest before their stacks are copied or anything is written.
 *
 * A BPF map holds the family. The threads that it begins with are there by id, until they exit.
 * Every task that a member starts is added by the address of its task_struct, before it first runs,
 * and is taken out when that is freed. So no reused id admits a stranger, no exec sheds a member,
 * and nothing depends on the layout of the kernel's structures.
 */
#ifndef OPD_SOURCE_PERF_FILTER_H
#define OPD_SOURCE_PERF_FILTER_H

#include "daemon/source/bpf/object.h"
#include "daemon/source/perf/target.h"

struct opd_filter;

/* For a command or a process. It takes CAP_BPF and CAP_PERFMON, or CAP_SYS_ADMIN. */
OP_MUST_CHECK struct op_error *opd_filter_create(const struct opd_target *target,
						 struct opd_filter **ret);
void opd_filter_destroy(struct opd_filter *filter);
OP_DEFINE_AUTO(opd_filter)

/* Its program for perf events is to be attached to each event, before that is enabled. */
const struct bpf_object *opd_filter_object(const struct opd_filter *filter);

#endif
