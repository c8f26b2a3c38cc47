/*
 * The worker's door to the system: whatever takes privilege, or could hang, is asked of the opener
 * through it. Any thread may ask. A NULL door does the work in the calling thread, with no limits.
 *
 * A request that finds the opener asleep for too long, as on a dead mount, fails with ETIMEDOUT. So
 * does every request for the same `place` until that one has been answered; others go on.
 *
 * Those that return a descriptor return -1 with errno set if they fail.
 */
#ifndef OPD_HOST_DOOR_H
#define OPD_HOST_DOOR_H

#include <stdatomic.h>

#include "daemon/host/host.h"
#include "daemon/host/opener.h"
#include "libop/base/buf.h"
#include "libop/event/open.h"

struct opd_door;

enum opd_pulse_thread { OPD_PULSE_RINGS, OPD_PULSE_IMAGES, OPD_PULSE_THREADS };

/* Each is odd while its thread may be reading a file, so that another process can see it hang. */
struct opd_pulse {
	atomic_uint beats[OPD_PULSE_THREADS];
};

/* Takes a socket that the opener in process `opener_pid` serves. */
struct opd_door *opd_door_create(int socket_fd, pid_t opener_pid, struct opd_pulse *pulse);
/* One that has this opener answer in the thread that asks. */
struct opd_door *opd_door_create_in_place(struct opd_opener *opener);
void opd_door_destroy(struct opd_door *door);
OP_DEFINE_AUTO(opd_door)

/*
 * For a worker that is a process, and would rather wait than go without a file: makes the door its
 * op_file_proxy, and no request times out any more.
 */
void opd_door_become_proxy(struct opd_door *door);

/* Returns once the opener is not stopped, so that SIGSTOP to a recorder stops both its halves. */
void opd_door_await_opener(struct opd_door *door);
/* Goes before and after work that reads files. */
void opd_door_beat(struct opd_door *door, enum opd_pulse_thread thread);

/* `place` is any number that stands for what could hang, or 0 to wait for as long as it takes. */
int opd_door_ask(struct opd_door *door, struct opd_request *request, int given_fd, uint64_t place,
		 struct opd_reply *reply);

/* As op_perf_open(). A cgroup is the target's, whatever `scope.pid` is. */
int opd_door_open_event(struct opd_door *door, const struct perf_event_attr *attr,
			struct op_perf_scope scope);
/*
 * Maps an event's ring with its control page, whatever our limit on locked memory; or MAP_FAILED.
 */
void *opd_door_map_ring(struct opd_door *door, int event_fd, size_t size);

int opd_door_open_proc(struct opd_door *door, const char *format, ...) OP_PRINTF(2, 3);
/* Appends all of an entry of /proc, or as much as `max_size`. */
void opd_door_read_proc(struct opd_door *door, const char *path, size_t max_size,
			struct op_buf *ret);
/* False with errno set. */
bool opd_door_read_link(struct opd_door *door, const char *path, char ret[PATH_MAX]);

/*
 * What that link of /proc/PID/map_files would say, without asking the opener each time. False says
 * nothing: the link is then to be read. It needs Linux 6.11, and is for one thread alone.
 */
bool opd_door_query_mapping(struct opd_door *door, int32_t pid, uint64_t start, uint64_t end,
			    char ret[PATH_MAX]);

/* Anything but a regular file fails with EINVAL, and one that cannot be code with EPERM. */
int opd_door_open_file(struct opd_door *door, const struct opd_file_request *file);
/* Whether a file that was opened some time ago can be read now without hanging. Cheap if local. */
bool opd_door_may_read(struct opd_door *door, int fd);

#endif
