#include "opcontrol/common/watch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "libop/base/proc.h"

static int catch_signals(const struct op_child *child)
{
	sigset_t set;

	op_child_signals(child, &set);
	sigprocmask(SIG_BLOCK, &set, NULL);
	/* Neither a closed standard error nor a limit on file sizes is to cost the profile. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

static struct op_error *find_process(struct opd_target *target)
{
	OP_AUTO_FREE char *status = op_proc_read(target->pid, "status");
	uint64_t tgid;

	if (status && op_proc_number(status, "Tgid", 0, 10, &tgid))
		target->pid = (pid_t)tgid;
	else if (kill(target->pid, 0) && errno == ESRCH)
		return op_error_new(ESRCH, "there is no process %d", target->pid);
	return NULL;
}

struct op_error *op_watch_create(struct opd_target *target, struct op_child *child,
				 struct op_watch **ret)
{
	OP_AUTO(op_watch) *watch = op_new(struct op_watch);

	*watch = (struct op_watch){
		.child = child,
		.signal_fd = catch_signals(child),
		.process_fd = -1,
		.cgroup_fd = -1,
	};
	if (watch->signal_fd < 0)
		return op_error_errno("cannot catch signals");
	if (target->kind == OPD_TARGET_CGROUP)
		OP_TRY(opd_cgroup_open(target->cgroup, &watch->cgroup_fd));
	if (target->kind == OPD_TARGET_PROCESS) {
		OP_TRY(find_process(target));
		watch->pid = target->pid;
		watch->process_fd = (int)syscall(SYS_pidfd_open, target->pid, 0);
	}
	*ret = op_steal(watch);
	return NULL;
}

void op_watch_destroy(struct op_watch *watch)
{
	if (!watch)
		return;
	op_cleanup_close(&watch->signal_fd);
	op_cleanup_close(&watch->process_fd);
	op_cleanup_close(&watch->cgroup_fd);
	free(watch);
}

static void read_signals(struct op_watch *watch)
{
	struct signalfd_siginfo info;

	while (read(watch->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;
		pid_t sender = (pid_t)info.ssi_pid;

		watch->is_asked_to_end |= number == SIGINT || number == SIGTERM ||
					  number == SIGHUP || number == SIGQUIT;
		if (watch->child && !op_child_poll(watch->child))
			op_child_pass_signal(watch->child, number, sender);
	}
}

static bool target_has_gone(const struct op_watch *watch)
{
	if (watch->cgroup_fd >= 0)
		return op_cgroup_has_gone(watch->cgroup_fd);
	return watch->pid && watch->process_fd < 0 && kill(watch->pid, 0) && errno == ESRCH;
}

bool op_watch_wait(struct op_watch *watch, int fd)
{
	struct pollfd fds[] = {
		{ .fd = watch->signal_fd, .events = POLLIN },
		{ .fd = watch->process_fd, .events = POLLIN },
		{ .fd = fd, .events = POLLIN },
	};

	poll(fds, OP_ARRAY_SIZE(fds), -1);
	if (fds[0].revents) {
		read_signals(watch);
		if (watch->child && op_child_poll(watch->child))
			return false;
	}
	return !fds[1].revents && !target_has_gone(watch) &&
	       (watch->child || !watch->is_asked_to_end);
}

bool op_watch_linger(struct op_watch *watch, int fd)
{
	struct pollfd fds[] = { { watch->signal_fd, POLLIN }, { fd, POLLIN } };

	if (!watch->is_asked_to_end)
		poll(fds, OP_ARRAY_SIZE(fds), -1);
	read_signals(watch);
	return !watch->is_asked_to_end;
}

void op_watch_await_child(struct op_watch *watch)
{
	struct pollfd signals = { .fd = watch->signal_fd, .events = POLLIN };

	while (!op_child_poll(watch->child)) {
		poll(&signals, 1, -1);
		read_signals(watch);
	}
}
