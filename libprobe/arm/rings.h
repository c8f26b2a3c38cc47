/*
 * The rings that hits arrive on: for each channel, one on each CPU, so that a flood in one channel
 * costs no other its hits. BPF programs write to them, or breakpoints are connected to them.
 */
#ifndef PR_RINGS_H
#define PR_RINGS_H

#include "daemon/source/perf/tracking.h"
#include "libprobe/plan/plan.h"

struct pr_ring {
	struct opd_ring ring;
	uint32_t channel, cpu;
	int fd;
};

/* Starts zeroed, but for the first four. */
struct pr_rings {
	const struct pr_plan *plan;
	struct opd_features features;
	uint32_t stack_size; /* 0 without stacks */
	int epoll_fd;

	OP_VEC(struct pr_ring) all;
	OP_VEC(int) maps; /* by channel: its rings by CPU, for BPF */
};

OP_MUST_CHECK struct op_error *pr_rings_init(struct pr_rings *rings);
void pr_rings_deinit(struct pr_rings *rings);

/* What the samples of a site are made of. Without privilege, `site` matters and is not NULL. */
struct perf_event_attr pr_rings_attr(const struct pr_rings *rings, const struct pr_site *site);
/* What BPF wrote in a sample, or without privilege what begins with its event's id. */
struct op_cursor pr_rings_payload(const struct pr_rings *rings,
				  const struct perf_event_header *sample);

/* The channel whose rings the site writes to. */
uint32_t pr_site_channel(const struct pr_site *site);

#endif
