#include "libop/control/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"
#include "libop/store/layout.h"

/* The daemon's loop never blocks, so only one that is stopped or frozen takes so long. */
#define STATUS_TIMEOUT_S 15
#define REAP_WAIT_MS 200
#define NEW_WORKER_WAIT_MS 5000
#define RETRY_INTERVAL_MS 10

struct sockaddr_un op_control_address(int session_dir_fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" OP_CONTROL_SOCKET,
		 session_dir_fd);
	return address;
}

void op_answer_deinit(struct op_answer *answer)
{
	op_vec_deinit(&answer->packet);
}

static struct op_error *connect_error(const char *session_dir)
{
	if (errno == ENOENT || errno == ENOTDIR || errno == ECONNREFUSED)
		return op_error_new(
			ESRCH,
			"no daemon is running in %s; start one with opcontrol --start, or the service with systemctl start oprofiled",
			session_dir);
	if (errno == EACCES || errno == EPERM)
		return op_error_new(
			EACCES,
			"permission denied: the session in %s is private; run this as root, or have its owner name a group of yours with opcontrol --group, which for the service goes with --system",
			session_dir);
	return op_error_errno("cannot reach the daemon in %s", session_dir);
}

static struct op_error *connect_to(const char *session_dir, int *ret_fd, struct ucred *ret_peer)
{
	OP_AUTO_CLOSE int dir_fd = open(session_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir_fd < 0)
		return connect_error(session_dir);

	OP_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = op_control_address(dir_fd);
	struct timeval timeout = { .tv_sec = STATUS_TIMEOUT_S };
	socklen_t size = sizeof(*ret_peer);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, ret_peer, &size))
		return connect_error(session_dir);
	*ret_fd = op_steal_fd(&fd);
	return NULL;
}

static bool wait_readable(int fd, int timeout_ms)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };
	int ready;

	do
		ready = poll(&watched, 1, timeout_ms);
	while (ready < 0 && errno == EINTR);
	return ready > 0;
}

static struct op_error *receive(int fd, const char *session_dir, int timeout_ms,
				struct op_answer *ret)
{
	if (!wait_readable(fd, timeout_ms))
		return op_error_new(
			ETIMEDOUT,
			"the daemon in %s does not answer; if it was suspended, kill -CONT %d wakes it",
			session_dir, ret->daemon.pid);
	op_vec_reserve(&ret->packet, OP_MAX_REPLY_SIZE);

	ssize_t size = recv(fd, ret->packet.items, OP_MAX_REPLY_SIZE, 0);

	/* A daemon that refuses us unheard resets the connection, but its reply is still queued. */
	if (size < 0 && errno == ECONNRESET)
		size = recv(fd, ret->packet.items, OP_MAX_REPLY_SIZE, MSG_DONTWAIT);
	if (size <= 0)
		return op_error_new(
			ESRCH,
			"the daemon in %s ended before it answered; see samples/" OP_DAEMON_LOG
			" there",
			session_dir);
	ret->packet.count = (size_t)size;
	return op_reply_decode(ret->packet.items, ret->packet.count, &ret->reply);
}

/* The daemon leaves the connection for the kernel to close. */
static void wait_for_exit(int fd, int pid_fd, pid_t pid)
{
	wait_readable(pid_fd >= 0 ? pid_fd : fd, -1);
	/* Its pid stays until init collects it, which not every container's init does. */
	for (int i = 0; i < REAP_WAIT_MS && pid > 0 && !kill(pid, 0); i++)
		op_sleep_ns(OP_MILLISECOND);
}

static struct op_error *call(const char *session_dir, const struct op_request *request,
			     struct op_answer *ret)
{
	OP_AUTO_CLOSE int fd = -1;
	OP_AUTO_BUF packet = { 0 };

	op_request_encode(request, &packet);
	if (packet.count > OP_MAX_REQUEST_SIZE)
		return op_error_new(ENAMETOOLONG, "the name is too long; choose a shorter one");
	OP_TRY(connect_to(session_dir, &fd, &ret->daemon));

	bool ends = request->command == OP_COMMAND_SHUTDOWN;
	OP_AUTO_CLOSE int pid_fd = ends ? (int)syscall(SYS_pidfd_open, ret->daemon.pid, 0) : -1;

	if (send(fd, packet.items, packet.count, MSG_NOSIGNAL) < 0 && errno != EPIPE &&
	    errno != ECONNRESET)
		return op_error_errno("cannot reach the daemon in %s", session_dir);
	OP_TRY(receive(fd, session_dir,
		       request->command == OP_COMMAND_STATUS ? STATUS_TIMEOUT_S * 1000 : -1, ret));
	if (ends && ret->reply.ending)
		wait_for_exit(fd, pid_fd, ret->daemon.pid);
	if (ret->reply.code)
		return op_error_new(ret->reply.code, "%s", ret->reply.message);
	return NULL;
}

/* The lock names the daemon's first process, which outlives its workers. */
static bool daemon_lives(const char *session_dir)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/" OP_LOCK_FILE, session_dir);
	OP_AUTO_FREE char *holder = op_file_read_value(AT_FDCWD, path);
	uint64_t pid;

	if (!holder || !op_parse_u64(op_trim(holder), &pid) || pid > INT32_MAX)
		return false;

	OP_AUTO_FREE char *stat = op_proc_read((int32_t)pid, "stat");

	return stat && strstr(stat, " (oprofiled) ") && op_proc_stat_state(stat) != 'Z';
}

struct op_error *op_control_call(const char *session_dir, const struct op_request *request,
				 struct op_answer *ret)
{
	struct op_error *error = call(session_dir, request, ret);

	/* Nobody listens while a worker is being replaced. Any other request follows this one. */
	for (int ms = 0; error && error->code == ESRCH && request->command == OP_COMMAND_STATUS &&
			 ms < NEW_WORKER_WAIT_MS && daemon_lives(session_dir);
	     ms += RETRY_INTERVAL_MS) {
		op_error_destroy(error);
		op_sleep_ns(RETRY_INTERVAL_MS * OP_MILLISECOND);
		error = call(session_dir, request, ret);
	}
	return error;
}
