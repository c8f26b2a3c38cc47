#include "opcontrol/common/watch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "libop/base/clock.h"
#include "libop/base/proc.h"

/* How long a command has to act on a signal. */
#define GRACE_NS (2 * OP_SECOND)
#define GRACE_POLL_MS 100

static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

static int catch_signals(void)
{
	sigset_t set;

	op_child_signals(&set);
	sigaddset(&set, SIGQUIT);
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
		.signal_fd = catch_signals(),
		.process_fd = -1,
		.cgroup_fd = -1,
		.ignores_interrupt = is_ignored(SIGINT),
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

		if (number == SIGCHLD)
			continue;
		if (!watch->signals++)
			watch->deadline_ns = op_clock_ns(CLOCK_MONOTONIC) + GRACE_NS;
		if (!watch->child || op_child_poll(watch->child))
			continue;
		if (number == SIGINT && watch->ignores_interrupt)
			kill(watch->child->pid, SIGTERM);
		/* What the terminal sends has reached the command already. */
		else if (info.ssi_code != SI_KERNEL)
			kill(watch->child->pid, number);
	}
}

static bool target_has_gone(const struct op_watch *watch)
{
	if (watch->cgroup_fd >= 0)
		return faccessat(watch->cgroup_fd, "cgroup.procs", F_OK, 0) && errno == ENOENT;
	return watch->pid && watch->process_fd < 0 && kill(watch->pid, 0) && errno == ESRCH;
}

static bool is_out_of_patience(const struct op_watch *watch)
{
	return watch->signals &&
	       (!watch->child || op_clock_ns(CLOCK_MONOTONIC) > watch->deadline_ns);
}

bool op_watch_wait(struct op_watch *watch, int fd)
{
	struct pollfd fds[] = {
		{ .fd = watch->signal_fd, .events = POLLIN },
		{ .fd = watch->process_fd, .events = POLLIN },
		{ .fd = fd, .events = POLLIN },
	};

	poll(fds, OP_ARRAY_SIZE(fds), watch->signals ? GRACE_POLL_MS : -1);
	if (fds[0].revents) {
		read_signals(watch);
		if (watch->child && op_child_poll(watch->child))
			return false;
	}
	return !fds[1].revents && !target_has_gone(watch) && !is_out_of_patience(watch);
}

void op_watch_linger(struct op_watch *watch)
{
	struct pollfd signals = { .fd = watch->signal_fd, .events = POLLIN };

	while (!watch->signals) {
		poll(&signals, 1, -1);
		read_signals(watch);
	}
}

bool op_watch_end_child(struct op_watch *watch)
{
	struct pollfd signals = { .fd = watch->signal_fd, .events = POLLIN };
	bool asked = false;

	while (!op_child_poll(watch->child)) {
		if (is_out_of_patience(watch)) {
			if (asked)
				return false;
			kill(watch->child->pid, SIGTERM);
			watch->deadline_ns = op_clock_ns(CLOCK_MONOTONIC) + GRACE_NS;
			asked = true;
		}
		poll(&signals, 1, watch->signals ? GRACE_POLL_MS : -1);
		read_signals(watch);
	}
	return true;
}
