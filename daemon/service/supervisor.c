#include "daemon/service/supervisor.h"

#include <errno.h>
#include <linux/capability.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "daemon/service/surroundings.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"

enum {
	TICK_S = 2,
	/* A worker that has spent this many ticks on one file of a remote file system has hung. */
	HUNG_TICKS = 5,
	/* This many workers in a row, each dead within a second, are no accident. */
	MAX_QUICK_DEATHS = 5,
	WORKER_CONTROL_FD = STDERR_FILENO + 1,
	WORKER_DOOR_FD,
	WORKER_GIVEN_FD,
};

/* doc/security.md says what each is for. */
#define OPENER_CAPABILITIES                                                                   \
	(OP_CAPABILITY(CAP_PERFMON) | OP_CAPABILITY(CAP_SYS_ADMIN) | OP_CAPABILITY(CAP_BPF) | \
	 OP_CAPABILITY(CAP_CHECKPOINT_RESTORE) | OP_CAPABILITY(CAP_SYS_PTRACE) |              \
	 OP_CAPABILITY(CAP_DAC_READ_SEARCH) | OP_CAPABILITY(CAP_SYSLOG) |                     \
	 OP_CAPABILITY(CAP_IPC_LOCK))

struct opd_supervisor {
	struct opd_supervisor_options options;
	struct opd_grant *grant;
	struct opd_worker worker; /* as the next one is to find it */
	int door_fd; /* the worker's end */
	int epoll_fd, timer_fd;

	int control_fd; /* ours; -1 while there is no worker */
	pid_t pid;
	pthread_t thread;
	bool is_ready;
	uint64_t started_ns;
	unsigned quick_deaths;
	unsigned last_beats[OPD_PULSE_THREADS], still_ticks[OPD_PULSE_THREADS];
	struct op_error *error; /* of the last worker */
};

static void *run_worker(void *context)
{
	const struct opd_supervisor *supervisor = context;
	struct opd_worker worker = supervisor->worker;
	struct opd_worker_memory *memory = worker.memory;

	worker.door = opd_door_create(supervisor->door_fd, worker.supervisor_pid, &memory->pulse);

	OP_AUTO(op_error) *error = supervisor->options.work(supervisor->options.context, &worker);

	opd_door_destroy(worker.door);
	memory->error_code = error ? error->code : 0;
	snprintf(memory->error_message, sizeof(memory->error_message), "%s",
		 error ? error->message : "");
	memory->has_finished = true;
	op_cleanup_close(&worker.given_fd);
	close(worker.control_fd);
	return NULL;
}

/* Whatever else is open, such as a file that the shell redirected, would be the worker's to use. */
static _Noreturn void become_worker(struct opd_supervisor *supervisor)
{
	int door_fd = fcntl(supervisor->door_fd, F_DUPFD, WORKER_GIVEN_FD + 1);
	int given_fd = fcntl(supervisor->worker.given_fd, F_DUPFD, WORKER_GIVEN_FD + 1);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "oplens-worker");
	supervisor->worker.control_fd = dup2(supervisor->worker.control_fd, WORKER_CONTROL_FD);
	supervisor->door_fd = dup2(door_fd, WORKER_DOOR_FD);
	supervisor->worker.given_fd = dup2(given_fd, WORKER_GIVEN_FD);
	op_close_from(WORKER_GIVEN_FD + (given_fd >= 0));
	if (getppid() == supervisor->worker.supervisor_pid)
		run_worker(supervisor);
	_exit(EXIT_SUCCESS);
}

static struct op_error *launch(struct opd_supervisor *supervisor)
{
	int control[2] = { -1, -1 }, door[2] = { -1, -1 };
	bool has_sockets = !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) &&
			   !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, door);
	OP_AUTO_CLOSE int ours = control[0], theirs = control[1], their_door = door[1];
	const struct opd_supervisor_options *options = &supervisor->options;
	OP_AUTO_CLOSE int given_fd = options->give ? options->give(options->context) : -1;

	if (!has_sockets || (options->give && given_fd < 0) ||
	    !opd_opener_serve(options->opener, door[0]) ||
	    epoll_ctl(supervisor->epoll_fd, EPOLL_CTL_ADD, ours,
		      &(struct epoll_event){ .events = EPOLLIN }))
		return op_error_errno("cannot start a worker");
	supervisor->worker.control_fd = theirs;
	supervisor->worker.given_fd = given_fd;
	supervisor->door_fd = their_door;
	supervisor->worker.memory->has_finished = supervisor->is_ready = false;
	supervisor->worker.memory->pulse = (struct opd_pulse){ 0 };
	supervisor->started_ns = op_clock_ns(CLOCK_MONOTONIC);
	if (supervisor->worker.is_process) {
		supervisor->pid = fork();
		if (supervisor->pid < 0)
			return op_error_errno("cannot start a worker");
		if (!supervisor->pid)
			become_worker(supervisor);
	} else {
		errno = pthread_create(&supervisor->thread, NULL, run_worker, supervisor);
		if (errno)
			return op_error_errno("cannot start a worker");
		theirs = their_door = given_fd = -1;
	}
	supervisor->control_fd = op_steal_fd(&ours);
	return NULL;
}

/* Once its socket has closed. Sets `error`. */
static void reap(struct opd_supervisor *supervisor)
{
	struct opd_worker_memory *memory = supervisor->worker.memory;
	int status = 0;

	op_cleanup_close(&supervisor->control_fd);
	if (supervisor->worker.is_process) {
		/* It has nothing left to do, unless it was captured. */
		kill(supervisor->pid, SIGKILL);
		waitpid(supervisor->pid, &status, 0);
		supervisor->pid = 0;
	} else {
		pthread_join(supervisor->thread, NULL);
	}
	op_error_destroy(op_steal(supervisor->error));
	if (!memory->has_finished)
		supervisor->error = op_error_new(
			OPD_EAGAIN_AFRESH,
			"the worker process ended (%s), and the samples since its last flush are lost",
			WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave up");
	else if (*memory->error_message)
		supervisor->error =
			op_error_new(memory->error_code, "%.*s", (int)sizeof(memory->error_message),
				     memory->error_message);
}

/*
 * A shell takes the terminal back when we stop, so we do so only after the worker has let go of it.
 */
static void suspend(void)
{
	sigset_t stop, before;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, &before);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Waits for the worker's next word. False if it has ended instead. */
static bool hear(struct opd_supervisor *supervisor)
{
	OP_AUTO_CLOSE int unwanted = -1;
	int news;

	if (!opd_message_receive(supervisor->control_fd, &news, sizeof(news), &unwanted)) {
		reap(supervisor);
		return false;
	}
	supervisor->is_ready |= news == OPD_WORKER_READY;
	if (news == OPD_WORKER_SUSPENDED)
		suspend();
	return true;
}

static void end_if_hung(struct opd_supervisor *supervisor)
{
	uint64_t ticks;

	if (read(supervisor->timer_fd, &ticks, sizeof(ticks)) < 0 || supervisor->pid <= 0 ||
	    !supervisor->grant || !supervisor->grant->opener.has_opened_remote)
		return;
	for (size_t i = 0; i < OPD_PULSE_THREADS; i++) {
		unsigned beats = supervisor->worker.memory->pulse.beats[i];
		bool is_still = beats % 2 && beats == supervisor->last_beats[i];

		supervisor->still_ticks[i] = is_still ? supervisor->still_ticks[i] + 1 : 0;
		supervisor->last_beats[i] = beats;
		if (supervisor->still_ticks[i] == HUNG_TICKS)
			kill(supervisor->pid, SIGKILL);
	}
}

/* An earlier one stays if this fails. */
static struct op_error *make_grant(struct opd_supervisor *supervisor)
{
	struct opd_grant *grant;

	OP_TRY(opd_grant_create(&supervisor->options.grant, &grant));
	opd_grant_destroy(supervisor->grant);
	supervisor->worker.grant = supervisor->grant = grant;
	supervisor->options.opener = &grant->opener;
	return NULL;
}

static bool has_outdated_grant(const struct opd_supervisor *supervisor)
{
	return supervisor->grant &&
	       opd_grant_is_outdated(supervisor->grant, &supervisor->options.grant.target);
}

void opd_supervisor_follow_cgroup(struct opd_supervisor *supervisor)
{
	if (supervisor->is_ready && has_outdated_grant(supervisor))
		opd_supervisor_order(supervisor, OPD_ORDER_MAKE_WAY);
}

static bool replace(struct opd_supervisor *supervisor)
{
	bool was_quick = op_clock_ns(CLOCK_MONOTONIC) - supervisor->started_ns < OP_SECOND &&
			 !supervisor->worker.memory->has_finished;

	supervisor->quick_deaths = was_quick ? supervisor->quick_deaths + 1 : 0;
	if (!supervisor->error || supervisor->error->code != OPD_EAGAIN_AFRESH ||
	    supervisor->quick_deaths == MAX_QUICK_DEATHS)
		return false;

	OP_AUTO(op_error) *cause = op_steal(supervisor->error);

	supervisor->error = has_outdated_grant(supervisor) ? make_grant(supervisor) : NULL;
	/* The cgroup may have gone again, and is then waited for. */
	if (supervisor->error && supervisor->error->code != ENOENT)
		return false;
	op_error_destroy(supervisor->error);
	supervisor->worker.predecessor_end = cause->message;
	supervisor->error = launch(supervisor);
	/* A thread reads the text where it lies. */
	while (!supervisor->error && !supervisor->worker.is_process && !supervisor->is_ready &&
	       hear(supervisor))
		continue;
	return supervisor->control_fd >= 0;
}

static bool has_news(const struct opd_supervisor *supervisor, int timeout_ms)
{
	return poll(&(struct pollfd){ supervisor->control_fd, POLLIN }, 1, timeout_ms) > 0;
}

bool opd_supervisor_work(struct opd_supervisor *supervisor)
{
	if (supervisor->control_fd < 0)
		return false;
	end_if_hung(supervisor);
	return !has_news(supervisor, 0) || hear(supervisor) || replace(supervisor);
}

struct op_error *opd_supervisor_start(struct opd_supervisor *supervisor)
{
	OP_TRY(launch(supervisor));
	while (!supervisor->is_ready && hear(supervisor))
		continue;
	return op_steal(supervisor->error);
}

void opd_supervisor_order(struct opd_supervisor *supervisor, int signal_number)
{
	send(supervisor->control_fd, &signal_number, sizeof(int), MSG_NOSIGNAL | MSG_DONTWAIT);
}

struct op_error *opd_supervisor_finish(struct opd_supervisor *supervisor)
{
	shutdown(supervisor->control_fd, SHUT_WR);
	while (supervisor->control_fd >= 0 &&
	       (!has_news(supervisor, TICK_S * 1000) || hear(supervisor)))
		end_if_hung(supervisor);
	return op_steal(supervisor->error);
}

struct op_error *opd_supervisor_create(const struct opd_supervisor_options *options,
				       struct opd_supervisor **ret)
{
	OP_AUTO(opd_supervisor) *supervisor = op_new(struct opd_supervisor);
	struct itimerspec ticks = { { TICK_S }, { TICK_S } };
	bool is_process = op_is_privileged();

	*supervisor = (struct opd_supervisor){
		.options = *options,
		.worker = { .supervisor_pid = getpid(), .is_process = is_process },
		.control_fd = -1,
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
	};
	supervisor->worker.memory = op_map_shared(sizeof(struct opd_worker_memory));
	if (epoll_ctl(supervisor->epoll_fd, EPOLL_CTL_ADD, supervisor->timer_fd,
		      &(struct epoll_event){ .events = EPOLLIN }) ||
	    (is_process && timerfd_settime(supervisor->timer_fd, 0, &ticks, NULL)))
		return op_error_errno("cannot watch a worker");
	op_perf_allow_descriptors();
	if (!options->opener) {
		OP_TRY(make_grant(supervisor));
		opd_surroundings_warn(&options->grant.target, options->grant.notifier);
	}
	if (is_process)
		OP_TRY(op_keep_capabilities(OPENER_CAPABILITIES | options->more_capabilities));
	*ret = op_steal(supervisor);
	return NULL;
}

void opd_supervisor_destroy(struct opd_supervisor *supervisor)
{
	if (!supervisor)
		return;
	op_error_destroy(opd_supervisor_finish(supervisor));
	/* Its threads must have parted before the owner lets a borrowed opener go. */
	if (!supervisor->grant && supervisor->options.opener)
		opd_opener_is_busy(supervisor->options.opener);
	opd_grant_destroy(supervisor->grant);
	munmap(supervisor->worker.memory, sizeof(struct opd_worker_memory));
	op_cleanup_close(&supervisor->timer_fd);
	op_cleanup_close(&supervisor->epoll_fd);
	free(supervisor);
}

struct opd_worker_memory *opd_supervisor_memory(const struct opd_supervisor *supervisor)
{
	return supervisor->worker.memory;
}

pid_t opd_supervisor_worker_pid(const struct opd_supervisor *supervisor)
{
	return supervisor->pid;
}

int opd_supervisor_fd(const struct opd_supervisor *supervisor)
{
	return supervisor->epoll_fd;
}
