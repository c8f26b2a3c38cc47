#include "daemon/host/door.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/base/proc.h"
#include "libop/base/procmap.h"
#include "libop/base/table.h"
#include "libop/base/text.h"

enum {
	MAX_CHANNELS = 32,
	LOOK_INTERVAL_MS = 40,
	/* The opener has hung if it is found asleep this many times in a row. */
	LOOKS_ASLEEP = 3,
	MAX_OPEN_MAPS = 256,
	STOP_LOOK_INTERVAL_MS = 80,
};

/* Questions that are this close together are of one round. */
#define ONE_ROUND_NS (5 * OP_MILLISECOND)

/*
 * The file `maps` of a process, which stays open while that is asked about. Most processes are
 * asked about only as they start, so it is not opened in the first round.
 */
struct open_maps {
	int32_t pid;
	int fd; /* or -1 */
	uint64_t first_ns, used_ns;
};

/* A socket, and the opener's thread behind it. It carries one request at a time. */
struct channel {
	int fd;
	pid_t thread_id;
	bool is_taken;
	uint64_t hung_place; /* of a request that was given up on, and is still unanswered; or 0 */
};

struct opd_door {
	struct opd_opener *in_place; /* or else: */
	pid_t opener_pid;
	struct opd_pulse *pulse;
	bool is_patient;
	pthread_mutex_t lock;
	struct channel first; /* only opens the others, so it never hangs */
	struct channel channels[MAX_CHANNELS];
	size_t channel_count;
	OP_TABLE(uint64_t) remote_devices;
	OP_VEC(struct open_maps) maps;
	bool cannot_query;
	int opener_stat_fd; /* of its first thread, or -1 */
	uint64_t next_look_ns; /* at whether the opener is stopped */
};

static bool channel_init(struct channel *channel, int socket_fd)
{
	int none;

	*channel = (struct channel){ .fd = socket_fd };
	return opd_message_receive(socket_fd, &channel->thread_id, sizeof(pid_t), &none);
}

struct opd_door *opd_door_create_in_place(struct opd_opener *opener)
{
	struct opd_door *door = op_new(struct opd_door);

	door->in_place = opener;
	door->first.fd = door->opener_stat_fd = -1;
	pthread_mutex_init(&door->lock, NULL);
	return door;
}

static int open_stat(pid_t opener_pid, pid_t thread_id)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/%d/task/%d/stat", opener_pid, thread_id);

	return open(path, O_RDONLY | O_CLOEXEC);
}

struct opd_door *opd_door_create(int socket_fd, pid_t opener_pid, struct opd_pulse *pulse)
{
	struct opd_door *door = opd_door_create_in_place(NULL);

	door->opener_pid = opener_pid;
	door->pulse = pulse;
	if (opener_pid != getpid())
		door->opener_stat_fd = open_stat(opener_pid, opener_pid);
	channel_init(&door->first, socket_fd);
	return door;
}

void opd_door_destroy(struct opd_door *door)
{
	if (!door)
		return;
	for (size_t i = 0; i < door->channel_count; i++)
		close(door->channels[i].fd);
	op_cleanup_close(&door->first.fd);
	op_cleanup_close(&door->opener_stat_fd);
	op_for_each (maps, &door->maps)
		op_cleanup_close(&maps->fd);
	op_vec_deinit(&door->maps);
	op_table_deinit(&door->remote_devices);
	pthread_mutex_destroy(&door->lock);
	free(door);
}

void opd_door_beat(struct opd_door *door, enum opd_pulse_thread thread)
{
	if (door && door->pulse)
		door->pulse->beats[thread]++;
}

static int receive(const struct channel *channel, struct opd_reply *reply)
{
	int fd;

	if (!opd_message_receive(channel->fd, reply, sizeof(*reply), &fd))
		*reply = (struct opd_reply){ .error = EPIPE };
	return fd;
}

static bool has_answered(const struct channel *channel, int timeout_ms)
{
	return poll(&(struct pollfd){ channel->fd, POLLIN }, 1, timeout_ms) > 0;
}

static struct channel *add_channel(struct opd_door *door)
{
	struct opd_request request = { .kind = OPD_OPEN_CHANNEL };
	struct opd_reply reply;

	if (door->channel_count == MAX_CHANNELS ||
	    !opd_message_send(door->first.fd, &request, sizeof(request), -1))
		return NULL;

	OP_AUTO_CLOSE int fd = receive(&door->first, &reply);

	if (fd < 0 || !channel_init(&door->channels[door->channel_count], fd))
		return NULL;
	op_steal_fd(&fd);
	return &door->channels[door->channel_count++];
}

/* NULL if that place still hangs. Late answers are thrown away on the way. */
static struct channel *take_channel(struct opd_door *door, uint64_t place)
{
	struct channel *found = NULL;
	struct opd_reply late;
	bool hangs = false;

	pthread_mutex_lock(&door->lock);
	for (struct channel *channel = door->channels + door->channel_count;
	     channel-- > door->channels;) {
		if (channel->hung_place && has_answered(channel, 0)) {
			op_cleanup_close(&(int){ receive(channel, &late) });
			channel->hung_place = 0;
		}
		hangs |= place && channel->hung_place == place;
		if (!channel->is_taken && !channel->hung_place)
			found = channel;
	}
	found = hangs ? NULL : found ?: add_channel(door);
	if (found)
		found->is_taken = true;
	pthread_mutex_unlock(&door->lock);
	return found;
}

static void give_back_channel(struct opd_door *door, struct channel *channel, uint64_t hung_place)
{
	pthread_mutex_lock(&door->lock);
	channel->is_taken = false;
	channel->hung_place = hung_place;
	pthread_mutex_unlock(&door->lock);
}

/* The letter that ps shows for a thread of the opener, or 0. */
static char state_in(int stat_fd)
{
	char stat[64] = "";

	return op_proc_stat_state(pread(stat_fd, stat, sizeof(stat) - 1, 0) > 0 ? stat : NULL);
}

void opd_door_await_opener(struct opd_door *door)
{
	uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

	if (now_ns < door->next_look_ns)
		return;
	door->next_look_ns = now_ns + STOP_LOOK_INTERVAL_MS * OP_MILLISECOND;
	while (door->opener_stat_fd >= 0 && state_in(door->opener_stat_fd) == 'T')
		poll(NULL, 0, LOOK_INTERVAL_MS);
}

/* The opener may wait long for a CPU, or be stopped, and neither is a reason to give up. */
static bool await_answer(const struct opd_door *door, const struct channel *channel)
{
	for (int looks = 0; !has_answered(channel, LOOK_INTERVAL_MS);) {
		OP_AUTO_CLOSE int stat_fd = open_stat(door->opener_pid, channel->thread_id);
		char state = state_in(stat_fd);

		looks = state == 'R' || state == 'T' || state == 't' ? 0 : looks + 1;
		if (looks == LOOKS_ASLEEP)
			return false;
	}
	return true;
}

int opd_door_ask(struct opd_door *door, struct opd_request *request, int given_fd, uint64_t place,
		 struct opd_reply *reply)
{
	struct opd_opener unlimited = { .samples_machine = true, .cgroup_fd = -1, .filter_fd = -1 };
	struct opd_opener *in_place = door ? door->in_place : &unlimited;
	struct channel *channel = in_place ? NULL : take_channel(door, place);
	int fd = -1;

	reply->error = ETIMEDOUT;
	if (in_place) {
		fd = opd_opener_answer(in_place, request, given_fd, reply);
	} else if (channel) {
		bool was_sent = opd_message_send(channel->fd, request, sizeof(*request), given_fd);
		bool hangs = was_sent && place && !door->is_patient && !await_answer(door, channel);

		if (was_sent && !hangs)
			fd = receive(channel, reply);
		give_back_channel(door, channel, hangs ? place : 0);
	}
	errno = reply->error;
	return fd;
}

int opd_door_open_event(struct opd_door *door, const struct perf_event_attr *attr,
			struct op_perf_scope scope)
{
	struct opd_request request = { OPD_OPEN_EVENT, scope.pid, scope.cpu, scope.cgroup,
				       .attr = *attr };
	struct opd_reply reply;

	return opd_door_ask(door, &request, -1, 0, &reply);
}

/* The kernel counts a ring against whoever maps it first. */
void *opd_door_map_ring(struct opd_door *door, int event_fd, size_t size)
{
	struct opd_request request = { OPD_LEND_RING, .number = size };
	struct opd_reply reply;
	/* Writable, or the kernel would overwrite records that have not been read. */
	void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, event_fd, 0);
	struct channel *channel = door && !door->in_place && ring == MAP_FAILED && errno == EPERM ?
					  take_channel(door, 0) :
					  NULL;

	if (!channel)
		return ring;
	if (opd_message_send(channel->fd, &request, sizeof(request), event_fd))
		receive(channel, &reply);
	ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, event_fd, 0);

	int failure = errno;

	request.number = 0;
	if (opd_message_send(channel->fd, &request, sizeof(request), -1))
		receive(channel, &reply);
	give_back_channel(door, channel, 0);
	errno = failure;
	return ring;
}

/* Whatever hangs, its neighbours in the folder are likely to hang too. */
static uint64_t folder_of(const char *path)
{
	return op_hash64(path, (size_t)(op_basename(path) - path)) | 1;
}

int opd_door_open_proc(struct opd_door *door, const char *format, ...)
{
	struct opd_request request = { OPD_OPEN_PROC };
	struct opd_reply reply;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(request.path, sizeof(request.path), format, arguments);
	va_end(arguments);
	return opd_door_ask(door, &request, -1, folder_of(request.path), &reply);
}

void opd_door_read_proc(struct opd_door *door, const char *path, size_t max_size,
			struct op_buf *ret)
{
	OP_AUTO_CLOSE int fd = opd_door_open_proc(door, "%s", path);
	char chunk[4096];

	for (ssize_t got; ret->count < max_size && (got = read(fd, chunk, sizeof(chunk))) > 0;)
		op_buf_append(ret, chunk, (size_t)got);
}

bool opd_door_read_link(struct opd_door *door, const char *path, char ret[PATH_MAX])
{
	struct opd_request request = { OPD_READ_LINK };
	struct opd_reply reply;

	snprintf(request.path, sizeof(request.path), "%s", path);
	opd_door_ask(door, &request, -1, folder_of(path), &reply);
	snprintf(ret, PATH_MAX, "%s", reply.error ? "" : reply.text);
	errno = reply.error;
	return !reply.error;
}

/*
 * A process that has been asked about for long is likely to be asked about again, however seldom it
 * is sampled, as one of a pool of workers is. Most others have ended.
 */
static bool is_idle(const struct open_maps *maps, uint64_t now_ns)
{
	uint64_t served_ns = maps->used_ns - maps->first_ns;

	return now_ns - maps->used_ns > OP_MIN(2 * (OP_SECOND + served_ns), OP_MINUTE);
}

/* Closes those that are idle on the way. NULL if there is no room for another. */
static struct open_maps *maps_of(struct opd_door *door, int32_t pid)
{
	uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

	for (size_t i = door->maps.count; i--;) {
		struct open_maps *maps = &door->maps.items[i];

		if (is_idle(maps, now_ns)) {
			op_cleanup_close(&maps->fd);
			*maps = door->maps.items[--door->maps.count];
		} else if (maps->pid == pid) {
			maps->used_ns = now_ns;
			if (maps->fd < 0 && now_ns - maps->first_ns > ONE_ROUND_NS)
				maps->fd =
					opd_door_open_proc(door, "/proc/%d/task/%d/maps", pid, pid);
			return maps;
		}
	}
	if (door->maps.count == MAX_OPEN_MAPS)
		return NULL;
	op_vec_push(&door->maps, { pid, -1, now_ns, now_ns });
	return &door->maps.items[door->maps.count - 1];
}

bool opd_door_query_mapping(struct opd_door *door, int32_t pid, uint64_t start, uint64_t end,
			    char ret[PATH_MAX])
{
	struct open_maps *maps =
		door && !door->in_place && !door->cannot_query ? maps_of(door, pid) : NULL;
	struct op_procmap_query query = { .size = sizeof(query),
					  .query_addr = start,
					  .name_size = PATH_MAX,
					  .name_addr = (uintptr_t)ret };

	ret[0] = '\0';
	if (!maps || maps->fd < 0)
		return false;
	if (!ioctl(maps->fd, OP_PROCMAP_QUERY, &query))
		return query.start == start && query.end == end;
	/* The file stays with the address space that it was opened for, which an exec ends. */
	door->cannot_query = errno == ENOTTY;
	op_cleanup_close(&maps->fd);
	return false;
}

int opd_door_open_file(struct opd_door *door, const struct opd_file_request *file)
{
	struct opd_request request = { OPD_OPEN_FILE, .refuses_link = file->refuses_link,
				       .owners = file->owners };
	struct opd_reply reply;

	if (snprintf(request.path, sizeof(request.path), "%s", file->path) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return -1;
	}

	int fd = opd_door_ask(door, &request, file->root_fd, file->device ?: folder_of(file->path),
			      &reply);

	if (door && fd >= 0 && reply.is_remote) {
		pthread_mutex_lock(&door->lock);
		op_set_id(&door->remote_devices, reply.device);
		pthread_mutex_unlock(&door->lock);
	}
	return fd;
}

static int find_path(void *door, int dir_fd, const char *path, int flags)
{
	struct opd_request request = { OPD_FIND_PATH, .refuses_link = !!(flags & O_NOFOLLOW) };
	struct opd_reply reply;

	snprintf(request.path, sizeof(request.path), "%s", path);
	return opd_door_ask(door, &request, dir_fd, 0, &reply);
}

static int reopen_file(void *door, int path_fd)
{
	struct opd_request request = { OPD_REOPEN_FILE };
	struct opd_reply reply;

	return opd_door_ask(door, &request, path_fd, 0, &reply);
}

void opd_door_become_proxy(struct opd_door *door)
{
	door->is_patient = true;
	op_file_set_proxy((struct op_file_proxy){ find_path, reopen_file, door });
}

bool opd_door_may_read(struct opd_door *door, int fd)
{
	struct opd_request request = { OPD_PROBE_FILE };
	struct opd_reply reply;
	struct statx status;
	uint64_t device = 0;

	if (!door)
		return true;
	pthread_mutex_lock(&door->lock);
	if (door->remote_devices.count &&
	    !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status))
		device = makedev(status.stx_dev_major, status.stx_dev_minor);

	bool is_remote = op_set_find(&door->remote_devices, device) != OP_NONE;

	pthread_mutex_unlock(&door->lock);
	if (is_remote)
		opd_door_ask(door, &request, fd, device, &reply);
	return !is_remote || reply.error != ETIMEDOUT;
}
