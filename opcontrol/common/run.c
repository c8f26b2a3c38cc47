#include "opcontrol/common/run.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/settings.h"
#include "libop/base/buf.h"
#include "libop/control/service.h"
#include "libop/store/command.h"
#include "opcontrol/common/java.h"

enum { EXIT_NO_EVENTS = 2 };

#define DRAINING_NICENESS (-10)

void op_run_init(struct op_run *run, struct op_request *request, struct op_notifier notifier)
{
	*run = (struct op_run){ request, notifier, .failure_code = EXIT_FAILURE };
}

void op_run_deinit(struct op_run *run)
{
	opd_sampler_destroy(run->sampler);
	opd_recorder_destroy(run->recorder);
	op_string_vec_deinit(&run->image_filter);
	op_writer_destroy(run->writer);
	op_event_list_destroy(run->events);
	op_watch_destroy(run->watch);
	op_child_destroy(run->child);
	op_java_clean_up(run->java_tag);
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

struct op_error *op_run_hold(struct op_run *run)
{
	OP_TRY(resolve_vmlinux(&run->request->settings));
	if (!run->request->command)
		return NULL;
	if (!run->request->no_java_agent)
		run->java_tag = op_java_prepare(&(struct op_java_options){
			run->request->command, run->request->settings.callgraph != 0,
			run->notifier });

	struct op_error *error = op_child_create(run->request->command, &run->child);

	if (error) {
		run->failure_code = op_child_error_exit_code(error);
	} else if (run->request->target.kind == OPD_TARGET_COMMAND) {
		run->request->target.pid = run->child->pid;
	}
	return error;
}

static struct op_error *choose_events(struct op_run *run)
{
	const struct op_settings *settings = &run->request->settings;
	struct op_event_options options = {
		.specs = (const char *const *)settings->events.items,
		.spec_count = settings->events.count,
		.frequency_hz = (uint32_t)settings->frequency_hz,
		.whole_cpus = !opd_target_is_tasks(&run->request->target),
		.notifier = run->notifier,
	};
	struct op_error *error = op_event_list_create(&options, &run->events);

	if (error && (error->code == EACCES || error->code == EPERM || error->code == ENOSYS))
		run->failure_code = EXIT_NO_EVENTS;
	return error;
}

struct op_error *op_run_prepare(struct op_run *run)
{
	OP_TRY(op_watch_create(&run->request->target, run->child, &run->watch));
	return choose_events(run);
}

static void set_facts(const struct op_run *run)
{
	struct opd_pipeline *pipeline = opd_recorder_pipeline(run->recorder);
	OP_AUTO_BUF command = { 0 };

	opd_pipeline_set_fact(pipeline, OP_FACT_GROUPING, "kernel");
	if (run->request->target.kind != OPD_TARGET_COMMAND)
		return;
	for (const char *const *word = run->request->command; run->request->with_arguments && *word;
	     word++)
		op_buf_printf(&command, "%s%s", word == run->request->command ? "" : " ", *word);
	opd_pipeline_set_fact(pipeline, OP_FACT_COMMAND, run->request->command[0]);
	opd_pipeline_set_fact(pipeline, OP_FACT_COMMAND_LINE, op_buf_text(&command));
}

struct op_error *op_run_open(struct op_run *run, const char *session_dir,
			     struct opd_recorder_options options)
{
	const struct op_settings *settings = &run->request->settings;
	struct op_writer_options writing = { .session_dir = session_dir,
					     .notifier = run->notifier };

	OP_TRY(op_session_open(&writing, NULL, &run->writer));
	options.writer = run->writer;
	options.notifier = run->notifier;
	OP_TRY(opd_recorder_from_settings(settings, options, &run->image_filter, &run->recorder));
	set_facts(run);
	return NULL;
}

/* On a busy machine the rings fill while this thread, and it alone, waits for a CPU. */
static void ask_for_priority(void)
{
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, DRAINING_NICENESS);
}

struct op_error *op_run_start(struct op_run *run, uint64_t flush_interval_ns)
{
	const struct op_settings *settings = &run->request->settings;
	struct opd_sampler_options options = {
		.target = run->request->target,
		.events = run->events,
		.flush_interval_ns = flush_interval_ns,
		.recorder = run->recorder,
		.notifier = run->notifier,
	};

	ask_for_priority();
	run->failure_code = EXIT_NO_EVENTS;
	OP_TRY(opd_sampler_from_settings(settings, options, &run->sampler));
	OP_TRY(opd_sampler_start(run->sampler));
	run->failure_code = EXIT_FAILURE;
	return NULL;
}

struct op_error *op_run_release(struct op_run *run)
{
	if (run->request->target.kind == OPD_TARGET_COMMAND &&
	    !opd_sampler_watches_cpus(run->sampler))
		op_child_warn_if_privileged(run->child, run->notifier);

	struct op_error *error = run->child ? op_child_release(run->child) : NULL;

	if (error)
		run->failure_code = op_child_error_exit_code(error);
	return error;
}

int op_run_finish_command(struct op_run *run)
{
	op_watch_await_child(run->watch);

	int status = run->child->status;

	if (WIFSIGNALED(status))
		fprintf(stderr, "profiled app killed by signal %d\n", WTERMSIG(status));
	else if (WEXITSTATUS(status))
		fprintf(stderr, "profiled app exited with the following status: %d\n",
			WEXITSTATUS(status));
	return op_child_exit_code(run->child);
}
