#include "daemon/service/daemon.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "daemon/host/queue.h"
#include "daemon/service/detach.h"
#include "daemon/service/supervisor.h"
#include "libop/control/options.h"
#include "libop/control/session.h"

enum { CGROUP_CHECK_MS = 500 };

struct opd_daemon {
	struct opd_service_options options;
	bool detaches;
	struct op_event_list *events;
	struct opd_supervisor *supervisor;
	int signal_fd;
};

static struct op_error *take_signals(struct opd_daemon *daemon)
{
	static const int taken[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2 };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < OP_ARRAY_SIZE(taken); i++)
		sigaddset(&set, taken[i]);
	sigprocmask(SIG_SETMASK, &set, NULL);
	/* A closed pipe and a limit on the size of files are errors to carry on after. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	daemon->signal_fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	return daemon->signal_fd < 0 ? op_error_errno("cannot watch signals") : NULL;
}

/* Whether the folder, or the nearest above it that exists, is writable only by root's privilege. */
static bool is_anothers(const char *session_dir)
{
	OP_AUTO_FREE char *path = op_strdup(session_dir);
	struct stat folder;

	while (stat(*path ? path : "/", &folder)) {
		if (!strrchr(path, '/'))
			return true;
		*strrchr(path, '/') = '\0';
	}
	return folder.st_uid != geteuid() || (~folder.st_mode & S_IRWXU);
}

/* What each worker needs to open the session, before it confines itself. */
static uint64_t capabilities_for(const struct op_writer_options *session)
{
	return (session->share_with_group ? OP_CAPABILITY(CAP_CHOWN) | OP_CAPABILITY(CAP_SETGID) :
					    0) |
	       (is_anothers(session->session_dir) ?
			OP_CAPABILITY(CAP_DAC_OVERRIDE) | OP_CAPABILITY(CAP_FOWNER) |
				OP_CAPABILITY(CAP_CHOWN) :
			0);
}

static struct op_error *work(void *context, const struct opd_worker *worker)
{
	const struct opd_daemon *daemon = context;
	OP_AUTO_CLOSE int null_fd = daemon->detaches ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
	OP_AUTO(opd_service) *service = NULL;

	OP_TRY(opd_service_create(&daemon->options, worker, &service));
	opd_let_go_of_terminal(null_fd);
	op_cleanup_close(&null_fd);
	opd_worker_tell(worker, OPD_WORKER_READY);
	return opd_service_run(service);
}

struct op_error *opd_daemon_create(const struct opd_service_options *options, bool detaches,
				   struct opd_daemon **ret)
{
	OP_AUTO(opd_daemon) *daemon = op_new(struct opd_daemon);
	const struct op_settings *settings = options->settings;
	struct op_writer_options session;

	*daemon = (struct opd_daemon){ *options, detaches, .signal_fd = -1 };
	daemon->options.earlier_notices = opd_log_create(OP_DEBUG);
	daemon->options.target = (struct opd_target){
		.kind = settings->cgroup ? OPD_TARGET_CGROUP : OPD_TARGET_SYSTEM,
		.cgroup = settings->cgroup,
	};

	struct op_notifier notifier = opd_log_notifier(daemon->options.earlier_notices);

	OP_TRY(take_signals(daemon));
	OP_TRY(op_settings_events(settings, notifier, &daemon->events));
	OP_TRY(op_session_options(settings, notifier, &session));
	daemon->options.events = daemon->events;
	if (chdir("/") || setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }))
		return op_error_errno("cannot become a daemon");
	/*
	 * Left to itself glibc raises this, and large passing arrays then leave holes in the heap.
	 */
	mallopt(M_MMAP_THRESHOLD, 256 << 10);
	opd_favour_rings();
	OP_TRY(opd_supervisor_create(
		&(struct opd_supervisor_options){
			{ daemon->options.target, daemon->events, op_settings_stack_depth(settings),
			  notifier, settings->unwind_fp, (uint32_t)settings->stack_size },
			.more_capabilities = capabilities_for(&session),
			.work = work,
			.context = daemon },
		&daemon->supervisor));
	OP_TRY(opd_supervisor_start(daemon->supervisor));
	*ret = op_steal(daemon);
	return NULL;
}

void opd_daemon_destroy(struct opd_daemon *daemon)
{
	if (!daemon)
		return;
	opd_supervisor_destroy(daemon->supervisor);
	opd_log_destroy(daemon->options.earlier_notices);
	op_event_list_destroy(daemon->events);
	op_cleanup_close(&daemon->signal_fd);
	free(daemon);
}

struct op_error *opd_daemon_run(struct opd_daemon *daemon)
{
	struct pollfd watched[] = { { daemon->signal_fd, POLLIN },
				    { opd_supervisor_fd(daemon->supervisor), POLLIN } };
	int timeout_ms = daemon->options.target.kind == OPD_TARGET_CGROUP ? CGROUP_CHECK_MS : -1;
	struct signalfd_siginfo info;

	while (opd_supervisor_work(daemon->supervisor)) {
		if (!poll(watched, OP_ARRAY_SIZE(watched), timeout_ms))
			opd_supervisor_follow_cgroup(daemon->supervisor);
		if (read(daemon->signal_fd, &info, sizeof(info)) != sizeof(info))
			continue;
		if (info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT)
			break;
		opd_supervisor_order(daemon->supervisor, (int)info.ssi_signo);
	}
	return opd_supervisor_finish(daemon->supervisor);
}
