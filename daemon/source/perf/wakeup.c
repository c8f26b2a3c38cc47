#include "daemon/source/perf/wakeup.h"

#include <sys/epoll.h>

#include "libop/base/alloc.h"
#include "libop/base/clock.h"

#define MUTED_NS (10 * OP_MILLISECOND)
/* A filling ring wakes nobody meanwhile, and one of 1 MiB holds 10,000 records. */
#define STORM_MUTED_NS (20 * OP_MILLISECOND)
#define ALERT_NS (2 * OP_SECOND)

static bool watch(const struct opd_wakeup *wakeup, int operation, uint32_t events)
{
	return !epoll_ctl(wakeup->outer_fd, operation, wakeup->fd,
			  &(struct epoll_event){ .events = events });
}

bool opd_wakeup_init(struct opd_wakeup *wakeup, int outer_fd)
{
	*wakeup = (struct opd_wakeup){ .fd = epoll_create1(EPOLL_CLOEXEC), .outer_fd = outer_fd };
	return wakeup->fd >= 0 && watch(wakeup, EPOLL_CTL_ADD, EPOLLIN);
}

void opd_wakeup_listen(struct opd_wakeup *wakeup)
{
	struct epoll_event ready[64];

	while (epoll_wait(wakeup->fd, ready, OP_ARRAY_SIZE(ready), 0) == OP_ARRAY_SIZE(ready))
		continue;
	wakeup->is_storm = wakeup->muted_until_ns;
	if (wakeup->muted_until_ns)
		watch(wakeup, EPOLL_CTL_MOD, EPOLLIN);
	wakeup->muted_until_ns = 0;
}

void opd_wakeup_mute(struct opd_wakeup *wakeup, uint64_t round_time_ns, bool had_new_file)
{
	if (had_new_file)
		wakeup->calm_from_ns = round_time_ns + ALERT_NS;
	if (round_time_ns >= wakeup->calm_from_ns)
		return;
	watch(wakeup, EPOLL_CTL_MOD, 0);
	wakeup->muted_until_ns = round_time_ns + (wakeup->is_storm ? STORM_MUTED_NS : MUTED_NS);
}

bool opd_wakeup_put_off(struct opd_wakeup *wakeup, uint64_t now_ns)
{
	if (wakeup->muted_until_ns || now_ns < wakeup->calm_from_ns)
		return false;
	watch(wakeup, EPOLL_CTL_MOD, 0);
	wakeup->muted_until_ns = now_ns + STORM_MUTED_NS;
	return true;
}
