/*
 * The rings that hits arrive on: for each channel, one on each CPU, so that a flood in one channel
 * costs no other its hits. BPF programs write to them, or breakpoints are connected to them.
 */
#ifndef PR_RINGS_H
#define PR_RINGS_H

#include "libprobe/arm/gaps.h"
#include "libprobe/arm/request.h"

struct pr_ring {
	struct opd_ring ring;
	uint32_t channel, cpu;
	int fd;
	bool is_brief; /* see struct pr_terms */
	size_t largest; /* of its records so far */
	uint64_t last_hit_ns;
	uint64_t full_ns; /* when it was last found so */
};

/* Starts zeroed, but for the first five. */
struct pr_rings {
	const struct pr_terms *terms;
	struct opd_door *door; /* or NULL */
	int socket_fd; /* for pr_ask() */
	int epoll_fd;
	bool has_loops; /* as in the plan: each turn takes room in a ring */

	OP_VEC(struct pr_ring) all;
};

OP_MUST_CHECK struct op_error *pr_rings_init(struct pr_rings *rings);
void pr_rings_deinit(struct pr_rings *rings);

/* These stand for opd_ring_take() and opd_ring_give_back(). `gaps` may be NULL. */
size_t pr_ring_take(const struct pr_rings *rings, struct pr_ring *ring, struct pr_gaps *gaps);
void pr_ring_give_back(struct pr_ring *ring);

/* What a site's values need of a breakpoint's sample, for pr_terms_attr(). */
uint32_t pr_site_flags(const struct pr_site *site);
/* What BPF wrote in a sample, or without privilege what begins with its event's id. */
struct op_cursor pr_rings_payload(const struct pr_rings *rings, const struct pr_ring *ring,
				  const struct perf_event_header *sample);

/* The channel whose rings the site writes to. */
uint32_t pr_site_channel(const struct pr_site *site);

#endif
