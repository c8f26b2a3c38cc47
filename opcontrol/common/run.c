#include "opcontrol/common/run.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/host/queue.h"
#include "libop/base/clock.h"

void op_run_init(struct op_run *run, struct op_request *request, struct op_notifier notifier)
{
	*run = (struct op_run){ request, notifier, .failure_code = EXIT_FAILURE };
}

void op_run_deinit(struct op_run *run)
{
	opd_supervisor_destroy(run->supervisor);
	op_event_list_destroy(run->events);
	op_watch_destroy(run->watch);
	op_child_destroy(run->child);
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

	struct op_error *error = op_child_create_as(run->user, run->request->command, &run->child);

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
		.wall = settings->wall,
		.notifier = run->notifier,
	};
	struct op_error *error = op_event_list_create(&options, &run->events);

	if (error && (error->code == EACCES || error->code == EPERM || error->code == ENOSYS))
		run->failure_code = OP_EXIT_NO_EVENTS;
	return error;
}

struct op_error *op_run_prepare(struct op_run *run)
{
	OP_TRY(op_watch_create(&run->request->target, run->child, &run->watch));
	return choose_events(run);
}

struct op_error *op_run_start(struct op_run *run,
			      struct op_error *(*work)(void *context,
						       const struct opd_worker *worker),
			      void *context)
{
	const struct op_settings *settings = &run->request->settings;
	struct opd_supervisor_options options = {
		{ run->request->target, run->events, op_settings_stack_depth(settings),
		  run->notifier, settings->unwind_fp, (uint32_t)settings->stack_size },
		/*
		 * For the command's signals, and for a session that lies in another user's folder.
		 */
		.more_capabilities = OP_CAPABILITY(CAP_KILL) | OP_CAPABILITY(CAP_DAC_OVERRIDE) |
				     OP_CAPABILITY(CAP_FOWNER) | run->more_capabilities,
		.work = work,
		.context = context,
	};

	if (run->user) {
		options.grant.reader = run->user->uid;
		options.more_capabilities = OP_CAPABILITY(CAP_KILL) | OP_CAPABILITY(CAP_SETUID) |
					    OP_CAPABILITY(CAP_SETGID);
	}
	opd_favour_rings();
	OP_TRY(opd_supervisor_create(&options, &run->supervisor));

	struct op_error *error = opd_supervisor_start(run->supervisor);

	if (opd_supervisor_memory(run->supervisor)->exit_status == OP_EXIT_NO_EVENTS)
		run->failure_code = OP_EXIT_NO_EVENTS;
	return error;
}

struct op_error *op_run_release(struct op_run *run)
{
	struct op_error *error = run->child ? op_child_release(run->child) : NULL;

	if (error)
		run->failure_code = op_child_error_exit_code(error);
	return error;
}

static uint64_t time_of_children_ns(void)
{
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * OP_SECOND +
	       (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

bool op_run_wait(struct op_run *run)
{
	while (op_watch_wait(run->watch, opd_supervisor_fd(run->supervisor)))
		if (!opd_supervisor_work(run->supervisor))
			return false;
	opd_supervisor_memory(run->supervisor)->waited_time_ns = time_of_children_ns();
	return true;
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
