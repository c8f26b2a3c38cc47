#include "daemon/host/hotspot.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "daemon/host/agent.h"
#include "daemon/host/jvm.h"
#include "libop/base/clock.h"
#include "libop/base/text.h"

enum { PAUSE_US = 10 * 1000, REPLY_SECONDS = 20, MAX_REPLY = 400 };

#define WAIT_NS (10 * OP_SECOND)

struct visit {
	struct opd_jvm jvm;
	int pid_fd, tmp_fd, socket_fd;
	char *agent_path;
	struct stat agent_status;
	struct op_buf agent;
};

static void visit_deinit(struct visit *visit)
{
	opd_jvm_deinit(&visit->jvm);
	op_cleanup_close(&visit->tmp_fd);
	op_cleanup_close(&visit->socket_fd);
	free(visit->agent_path);
	op_vec_deinit(&visit->agent);
}

/* Sending 0 only asks whether it lives. */
static bool send_signal(const struct visit *visit, int number)
{
	return syscall(SYS_pidfd_send_signal, visit->pid_fd, number, NULL, 0) == 0;
}

/* The real user stays ours, so that the JVM's can neither stop this process nor read it. */
static struct op_error *become_owner(const struct opd_jvm *jvm)
{
	if (geteuid() == jvm->uid && getegid() == jvm->gid)
		return NULL;
	if (setgroups(0, NULL) < 0 || setegid(jvm->gid) < 0 || seteuid(jvm->uid) < 0)
		return op_error_errno("cannot act as its user, %u", jvm->uid);
	return NULL;
}

/* False unless this very JVM listens. */
static bool connect_to_listener(struct visit *visit)
{
	OP_AUTO_FREE char *name = op_asprintf(".java_pid%" PRId32, visit->jvm.inner_pid);
	OP_AUTO_CLOSE int path_fd = openat(visit->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval limit = { REPLY_SECONDS };
	struct ucred peer;
	struct stat status;

	if (path_fd < 0 || fstat(path_fd, &status) < 0 || !S_ISSOCK(status.st_mode) ||
	    status.st_uid != visit->jvm.uid)
		return false;
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);

	OP_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0 ||
	    peer.pid != visit->jvm.pid)
		return false;
	visit->socket_fd = op_steal_fd(&fd);
	return true;
}

static struct op_error *check_ready_for_signal(const struct opd_jvm *jvm, enum opd_jvm_state state)
{
	if (state == OPD_JVM_UNKNOWN)
		return op_error_new(
			EINVAL, "it publishes no counters in /tmp/hsperfdata_USER, so it may "
				"not be safe to signal; start it with -XX:+StartAttachListener");
	if (state == OPD_JVM_FORBIDS)
		return op_error_new(EPERM, "it runs with -XX:+DisableAttachMechanism");
	if (!jvm->catches_quit)
		return op_error_new(EINVAL, "it neither listens nor handles SIGQUIT (-Xrs)");
	return jvm->is_stopped ? op_error_new(EAGAIN, "it is stopped") : NULL;
}

/* Without the file, which must be its own user's, the JVM would print its threads instead. */
static struct op_error *start_listener(struct visit *visit)
{
	OP_AUTO_FREE char *name = op_asprintf(".attach_pid%" PRId32, visit->jvm.inner_pid);
	uint64_t deadline_ns = op_clock_ns(CLOCK_MONOTONIC) + WAIT_NS;
	struct stat status;

	if ((mknodat(visit->tmp_fd, name, S_IFREG | 0600, 0) < 0 && errno != EEXIST) ||
	    fstatat(visit->tmp_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return op_error_errno("cannot make /tmp/%s", name);
	if (!S_ISREG(status.st_mode) || status.st_uid != visit->jvm.uid)
		return op_error_new(EEXIST, "/tmp/%s is in the way", name);

	bool lives = send_signal(visit, SIGQUIT);

	for (; lives && !connect_to_listener(visit); lives = send_signal(visit, 0)) {
		/* The file stays, since the signal may yet be handled. */
		if (op_clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return op_error_new(ETIMEDOUT, "it did not begin to listen");
		usleep(PAUSE_US);
	}

	struct op_error *error = lives ? NULL : op_error_errno("cannot signal it");

	unlinkat(visit->tmp_fd, name, 0);
	return error;
}

/* The reply is the command's status, and then the agent's or why it could not be loaded. */
static struct op_error *request_load(int socket_fd, const char *path)
{
	const char *const words[] = { "1", "load", path, "true", "" };
	OP_AUTO_BUF request = { 0 };
	char reply[MAX_REPLY + 1] = { 0 };

	for (size_t i = 0; i < OP_ARRAY_SIZE(words); i++)
		op_buf_append(&request, words[i], strlen(words[i]) + 1);
	if (send(socket_fd, request.items, request.count, MSG_NOSIGNAL) < 0 ||
	    recv(socket_fd, reply, MAX_REPLY, MSG_WAITALL) < 0)
		return op_error_errno("it did not answer");
	if (!strcmp(reply, "0\nreturn code: 0\n") || !strcmp(reply, "0\n0\n"))
		return NULL;
	if (strstr(reply, "return code: "))
		return op_error_new(EIO, "the agent could not write a jitdump in its /tmp");
	for (char *at = reply; (at = strchr(at, '\n'));)
		*at = ' ';
	return op_error_new(EIO, "it refused: %s", op_trim(strchrnul(reply, ' ')));
}

static bool sees_agent(const struct visit *visit)
{
	OP_AUTO_CLOSE int path_fd = opd_jvm_find(&visit->jvm, visit->agent_path);
	OP_AUTO_CLOSE int fd = path_fd < 0 ? -1 : op_file_reopen_regular(path_fd);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == visit->agent_status.st_dev &&
	       status.st_ino == visit->agent_status.st_ino && opd_agent_may_run_from(fd);
}

/* A JVM in a container, or whose user cannot read the agent, is lent a copy. */
static struct op_error *load_agent(const struct visit *visit)
{
	if (sees_agent(visit))
		return request_load(visit->socket_fd, visit->agent_path);

	OP_AUTO_FREE char *path =
		op_asprintf("/tmp/.%" PRIx64 "-" OPD_AGENT_NAME, op_clock_ns(CLOCK_REALTIME));

	OP_TRY(opd_agent_write_copy(&visit->agent, visit->tmp_fd, op_basename(path)));

	struct op_error *error = request_load(visit->socket_fd, path);

	unlinkat(visit->tmp_fd, op_basename(path), 0);
	return error;
}

static struct op_error *await_start(struct visit *visit, enum opd_jvm_state *ret)
{
	uint64_t deadline_ns = op_clock_ns(CLOCK_MONOTONIC) + WAIT_NS;

	while ((*ret = opd_jvm_state(&visit->jvm)) == OPD_JVM_STARTING) {
		if (op_clock_ns(CLOCK_MONOTONIC) > deadline_ns)
			return op_error_new(ETIMEDOUT, "it did not finish starting");
		usleep(PAUSE_US);
	}
	/* It has set up its signals since it was first looked at. */
	OP_TRY(opd_jvm_read_status(&visit->jvm));
	return send_signal(visit, 0) ? NULL : op_error_errno("cannot signal it");
}

struct op_error *opd_hotspot_attach(int32_t pid, int pid_fd)
{
	OP_CLEANUP(visit_deinit)
	struct visit visit = { { .pid = pid, .root_fd = -1 }, pid_fd, -1, -1 };
	enum opd_jvm_state state;

	OP_TRY(opd_jvm_inspect(&visit.jvm));
	if (visit.jvm.has_jitdump)
		return NULL;
	OP_TRY(opd_agent_find(&visit.agent_path));
	OP_TRY(opd_agent_read(visit.agent_path, &visit.agent));
	if (stat(visit.agent_path, &visit.agent_status) < 0)
		return op_error_errno("cannot read %s", visit.agent_path);
	OP_TRY(become_owner(&visit.jvm));
	/* A change of user clears this. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	visit.tmp_fd = opd_jvm_find(&visit.jvm, "/tmp");
	if (visit.tmp_fd < 0)
		return op_error_errno("cannot open its /tmp");
	OP_TRY(await_start(&visit, &state));
	if (!connect_to_listener(&visit)) {
		OP_TRY(check_ready_for_signal(&visit.jvm, state));
		OP_TRY(start_listener(&visit));
	}
	return load_agent(&visit);
}
