/*
 * Wakes the sampler as soon as code is mapped, since a file can be opened for certain only while
 * its process lives. The tracking rings signal every record, into an epoll set of their own. While
 * records keep coming that set is muted and a timer paces the rounds, so a storm of processes costs
 * a bounded number of them.
 *
 * Most processes map only files that have been seen before, and waking is much of the cost of
 * leaving the sampler on. So once no file has been new for a while, the first record only mutes the
 * set, and one round a little later takes all that a process maps as it starts.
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
	uint64_t calm_from_ns; /* rounds may be put off from then on */
};

/* False with errno set. The caller closes `fd` either way. */
bool opd_wakeup_init(struct opd_wakeup *wakeup, int outer_fd);
/* Before the rings are read, so that no later record goes unsignalled. */
void opd_wakeup_listen(struct opd_wakeup *wakeup);
/* After a round that had tracking records. */
void opd_wakeup_mute(struct opd_wakeup *wakeup, uint64_t round_time_ns, bool had_new_file);
/* On waking for tracking records alone. If this is true, a round is due by `muted_until_ns`. */
bool opd_wakeup_put_off(struct opd_wakeup *wakeup, uint64_t now_ns);

#endif
