#include "libop/event/child.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

/* 0, or why the file cannot be run. */
static int check_program(const struct op_user *user, const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return errno;
	if (S_ISDIR(status.st_mode))
		return EISDIR;
	return (user ? op_user_access(user, path, X_OK) : access(path, X_OK)) < 0 ? errno : 0;
}

static struct op_error *run_error(int code, const char *path)
{
	errno = code;
	struct op_error *error = op_error_errno("cannot run %s", path);

	if (code == ENOEXEC)
		return op_error_advise(error, "a script needs a #! line");
	if (code == ENOENT && access(path, F_OK) == 0)
		return op_error_advise(error, "its interpreter or dynamic loader is missing");
	return error;
}

static struct op_error *find_program(const struct op_user *user, const char *name, char **ret)
{
	if (strchr(name, '/')) {
		int code = check_program(user, name);

		if (code)
			return run_error(code, name);
		*ret = op_strdup(name);
		return NULL;
	}
	OP_AUTO_FREE char *folders = op_strdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");
	char *rest = folders;

	for (const char *folder; (folder = strsep(&rest, ":"));) {
		OP_AUTO_FREE char *path = op_asprintf("%s/%s", *folder ? folder : ".", name);

		if (check_program(user, path) == 0) {
			*ret = op_steal(path);
			return NULL;
		}
	}
	struct op_error *error = op_error_new(ENOENT, "cannot run %s: it is not on PATH", name);

	return check_program(user, name) == 0 ? op_error_advise(error, "try ./%s", name) : error;
}

static _Noreturn void run_when_released(int gate_fd, const struct op_user *user, const char *path,
					const char *const *argv)
{
	/* At once, so that it is that user's process from the moment at which it is first seen. */
	int code = user && !op_user_become(user) ? errno : 0;
	char go;
	ssize_t got;

	if (user)
		op_user_set_environment(user);
	while ((got = read(gate_fd, &go, 1)) < 0 && errno == EINTR)
		;
	if (got == 1) {
		if (!code && execv(path, (char *const *)argv))
			code = errno;
		send(gate_fd, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(EXIT_CANNOT_RUN);
}

struct op_error *op_child_create(const char *const *argv, struct op_child **ret)
{
	return op_child_create_as(NULL, argv, ret);
}

struct op_error *op_child_create_as(const struct op_user *user, const char *const *argv,
				    struct op_child **ret)
{
	OP_AUTO_FREE char *path = NULL;
	int gate[2];

	OP_TRY(find_program(user, argv[0], &path));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return op_error_errno("cannot start %s", path);
	OP_AUTO_CLOSE int ours = gate[0];
	OP_AUTO_CLOSE int theirs = gate[1];
	/* Where SIGCHLD is ignored, the kernel discards the exit status. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();

	if (pid == 0 || on_child != SIG_IGN)
		signal(SIGCHLD, on_child);
	if (pid < 0)
		return op_error_errno("cannot start %s", path);
	if (pid == 0) {
		close(ours);
		run_when_released(theirs, user, path, argv);
	}
	*ret = op_new(struct op_child);
	**ret = (struct op_child){ .pid = pid,
				   .path = op_steal(path),
				   .gate_fd = op_steal_fd(&ours) };
	op_witness_init(&(*ret)->witness);
	return NULL;
}

static bool reap(struct op_child *child, int flags)
{
	while (!child->ended) {
		pid_t reaped = waitpid(child->pid, &child->status, flags);

		if (reaped == 0)
			return false;
		child->ended = reaped > 0 || errno != EINTR;
	}
	return true;
}

void op_child_destroy(struct op_child *child)
{
	if (!child)
		return;
	if (child->gate_fd >= 0) {
		/* Closing is not enough if a later fork holds the descriptor too. */
		shutdown(child->gate_fd, SHUT_RDWR);
		close(child->gate_fd);
		reap(child, 0);
	}
	op_witness_deinit(&child->witness);
	free(child->path);
	free(child);
}

struct op_error *op_child_release(struct op_child *child)
{
	OP_AUTO_CLOSE int gate_fd = op_steal_fd(&child->gate_fd);
	int code;
	ssize_t got;

	if (send(gate_fd, "", 1, MSG_NOSIGNAL) < 0)
		return op_error_new(ECHILD, "%s was ended before it could start", child->path);
	while ((got = recv(gate_fd, &code, sizeof(code), MSG_WAITALL)) < 0 && errno == EINTR)
		;
	if (got != sizeof(code))
		return NULL;
	reap(child, 0);
	child->failed = true;
	return run_error(code, child->path);
}

bool op_child_poll(struct op_child *child)
{
	return reap(child, WNOHANG);
}

const char *op_program_privilege(const char *path)
{
	struct stat status;
	struct statvfs mount;

	if (stat(path, &status) < 0 || statvfs(path, &mount) < 0 || (mount.f_flag & ST_NOSUID) ||
	    prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
		return NULL;
	if ((status.st_mode & S_ISUID) && status.st_uid != geteuid())
		return "is set-user-ID";
	if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getegid())
		return "is set-group-ID";
	if (geteuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	return NULL;
}

void op_child_warn_if_privileged(const struct op_child *child, struct op_notifier notifier)
{
	const char *privilege = op_program_privilege(child->path);

	if (privilege)
		op_notify(
			notifier, OP_WARNING,
			"%s %s, so the kernel does not let it be followed with its privileges; %s",
			child->path, privilege,
			geteuid() == 0 ? "watch its cgroup or the whole machine instead" :
					 "run as root, or run a plain copy of it");
}

static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

void op_child_signals(const struct op_child *child, sigset_t *ret)
{
	sigemptyset(ret);
	sigaddset(ret, SIGINT);
	sigaddset(ret, SIGTERM);
	sigaddset(ret, SIGQUIT);
	if (child || !is_ignored(SIGHUP))
		sigaddset(ret, SIGHUP);
	if (!child)
		return;
	sigaddset(ret, SIGCHLD);
	sigaddset(ret, SIGUSR1);
	sigaddset(ret, SIGUSR2);
	sigaddset(ret, SIGALRM);
}

/*
 * A shell starts a script's background job with SIGINT ignored, and the command inherits that. Such
 * scripts end a profile with `kill -INT`, and would wait for ever.
 */
static bool is_deaf_to_interrupt(const struct op_child *child)
{
	OP_AUTO_FREE char *status = op_proc_read(child->pid, "status");
	uint64_t ignored;

	return is_ignored(SIGINT) && status && op_proc_number(status, "SigIgn", 0, 16, &ignored) &&
	       ignored >> (SIGINT - 1) & 1;
}

void op_child_pass_signal(struct op_child *child, int number, pid_t sender)
{
	if (number == SIGCHLD || child->ended)
		return;

	/* The terminal's keys signal the whole group, and have no sender. */
	bool was_for_group = op_witness_take(&child->witness, number) ||
			     (!child->witness.pid && !sender && number != SIGHUP);

	if (sender == child->pid || (was_for_group && getpgid(child->pid) == getpgrp()))
		return;
	if (number == SIGINT && !was_for_group && is_deaf_to_interrupt(child))
		number = SIGTERM;
	kill(child->pid, number);
}

int op_child_exit_code(const struct op_child *child)
{
	return WIFSIGNALED(child->status) ? EXIT_SIGNAL_BASE + WTERMSIG(child->status) :
					    WEXITSTATUS(child->status);
}

int op_child_error_exit_code(const struct op_error *error)
{
	return error->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
