#include "opcontrol/optrace/work.h"

#include <fnmatch.h>
#include <poll.h>

#include "libpp/symbol/debuginfod.h"
#include "libprobe/plan/planner.h"
#include "libprobe/tracer.h"
#include "opcontrol/common/session.h"
#include "opcontrol/optrace/latency.h"
#include "opcontrol/optrace/listing.h"
#include "opcontrol/optrace/print.h"

struct work {
	const struct optrace_job *job;
	const struct optrace_options *options;
	const struct opd_worker *worker;
	struct op_early_session session;
	struct pr_search search;
	struct pr_catalog catalog;
	struct pr_resolver resolver;
	struct pr_plan plan;
	struct optrace_printer printer;
	struct optrace_latencies latencies;
	FILE *file;
	int cgroup_fd;
	int write_failure;
};

static void work_deinit(struct work *work)
{
	optrace_printer_deinit(&work->printer);
	optrace_latencies_deinit(&work->latencies);
	pr_plan_deinit(&work->plan);
	pr_resolver_deinit(&work->resolver);
	pr_catalog_deinit(&work->catalog);
	op_early_session_deinit(&work->session);
	op_cleanup_fclose(&work->file);
	op_cleanup_close(&work->cgroup_fd);
}

bool optrace_has_stacks(const struct optrace_options *options)
{
	return options->stack_depth &&
	       (optrace_output_of(options) == OPTRACE_HITS || options->session_dir);
}

bool optrace_is_source(const void *context OP_UNUSED, const char *path)
{
	static const char *const patterns[] = {
		"*.[cdfhlmsy]", "*.[ch][ch]",	 "*.[chit]pp", "*.[ch]xx", "*.[ch]++", "*.in[cl]",
		"*.def",	"*.tcc",	 "*.asm",      "*.cu",	   "*.m[ml]",  "*.[hr]s",
		"*.go",		"*.zig",	 "*.swift",    "*.nim",	   "*.ad[bs]", "*.pas",
		"*.for",	"*.f[09][0358]", "*.pyx",
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(patterns); i++)
		if (!fnmatch(patterns[i], path, FNM_CASEFOLD))
			return true;
	return false;
}

static bool has_tracepoint(const struct optrace_options *options)
{
	op_for_each (channel, &options->channels)
		op_for_each (probe, &channel->probes)
			if ((*probe)->kind == PR_SPEC_TRACEPOINT)
				return true;
	return options->subject && options->subject->kind == PR_SPEC_TRACEPOINT;
}

/* libdw opens some files by itself, so the worker reads what its user could with no capability. */
static struct op_error *confine(struct work *work)
{
	const struct optrace_options *options = work->options;
	struct op_confinement confinement = { OP_READS_AS_USER };
	OP_AUTO_CLOSE int cache_fd = work->worker->is_process ? pp_debuginfod_open_cache() : -1;

	if (options->target.kind == OPD_TARGET_CGROUP)
		OP_TRY(opd_cgroup_open(options->cgroup, &work->cgroup_fd));
	if (work->worker->is_process && has_tracepoint(options))
		OP_TRY(pr_tracefs_open(&work->resolver.events_fd));
	confinement.uses_network = cache_fd >= 0;
	if (cache_fd >= 0)
		confinement.folder_fds[confinement.folder_count++] = cache_fd;
	return op_early_session_init(&work->session, options->subject ? NULL : options->session_dir,
				     work->worker, confinement, work->job->notifier);
}

static struct op_error *find_target(struct work *work)
{
	const struct optrace_options *options = work->options;
	OP_AUTO_FREE struct op_u32_vec pids = { 0 };

	if (work->job->command_path) {
		/* A program that cannot be read may still have libraries, and make system calls. */
		OP_AUTO(op_error) *error =
			pr_catalog_add_command(&work->catalog, work->job->command_path);

		op_for_each (channel, &options->channels)
			op_for_each (probe, &channel->probes)
				if (error && !(*probe)->image && !(*probe)->group)
					return op_steal(error);
		return options->subject ? op_steal(error) : NULL;
	}
	if (options->target.kind == OPD_TARGET_PROCESS)
		return pr_catalog_add_process(&work->catalog, options->target.pid);
	if (work->cgroup_fd >= 0)
		pr_cgroup_processes(work->cgroup_fd, &pids);
	op_for_each (pid, &pids)
		if (*pid != (uint32_t)work->worker->supervisor_pid)
			op_error_destroy(pr_catalog_add_process(&work->catalog, (int32_t)*pid));
	return NULL;
}

/* Hits are written as they come, so that the file can be followed. */
static struct op_error *open_output(struct work *work)
{
	int fd = pr_ask(work->worker->given_fd, &(struct pr_request){ PR_BEGIN }, -1, NULL);

	if (errno || (fd >= 0 && !(work->file = fdopen(fd, "w"))))
		return op_error_errno("cannot begin");
	work->printer = (struct optrace_printer){ &work->plan, work->file ?: stdout,
						  .json = work->options->json };
	return NULL;
}

static bool flush_output(struct work *work)
{
	if (!work->write_failure && (fflush(work->printer.out) || ferror(work->printer.out)))
		work->write_failure = errno ?: EIO;
	return !work->write_failure;
}

/* A reader that has seen enough is no failure. */
static struct op_error *finish_output(struct work *work)
{
	if (flush_output(work) || work->write_failure == EPIPE)
		return NULL;
	errno = work->write_failure;
	return op_error_errno("cannot write %s",
			      work->file ? work->options->output_path : "the output");
}

static struct op_error *watch(struct work *work, struct pr_tracer *tracer)
{
	const struct opd_worker *worker = work->worker;
	struct pollfd watched[] = { { worker->control_fd, POLLIN },
				    { pr_tracer_fd(tracer), POLLIN } };

	while (flush_output(work)) {
		if (poll(watched, OP_ARRAY_SIZE(watched), PR_ROUND_MS) <= 0 ||
		    !watched[0].revents) {
			opd_door_await_opener(worker->door);
			if (op_early_session_is_lost(&work->session, worker))
				return op_error_new(OPD_EAGAIN_AFRESH,
						    "the session folder was removed");
			pr_tracer_work(tracer);
			continue;
		}

		int order = opd_worker_take_order(worker);

		if (order < PR_ORDER_STOP)
			break;
		OP_TRY(pr_tracer_take_stop(tracer, order - PR_ORDER_STOP));
	}
	return NULL;
}

static struct pr_hit_sink sink_of(struct work *work)
{
	enum optrace_output output = optrace_output_of(work->options);

	if (output == OPTRACE_LATENCIES)
		return (struct pr_hit_sink){ optrace_latencies_add, &work->latencies };
	return (struct pr_hit_sink){ output == OPTRACE_HITS ? optrace_print_hit : NULL,
				     &work->printer };
}

static void print_end(struct work *work)
{
	enum optrace_output output = optrace_output_of(work->options);

	optrace_print_kept(&work->printer);
	if (output == OPTRACE_COUNTS)
		optrace_print_counts(&work->printer);
	if (output == OPTRACE_LATENCIES)
		optrace_print_latencies(&work->printer, &work->latencies);
	flush_output(work);
	if (work->options->times_calls)
		optrace_warn_of_untimed(&work->plan);
}

static struct op_error *trace(struct work *work)
{
	const struct optrace_options *options = work->options;
	const struct opd_worker *worker = work->worker;
	OP_AUTO(pr_tracer) *tracer = NULL;
	struct pr_tracer_options wanted = {
		.plan = &work->plan,
		.terms = &work->job->terms,
		.socket_fd = worker->given_fd,
		.supervisor_pid = worker->supervisor_pid,
		.cgroup_fd = work->cgroup_fd,
		.command_path = work->job->command_path,
		.stack_depth = optrace_has_stacks(options) ? (uint32_t)options->stack_depth : 0,
		.writer = work->session.writer,
		.sink = sink_of(work),
	};

	work->plan = (struct pr_plan){ &options->channels, &work->catalog, &work->resolver,
				       .is_privileged = wanted.terms->is_privileged };
	OP_TRY(pr_plan_init(&work->plan));
	OP_TRY(open_output(work));
	OP_TRY(op_early_session_use(&work->session));
	if (wanted.writer)
		op_writer_begin_run(
			wanted.writer,
			&(struct op_run_options){ .recorder = "optrace",
						  .append = worker->memory->has_begun_run,
						  .max_earlier_size = OP_DEFAULT_EARLIER_SIZE,
						  .has_begun = &worker->memory->has_begun_run });
	OP_TRY(pr_tracer_create(&wanted, &tracer));
	if (worker->predecessor_end)
		op_notify(work->job->notifier, OP_WARNING,
			  "%s; carrying on with a new worker, whose counts start at 0",
			  worker->predecessor_end);
	OP_TRY(watch(work, tracer));

	OP_AUTO(op_error) *unstored = pr_tracer_finish(tracer);

	print_end(work);
	return finish_output(work) ?: op_steal(unstored);
}

static struct op_error *list(struct work *work)
{
	OP_TRY(open_output(work));

	OP_AUTO(op_error) *error =
		optrace_list(work->options, &work->catalog, &work->resolver, work->printer.out);

	return finish_output(work) ?: op_steal(error);
}

struct op_error *optrace_work(const struct optrace_job *job, const struct opd_worker *worker)
{
	const struct optrace_options *options = job->options;
	OP_CLEANUP(work_deinit)
	struct work work = {
		job,
		options,
		worker,
		.search = options->search,
		.catalog = { .search = &work.search },
		.resolver = { options->max_places, job->notifier, options->allows_uretprobes,
			      .events_fd = -1 },
		.cgroup_fd = -1,
	};

	work.search.door = worker->is_process ? worker->door : NULL;
	OP_TRY(confine(&work));
	opd_worker_tell(worker, OPD_WORKER_READY);
	OP_TRY(find_target(&work));
	return options->subject ? list(&work) : trace(&work);
}
