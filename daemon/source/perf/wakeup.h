/*
 * Wakes the sampler as soon as code is mapped, since a file can be opened for certain only while
 * its process lives. The tracking rings signal every record, into an epoll set of their own. While
 * records keep coming that set is muted and a timer paces the rounds, so a storm of processes costs
 * a bounded number of them.
 */
#ifndef OPD_SOURCE_PERF_WAKEUP_H
#define OPD_SOURCE_PERF_WAKEUP_H

#include <stdbool.h>
#include <stdint.h>

/* In bytes: less than any record of a mapping. */
enum { OPD_TRACKING_WATERMARK = 64 };

struct opd_wakeup {
	int fd; /* the set of the tracking rings, or -1 */
	int outer_fd; /* the sampler's set, which holds that one; borrowed */
	uint64_t muted_until_ns; /* when a round is due at the latest; 0 if it is not muted */
	bool is_storm; /* it was muted when this round began */
};

/* False with errno set. The caller closes `fd` either way. */
bool opd_wakeup_init(struct opd_wakeup *wakeup, int outer_fd);
/* Before the rings are read, so that no later record goes unsignalled. */
void opd_wakeup_listen(struct opd_wakeup *wakeup);
/* After a round that had tracking records. */
void opd_wakeup_mute(struct opd_wakeup *wakeup, uint64_t round_time_ns);

#endif
