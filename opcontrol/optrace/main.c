/* optrace: probes on functions, lines and tracepoints. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "libop/cli/cli.h"
#include "libop/control/service.h"
#include "libop/event/open.h"
#include "libprobe/arm/bpf.h"
#include "libprobe/plan/planner.h"
#include "libprobe/tracer.h"
#include "opcontrol/optrace/listing.h"
#include "opcontrol/optrace/print.h"

struct run {
	const struct optrace_options *options;
	struct op_child *child; /* or NULL */
	struct pr_catalog catalog;
	struct pr_resolver resolver;
	struct pr_plan plan;
	struct optrace_printer printer;
	FILE *file;
	int cgroup_fd, signal_fd, process_fd;
	bool was_stopped; /* by a signal; a command is passed it instead */
	int write_failure;
};

static void run_deinit(struct run *run)
{
	optrace_printer_deinit(&run->printer);
	pr_plan_deinit(&run->plan);
	pr_resolver_deinit(&run->resolver);
	pr_catalog_deinit(&run->catalog);
	op_child_destroy(run->child);
	op_cleanup_fclose(&run->file);
	op_cleanup_close(&run->cgroup_fd);
	op_cleanup_close(&run->signal_fd);
	op_cleanup_close(&run->process_fd);
}

static struct op_error *find_target(struct run *run)
{
	const struct optrace_options *options = run->options;
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };

	if (options->command)
		OP_TRY(op_child_create(options->command, &run->child));
	op_perf_allow_descriptors();
	if (run->child) {
		/* A program that cannot be read may still have libraries, and make system calls. */
		OP_AUTO(op_error) *error = pr_catalog_add_command(&run->catalog, run->child->path);

		op_for_each (channel, &options->channels)
			op_for_each (probe, &channel->probes)
				if (error && !(*probe)->image && !(*probe)->group)
					return op_steal(error);
		return options->subject ? op_steal(error) : NULL;
	}
	if (options->target.kind == OPD_TARGET_PROCESS) {
		OP_TRY(pr_catalog_add_process(&run->catalog, options->target.pid));
		run->process_fd = (int)syscall(SYS_pidfd_open, options->target.pid, 0);
		if (run->process_fd < 0)
			return op_error_advise(
				op_error_errno("cannot follow %d", options->target.pid),
				"--pid takes a process, and not one of its threads");
	}
	if (options->target.kind == OPD_TARGET_CGROUP) {
		OP_TRY(opd_cgroup_open(options->cgroup, &run->cgroup_fd));
		pr_cgroup_processes(run->cgroup_fd, &pids);
	}
	op_for_each (pid, &pids)
		op_error_destroy(pr_catalog_add_process(&run->catalog, (int32_t)*pid));
	return NULL;
}

/* Hits are written as they come, so that the file can be followed. */
static struct op_error *open_output(struct run *run)
{
	const char *path = run->options->output_path;

	if (path && strcmp(path, "-") != 0 && !(run->file = fopen(path, "we")))
		return op_error_errno("cannot write %s", path);
	run->printer = (struct optrace_printer){ &run->plan, run->file ?: stdout,
						 .json = run->options->json };
	return NULL;
}

static bool flush_output(struct run *run)
{
	if (!run->write_failure && (fflush(run->printer.out) || ferror(run->printer.out)))
		run->write_failure = errno ?: EIO;
	return !run->write_failure;
}

/* A reader that has seen enough is no failure. */
static struct op_error *finish_output(struct run *run)
{
	if (flush_output(run) || run->write_failure == EPIPE)
		return NULL;
	errno = run->write_failure;
	return op_error_errno("cannot write %s",
			      run->file ? run->options->output_path : "the output");
}

static struct op_error *catch_signals(struct run *run)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	op_child_signals(run->child, &signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	run->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return run->signal_fd < 0 ? op_error_errno("cannot catch signals") : NULL;
}

static void take_signals(struct run *run)
{
	struct signalfd_siginfo info;

	while (read(run->signal_fd, &info, sizeof(info)) == sizeof(info))
		if (run->child)
			op_child_pass_signal(run->child, (int)info.ssi_signo, (pid_t)info.ssi_pid);
		else
			run->was_stopped = true;
}

static struct op_error *watch(struct run *run, struct pr_tracer *tracer)
{
	struct pollfd watched[] = { { run->process_fd, POLLIN, 0 },
				    { run->signal_fd, POLLIN, 0 },
				    { pr_tracer_fd(tracer), POLLIN, 0 } };

	if (run->child) {
		/* Root's probes are armed again after the exec. */
		if (geteuid() != 0)
			op_child_warn_if_privileged(run->child, run->resolver.notifier);
		OP_TRY(op_child_release(run->child));
	} else {
		fputs("optrace: Tracing; press Ctrl-C to stop.\n", stderr);
	}
	while (!watched[0].revents && !(run->child && run->child->ended) && !run->was_stopped &&
	       flush_output(run)) {
		poll(watched, OP_ARRAY_SIZE(watched), PR_ROUND_MS);
		take_signals(run);
		OP_TRY(pr_tracer_work(tracer));
	}
	return NULL;
}

/* If the output has failed, the command is still running, and goes on without its probes. */
static void await_command(struct run *run, struct pr_tracer *tracer)
{
	struct pollfd signals = { run->signal_fd, POLLIN, 0 };

	while (run->child && !pr_tracer_reap(tracer)) {
		poll(&signals, 1, -1);
		take_signals(run);
	}
}

static struct op_error *open_session(struct run *run, struct op_writer **ret)
{
	if (!run->options->session_dir)
		return NULL;
	OP_TRY(op_session_open(
		&(struct op_writer_options){ .session_dir = run->options->session_dir,
					     .notifier = run->resolver.notifier },
		NULL, ret));
	op_writer_begin_run(
		*ret, &(struct op_run_options){ .recorder = "optrace",
						.max_earlier_size = OP_DEFAULT_EARLIER_SIZE });
	return NULL;
}

static struct op_error *trace(struct run *run)
{
	const struct optrace_options *options = run->options;
	bool prints_hits = !options->counts &&
			   (!options->session_dir || options->output_path || options->json);
	bool has_stacks = options->stack_depth && (prints_hits || options->session_dir);
	OP_AUTO(op_writer) *writer = NULL;
	OP_AUTO(pr_tracer) *tracer = NULL;
	struct pr_tracer_options wanted = {
		.plan = &run->plan,
		.target = options->target,
		.cgroup_fd = run->cgroup_fd,
		.child = run->child,
		.holds_command = options->holds_command,
		.stack_depth = has_stacks ? (uint32_t)options->stack_depth : 0,
		.stack_size = has_stacks ? (uint32_t)options->stack_size & ~7U : 0,
		.sink = { prints_hits ? optrace_print_hit : NULL, &run->printer },
	};

	wanted.target.pid = run->child ? run->child->pid : wanted.target.pid;
	run->plan = (struct pr_plan){ &options->channels, &run->catalog, &run->resolver,
				      .is_privileged = pr_bpf_is_allowed() };
	if (!run->plan.is_privileged && !opd_target_is_tasks(&wanted.target))
		return op_error_new(EPERM,
				    "--cgroup and --system-wide need root, or CAP_SYS_ADMIN");
	OP_TRY(pr_plan_init(&run->plan));
	OP_TRY(open_output(run));
	OP_TRY(open_session(run, &writer));
	OP_TRY(catch_signals(run));
	wanted.writer = writer;
	OP_TRY(pr_tracer_create(&wanted, &tracer));
	OP_TRY(watch(run, tracer));

	OP_AUTO(op_error) *unstored = pr_tracer_finish(tracer);

	optrace_print_kept(&run->printer);
	if (!prints_hits)
		optrace_print_counts(&run->printer);

	struct op_error *unwritten = finish_output(run);

	await_command(run, tracer);
	return unwritten ?: op_steal(unstored);
}

static struct op_error *list(struct run *run)
{
	OP_TRY(open_output(run));
	OP_TRY(optrace_list(run->options, &run->catalog, &run->resolver, run->printer.out));
	return finish_output(run);
}

int main(int argc, char **argv)
{
	OP_CLEANUP(optrace_options_deinit) struct optrace_options options = { 0 };
	struct op_error *error = optrace_options_init(argc, argv, &options);

	if (error || options.answered)
		return op_cli_finish(error);

	OP_CLEANUP(run_deinit)
	struct run run = {
		.options = &options,
		.catalog = { .search = &options.search },
		.resolver = { options.max_places, op_cli_notifier(OP_INFO),
			      options.allows_uretprobes, .events_fd = -1 },
		.cgroup_fd = -1,
		.signal_fd = -1,
		.process_fd = -1,
	};

	error = find_target(&run) ?: options.subject ? list(&run) : trace(&run);
	if (!error)
		return !options.subject && run.child && run.child->ended ?
			       op_child_exit_code(run.child) :
			       EXIT_SUCCESS;

	int status = options.command && (!run.child || run.child->failed) ?
			     op_child_error_exit_code(error) :
			     EXIT_FAILURE;

	op_cli_finish(error);
	return status;
}
