/*
 * Samples that the kernel discards because a BPF program is attached to their event. It lets no
 * tracing program interrupt another, or a system call that is using a BPF map, and it keeps no
 * count of the samples that fall there (bpf_overflow_handler() in kernel/events/core.c).
 *
 * So the program reads the event's count at each run. If that has gone on by three periods since
 * its last run, two samples were due in between. A CPU that was stalled, as by a hypervisor, leaves
 * such a gap too, but of any length, while a skip leaves a whole number of periods. Gaps are taken
 * for skips only where most of them are such.
 */
#ifndef OPD_SOURCE_PERF_SKIPS_H
#define OPD_SOURCE_PERF_SKIPS_H

#include "daemon/source/bpf/object.h"
#include "daemon/source/perf/plan.h"

struct opd_skips;

/* For the programs of that object and of those that borrow from it. NULL if it cannot be had. */
struct opd_skips *opd_skips_create(const struct bpf_object *object);
void opd_skips_destroy(struct opd_skips *skips);

/*
 * Tells the programs of the plan's events. `has_idle_gaps` says that the events count while a CPU
 * idles, and that the programs do not hear of that.
 */
void opd_skips_expect(struct opd_skips *skips, const struct opd_plan *plan, bool has_idle_gaps);
/* By event, those on a CPU since the last time. Events of one period share them evenly. */
void opd_skips_take(struct opd_skips *skips, uint32_t cpu, uint64_t ret[OP_MAX_EVENTS]);

#endif
