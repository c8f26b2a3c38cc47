/*
 * The tracking event counts nothing, and brings the records of processes, mappings, cgroups and
 * generated kernel code. It has a ring of its own on each CPU, so that a flood of samples cannot
 * cost the records that give samples their names.
 */
#ifndef OPD_SOURCE_PERF_TRACKING_H
#define OPD_SOURCE_PERF_TRACKING_H

#include "daemon/source/perf/ring.h"
#include "daemon/source/perf/streams.h"

/* What this kernel offers beyond the oldest that will do. */
struct opd_features {
	bool lost_count; /* PERF_FORMAT_LOST */
	bool cgroup;
	bool ksymbol; /* and asking for those records spoils nobody else's */
	bool openat2;
};

struct opd_features opd_features_probe(void);
/* Notes in the account what the profile will lack for want of any of them. */
void opd_features_note(const struct opd_features *features, struct opd_pipeline *pipeline);

/*
 * Adds what every event of one pipeline must share: the clock, and the time on all its records. It
 * starts disabled, and reads as a struct opd_totals.
 */
void opd_attr_prepare(struct perf_event_attr *attr, const struct opd_features *features);

/* The caller adds inheritance and a watermark. */
struct perf_event_attr opd_tracking_attr(const struct opd_features *features);

struct opd_totals {
	uint64_t value, enabled_ns, running_ns;
	uint64_t lost; /* 0 without `lost_count` */
};

bool opd_totals_read(int fd, struct opd_totals *ret);

#endif
