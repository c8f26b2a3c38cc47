/*
 * A source of the event off-cpu, as the sampler drives it. There are two, in daemon/source/waits:
 * hooked.h, with BPF, and polled.h, without. A wait's sample has the time of its end, and its
 * length as the weight.
 */
#ifndef OPD_SOURCE_PERF_WAITS_H
#define OPD_SOURCE_PERF_WAITS_H

#include "daemon/source/perf/options.h"

/* Marks the one descriptor of a source, in the sampler's epoll set, that needs no round. */
#define OPD_WAITS_TIMER UINT64_C(0x77616974)

struct opd_waits_options {
	const struct opd_sampler_options *sampler; /* outlives the source */
	const struct op_event *event;
	int epoll_fd;
};

struct opd_waits {
	void (*start)(struct opd_waits *waits);
	void (*stop)(struct opd_waits *waits);
	/* These two go before and after the release of each round. */
	void (*take)(struct opd_waits *waits);
	void (*give_back)(struct opd_waits *waits);
	/* At the end of a window, which is just past: counts the waits that go on, up to there. */
	void (*sweep)(struct opd_waits *waits, uint64_t end_ns, bool is_last);
	/* When its timer is readable. NULL if it has none. */
	void (*tick)(struct opd_waits *waits);
	void (*destroy)(struct opd_waits *waits);
};

#endif
