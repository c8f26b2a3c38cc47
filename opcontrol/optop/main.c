/* optop: a live view of the machine, a cgroup, a process or a command. */
#include <errno.h>
#include <linux/capability.h>

#include "libop/base/file.h"
#include "libop/cli/cli.h"
#include "opcontrol/optop/worker.h"

static void optop_deinit(struct optop *top)
{
	op_run_deinit(&top->run);
	if (top->session_dir)
		op_notify_error(op_cli_notifier(OP_INFO),
				op_remove_tree(AT_FDCWD, top->session_dir));
	free(top->session_dir);
	optop_options_deinit(&top->options);
}

/* The screen is ours, so the command gets /dev/null in place of the terminal. */
static struct op_error *hold_apart(struct op_run *run)
{
	OP_AUTO_CLOSE int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	int saved[STDERR_FILENO + 1];

	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		saved[fd] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
		if (saved[fd] >= 0)
			dup2(null_fd, fd);
	}

	struct op_error *error = op_run_hold(run);

	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (saved[fd] >= 0)
			dup2(saved[fd], fd);
		op_cleanup_close(&saved[fd]);
	}
	return error;
}

static struct op_error *make_session_dir(struct optop *top)
{
	const char *folder = op_temp_dir();
	OP_AUTO_FREE char *path = op_asprintf("%s/optop.XXXXXX", folder);

	if (!mkdtemp(path))
		return op_error_advise(op_error_errno("cannot make a folder in %s", folder),
				       "set TMPDIR to one that you may write");
	top->session_dir = op_steal(path);
	return NULL;
}

static struct op_error *start(struct optop *top)
{
	struct op_run *run = &top->run;
	sigset_t signals;

	op_run_init(run, &top->options.request, op_cli_notifier(OP_INFO));
	top->browses = !top->options.plain && optop_can_browse(run->notifier);
	OP_TRY(top->browses ? hold_apart(run) : op_run_hold(run));
	optop_terminal_signals(&signals);
	if (top->browses) {
		tcgetattr(STDIN_FILENO, &top->modes);
		sigprocmask(SIG_BLOCK, &signals, NULL);
		run->more_capabilities = OP_CAPABILITY(CAP_SYS_RAWIO); /* for /proc/kcore */
	}
	OP_TRY(op_run_prepare(run));
	OP_TRY(make_session_dir(top));
	OP_TRY(op_run_start(run, optop_work, top));
	return op_run_release(run);
}

/* Returns whether the command ended before anyone asked it to. */
static bool supervise(struct op_run *run)
{
	if (!op_run_wait(run))
		return false;

	bool command_ended = run->child && run->child->ended && !run->watch->is_asked_to_end;

	opd_supervisor_order(run->supervisor, SIGUSR2);
	while (op_watch_linger(run->watch, opd_supervisor_fd(run->supervisor)) &&
	       opd_supervisor_work(run->supervisor))
		continue;
	return command_ended;
}

/* To quit is to end the command. If the terminal was closed, SIGHUP speaks for itself. */
static void end_command(struct optop *top)
{
	if (!op_child_poll(top->run.child) && (!top->browses || isatty(STDIN_FILENO)))
		kill(top->run.child->pid, SIGTERM);
	op_watch_await_child(top->run.watch);
}

int main(int argc, char **argv)
{
	OP_CLEANUP(optop_deinit) struct optop top = { 0 };

	if (op_cli_finish(optop_options_parse(argc, argv, &top.options)))
		return EXIT_FAILURE;
	if (top.options.request.answered)
		return EXIT_SUCCESS;
	if (op_cli_finish(start(&top)))
		return top.run.failure_code;

	bool command_ended = supervise(&top.run);
	struct op_error *error = opd_supervisor_finish(top.run.supervisor);
	int status = EXIT_SUCCESS;

	if (top.browses && error && error->code == OPD_EAGAIN_AFRESH)
		tcsetattr(STDIN_FILENO, TCSANOW, &top.modes);
	if (command_ended)
		status = op_run_finish_command(&top.run);
	else if (top.run.child)
		end_command(&top);
	return op_cli_finish(error) ?: status;
}
