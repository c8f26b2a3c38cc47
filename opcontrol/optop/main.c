/*
 * optop: a live view of the machine, a cgroup, a process or a command. This thread drains the
 * rings, and another shows the samples. When that one has finished, it ends the run.
 */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/cli/cli.h"
#include "opcontrol/common/run.h"
#include "opcontrol/optop/display.h"

#define DEFAULT_WINDOW_NS (10 * OP_SECOND)
/* How long the last table may wait for a reader who has stopped reading. */
#define PATIENCE_S 3
/* Naming recurses. */
#define THREAD_STACK_SIZE (16 << 20)

struct optop {
	struct optop_options options;
	struct op_run run;
	struct optop_display display;
	char *session_dir; /* holds only what names the images */
	bool browses;
	pthread_t thread;
	sem_t started; /* posted once `is_sampling` is settled */
	bool is_sampling;
	struct op_error *display_error;
};

static void remove_session(struct optop *top)
{
	if (top->session_dir)
		op_notify_error(op_cli_notifier(OP_INFO),
				op_remove_tree(AT_FDCWD, top->session_dir));
}

static void optop_deinit(struct optop *top)
{
	op_run_deinit(&top->run);
	remove_session(top);
	free(top->session_dir);
	if (top->display.feed)
		optop_feed_hold_notices(top->display.feed, false);
	optop_feed_destroy(top->display.feed);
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

static struct op_error *open_session(struct optop *top)
{
	const char *folder = op_temp_dir();
	OP_AUTO_FREE char *path = op_asprintf("%s/optop.XXXXXX", folder);

	if (!mkdtemp(path))
		return op_error_advise(op_error_errno("cannot make a folder in %s", folder),
				       "set TMPDIR to one that you may write");
	top->display.search.loading.session_dir = top->session_dir = op_steal(path);
	return op_run_open(&top->run, top->session_dir,
			   (struct opd_recorder_options){ .keeps_only = true,
							  .show_pack = optop_feed_add,
							  .show_context = top->display.feed });
}

static struct op_error *prepare(struct optop *top)
{
	struct optop_options *options = &top->options;
	sigset_t signals;

	top->browses = !options->plain && optop_can_browse(op_cli_notifier(OP_INFO));

	uint64_t window_ns = options->window_ns ?: top->browses ? DEFAULT_WINDOW_NS : 0;

	OP_TRY(optop_feed_create((window_ns + options->interval_ns - 1) / options->interval_ns,
				 &top->display.feed));
	optop_feed_hold_notices(top->display.feed, top->browses);
	op_run_init(&top->run, &options->request, optop_feed_notifier(top->display.feed));
	OP_TRY(top->browses ? hold_apart(&top->run) : op_run_hold(&top->run));
	top->display.options = options;
	top->display.search = (struct optop_search){
		.loading.names.search = { .image_paths = options->image_paths,
					  .vmlinux = options->request.settings.vmlinux },
		.sources = { .search_dirs = options->search_dirs, .kcore = "/proc/kcore" },
	};
	optop_terminal_signals(&signals);
	if (top->browses)
		sigprocmask(SIG_BLOCK, &signals, NULL);
	OP_TRY(op_run_prepare(&top->run));
	return open_session(top);
}

static void *show(void *context)
{
	struct optop *top = context;

	while (sem_wait(&top->started))
		continue;
	if (!top->is_sampling)
		return NULL;
	top->display_error = (top->browses ? optop_browse : optop_print)(&top->display);
	op_watch_quit();
	return NULL;
}

/* The thread comes first, so that it does not get the priority of the one that drains. */
static struct op_error *start(struct optop *top)
{
	pthread_attr_t attributes;

	OP_TRY(prepare(top));
	sem_init(&top->started, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	errno = pthread_create(&top->thread, &attributes, show, top);

	struct op_error *error = errno ? op_error_errno("cannot start a thread") : NULL;

	pthread_attr_destroy(&attributes);
	OP_TRY(error);
	error = op_run_start(&top->run, top->options.interval_ns) ?: op_run_release(&top->run);
	top->is_sampling = !error;
	sem_post(&top->started);
	if (error)
		pthread_join(top->thread, NULL);
	return error;
}

/* Returns whether the command ended before anyone asked it to. */
static bool sample(struct optop *top)
{
	struct op_run *run = &top->run;

	while (op_watch_wait(run->watch, opd_sampler_fd(run->sampler)))
		opd_sampler_work(run->sampler);

	bool command_ended = run->child && run->child->ended && !run->watch->is_asked_to_end;

	opd_sampler_stop(run->sampler);
	opd_sampler_destroy(op_steal(run->sampler));
	op_notify_error(run->notifier, opd_recorder_finish(run->recorder));
	optop_feed_set_stage(top->display.feed, OPTOP_ENDED);
	op_watch_linger(run->watch);
	optop_feed_set_stage(top->display.feed, OPTOP_CLOSING);
	return command_ended;
}

static bool join_display(struct optop *top)
{
	struct timespec deadline = { .tv_sec = time(NULL) + PATIENCE_S };

	return !(top->browses ? pthread_join(top->thread, NULL) :
				pthread_timedjoin_np(top->thread, NULL, &deadline));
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

	bool command_ended = sample(&top), joined = join_display(&top);
	int status = EXIT_SUCCESS;

	if (command_ended)
		status = op_run_finish_command(&top.run);
	else if (top.run.child)
		end_command(&top);
	if (!joined) {
		remove_session(&top);
		_exit(status);
	}
	return op_cli_finish(top.display_error) ?: status;
}
