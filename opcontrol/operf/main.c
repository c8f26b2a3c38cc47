/* operf: profiles one command, process or cgroup, or the machine, with no daemon. */
#include <errno.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/source/sampler.h"
#include "libop/base/buf.h"
#include "libop/base/clock.h"
#include "libop/cli/cli.h"
#include "libop/store/reader.h"
#include "opcontrol/operf/options.h"
#include "opcontrol/operf/summary.h"
#include "opcontrol/operf/watch.h"

enum { EXIT_NO_EVENTS = 2 };

/* Sooner than the daemon's, since people report on a run while they wait for it. */
#define FLUSH_INTERVAL_NS (2 * OP_SECOND)
#define DRAINING_NICENESS (-10)
#define NEVER_NS (36500 * OP_DAY)

struct run {
	struct operf_options options;
	struct op_notifier notifier;
	const char *session_dir;
	struct op_child *child;
	struct operf_watch *watch;
	struct op_event_list *events;
	struct op_writer *writer;
	struct opd_recorder *recorder;
	struct opd_sampler *sampler;
	struct operf_summary summary;
	sem_t rotated; /* posted by the recorder's thread, once it has set `rotate_error` */
	struct op_error *rotate_error;
	int failure_code; /* the exit status if the step under way fails */
};

static void run_deinit(struct run *run)
{
	opd_sampler_destroy(run->sampler);
	opd_recorder_destroy(run->recorder);
	op_writer_destroy(run->writer);
	op_event_list_destroy(run->events);
	operf_watch_destroy(run->watch);
	op_child_destroy(run->child);
	operf_summary_deinit(&run->summary);
	op_settings_deinit(&run->options.settings);
}

static struct op_error *resolve_vmlinux(struct op_settings *settings)
{
	struct stat status;

	if (!settings->vmlinux)
		return NULL;

	OP_AUTO_FREE char *path = realpath(settings->vmlinux, NULL);

	if (!path || stat(path, &status))
		return op_error_advise(
			op_error_errno("cannot find --vmlinux %s", settings->vmlinux),
			"kernel functions are named without it");
	if (!S_ISREG(status.st_mode))
		return op_error_new(EINVAL, "--vmlinux %s is not a file", settings->vmlinux);
	free(settings->vmlinux);
	settings->vmlinux = op_steal(path);
	return NULL;
}

static struct op_error *hold_command(struct run *run)
{
	struct op_error *error = op_child_create(run->options.command, &run->child);

	if (error)
		run->failure_code = op_child_error_exit_code(error);
	else if (run->options.target.kind == OPD_TARGET_COMMAND)
		run->options.target.pid = run->child->pid;
	return error;
}

static struct op_error *choose_events(struct run *run)
{
	const struct op_settings *settings = &run->options.settings;
	struct op_event_options options = {
		.specs = (const char *const *)settings->events.items,
		.spec_count = settings->events.count,
		.frequency_hz = (uint32_t)settings->frequency_hz,
		.whole_cpus = !opd_target_is_tasks(&run->options.target),
		.notifier = run->notifier,
	};
	struct op_error *error = op_event_list_create(&options, &run->events);

	if (error && (error->code == EACCES || error->code == EPERM || error->code == ENOSYS))
		run->failure_code = EXIT_NO_EVENTS;
	return error;
}

static void set_facts(const struct run *run)
{
	struct opd_pipeline *pipeline = opd_recorder_pipeline(run->recorder);
	OP_AUTO_BUF command = { 0 };

	opd_pipeline_set_fact(pipeline, OP_FACT_GROUPING, "kernel");
	if (run->options.settings.vmlinux)
		opd_pipeline_set_fact(pipeline, OP_FACT_VMLINUX, run->options.settings.vmlinux);
	if (run->options.target.kind != OPD_TARGET_COMMAND)
		return;
	for (const char *const *word = run->options.command; *word; word++)
		op_buf_printf(&command, "%s%s", word == run->options.command ? "" : " ", *word);
	opd_pipeline_set_fact(pipeline, OP_FACT_COMMAND, op_buf_text(&command));
}

static struct opd_collect_options collect_options(const struct op_settings *settings)
{
	return (struct opd_collect_options){
		.separate_thread = settings->separate & OP_SEPARATE_THREAD,
		.separate_cpu = settings->separate & OP_SEPARATE_CPU,
		.stack_depth = (uint32_t)settings->callgraph,
		.unwind = settings->unwind_fp ? OPD_UNWIND_FP : OPD_UNWIND_DWARF,
		.keep_code = settings->keep_code,
		.attach_jvm = settings->attach_jvm,
	};
}

static struct op_error *open_session(struct run *run)
{
	const struct op_settings *settings = &run->options.settings;

	run->session_dir = settings->session_dir ? settings->session_dir : OP_LOCAL_SESSION_DIR;
	OP_TRY(op_writer_create(&(struct op_writer_options){ .session_dir = run->session_dir,
							     .notifier = run->notifier },
				&run->writer));

	struct opd_recorder_options options = {
		.collect = collect_options(settings),
		.writer = run->writer,
		.keep = { (enum op_keep_mode)settings->keep, settings->keep_quota },
		.show_pack = operf_summary_add,
		.show_context = &run->summary,
		.notifier = run->notifier,
	};

	OP_TRY(opd_recorder_create(&options, &run->recorder));
	set_facts(run);
	return NULL;
}

static struct op_error *start_sampling(struct run *run)
{
	const struct op_settings *settings = &run->options.settings;
	struct opd_collect_options collect = collect_options(settings);
	struct opd_sampler_options options = {
		.target = run->options.target,
		.events = run->events,
		.stack_depth = collect.stack_depth,
		.unwind = collect.unwind,
		.stack_size = (uint32_t)settings->stack_size,
		.ring_size = (size_t)settings->ring_size,
		.flush_interval_ns = run->options.lazy ?
					     NEVER_NS :
					     (settings->flush_interval_ns ?: FLUSH_INTERVAL_NS),
		.recorder = run->recorder,
		.notifier = run->notifier,
	};

	run->failure_code = EXIT_NO_EVENTS;
	OP_TRY(opd_sampler_create(&options, &run->sampler));
	OP_TRY(opd_sampler_start(run->sampler));
	run->failure_code = EXIT_FAILURE;
	run->summary.start_time = time(NULL);
	if (!run->child)
		fprintf(stderr, "operf: Press Ctrl-C or 'kill -SIGINT %d' to stop profiling\n",
			getpid());
	fputs("operf: Profiler started\n", stderr);

	struct op_error *error = run->child ? op_child_release(run->child) : NULL;

	if (error)
		run->failure_code = op_child_error_exit_code(error);
	return error;
}

static void rotate(void *context, struct op_writer *writer, struct op_error *flush_error)
{
	struct run *run = context;

	op_error_destroy(flush_error);
	run->rotate_error = run->options.append ? NULL : op_writer_rotate(writer);
	sem_post(&run->rotated);
}

/*
 * The old session makes way only now that there is something to take its place, and on the other
 * thread, so that the rings are drained meanwhile. If it cannot, nothing is to be added to it.
 */
static struct op_error *sample(struct run *run)
{
	bool rotated = false;

	sem_init(&run->rotated, 0, 0);
	opd_recorder_submit(run->recorder, rotate, run);
	while (operf_watch_wait(run->watch, opd_sampler_fd(run->sampler))) {
		rotated = rotated || !sem_trywait(&run->rotated);
		if (rotated && run->rotate_error)
			break;
		opd_sampler_work(run->sampler);
	}
	while (!rotated)
		rotated = !sem_wait(&run->rotated);
	if (run->rotate_error)
		return op_error_advise(run->rotate_error, "nothing was recorded");
	opd_sampler_stop(run->sampler);
	opd_sampler_destroy(op_steal(run->sampler));
	OP_TRY(opd_recorder_finish(run->recorder));
	fputs("\nProfiling done.\n", stderr);
	operf_summary_report(&run->summary, run->session_dir, op_writer_dir_fd(run->writer));
	return NULL;
}

/* On a busy machine the rings fill while this thread, and it alone, waits for a CPU. */
static void ask_for_priority(void)
{
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, DRAINING_NICENESS);
}

static struct op_error *prepare(struct run *run)
{
	run->notifier = op_cli_notifier(run->options.verbose ? OP_DEBUG : OP_INFO);
	OP_TRY(resolve_vmlinux(&run->options.settings));
	if (run->options.command)
		OP_TRY(hold_command(run));
	OP_TRY(operf_watch_create(&run->options.target, run->child, &run->watch));
	OP_TRY(choose_events(run));
	OP_TRY(open_session(run));
	ask_for_priority();
	return start_sampling(run);
}

static int finish_command(struct run *run)
{
	if (!operf_watch_end_child(run->watch)) {
		op_notify(run->notifier, OP_WARNING, "%s is still running, as process %d",
			  run->child->path, run->child->pid);
		return EXIT_FAILURE;
	}

	int status = run->child->status;

	if (WIFSIGNALED(status))
		fprintf(stderr, "profiled app killed by signal %d\n", WTERMSIG(status));
	else if (WEXITSTATUS(status))
		fprintf(stderr, "profiled app exited with the following status: %d\n",
			WEXITSTATUS(status));
	return op_child_exit_code(run->child);
}

int main(int argc, char **argv)
{
	OP_CLEANUP(run_deinit) struct run run = { .failure_code = EXIT_FAILURE };

	if (op_cli_finish(operf_options_parse(argc, argv, &run.options)))
		return EXIT_FAILURE;
	if (run.options.answered)
		return EXIT_SUCCESS;
	if (op_cli_finish(prepare(&run)))
		return run.failure_code;

	int own_status = op_cli_finish(sample(&run));
	int command_status = run.child ? finish_command(&run) : EXIT_SUCCESS;

	return command_status ? command_status : own_status;
}
