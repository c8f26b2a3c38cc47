#include "opcontrol/optrace/work.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>

#include "libop/base/clock.h"
#include "libpp/symbol/debuginfod.h"
#include "libprobe/plan/planner.h"
#include "libprobe/tracer.h"
#include "opcontrol/common/session.h"
#include "opcontrol/optrace/latency.h"
#include "opcontrol/optrace/listing.h"
#include "opcontrol/optrace/print.h"

/* After SIGTERM, how long the reader of the output may take nothing before it is given up. */
#define PATIENCE_NS (2 * OP_SECOND)

/* A hit takes about four times the room in print that it takes in a ring. */
enum { LEAST_SPOOL_SIZE = 16 << 20, SPOOL_BYTES_PER_RING_BYTE = 4 };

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
	struct optrace_spool *spool;
	int cgroup_fd;
};

static void work_deinit(struct work *work)
{
	optrace_printer_deinit(&work->printer);
	optrace_latencies_deinit(&work->latencies);
	pr_plan_deinit(&work->plan);
	pr_resolver_deinit(&work->resolver);
	pr_catalog_deinit(&work->catalog);
	op_early_session_deinit(&work->session);
	optrace_spool_destroy(work->spool);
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

static struct op_error *open_output(const struct work *work, int *ret_fd)
{
	*ret_fd = pr_ask(work->worker->given_fd, &(struct pr_request){ PR_BEGIN }, -1, NULL);
	if (errno || (*ret_fd < 0 && (*ret_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) < 0))
		return op_error_errno("cannot begin");
	return NULL;
}

/* A reader that has seen enough is no failure. */
static struct op_error *output_error(const struct work *work, int failure)
{
	const char *path = work->options->output_path;

	if (!failure || failure == EPIPE)
		return NULL;
	errno = failure;
	return op_error_errno("cannot write %s",
			      path && strcmp(path, "-") != 0 ? path : "the output");
}

static struct op_error *open_spool(struct work *work)
{
	size_t limit = LEAST_SPOOL_SIZE;
	int fd;

	op_for_each (channel, &work->options->channels)
		limit = OP_MAX(limit, (size_t)channel->buffer_size * SPOOL_BYTES_PER_RING_BYTE);
	OP_TRY(open_output(work, &fd));
	OP_TRY(optrace_spool_create(fd, limit, work->job->notifier, &work->spool));
	work->printer = (struct optrace_printer){ &work->plan, work->spool, work->options->json };
	work->resolver.notifier = optrace_spool_notifier(work->spool);
	return NULL;
}

/* The supervisor is told first, so that it keeps no thread and no signal waiting meanwhile. */
static struct op_error *await_reader(struct work *work)
{
	struct pollfd control = { work->worker->control_fd, POLLIN };
	uint64_t progress_ns = op_clock_ns(CLOCK_MONOTONIC);
	struct pr_reply reply;

	optrace_spool_warn_of_dropped(work->spool);
	pr_ask(work->worker->given_fd, &(struct pr_request){ PR_DISARMED }, -1, &reply);
	for (size_t left, before = 0;
	     (left = optrace_spool_wait(work->spool, PR_ROUND_MS * OP_MILLISECOND));
	     before = left) {
		uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

		if (left != before)
			progress_ns = now_ns;
		if (reply.numbers[0] && now_ns - progress_ns > PATIENCE_NS)
			break;
		if (poll(&control, 1, 0) > 0 &&
		    opd_worker_take_order(work->worker) == PR_ORDER_GIVE_UP)
			break;
	}
	return output_error(work, optrace_spool_flush(work->spool));
}

/* Hits are passed on in every round, so that the output can be followed. */
static struct op_error *watch(struct work *work, struct pr_tracer *tracer)
{
	const struct opd_worker *worker = work->worker;
	struct pollfd watched[] = { { worker->control_fd, POLLIN },
				    { pr_tracer_fd(tracer), POLLIN } };

	while (!optrace_spool_flush(work->spool)) {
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
	optrace_spool_flush(work->spool);
	if (work->options->times_calls)
		optrace_warn_of_untimed(&work->plan);
}

static struct op_error *trace_into_spool(struct work *work)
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
		op_notify(work->resolver.notifier, OP_WARNING,
			  "%s; carrying on with a new worker, whose counts start at 0",
			  worker->predecessor_end);
	OP_TRY(watch(work, tracer));

	struct op_error *unstored = pr_tracer_finish(tracer);

	print_end(work);
	return unstored;
}

static struct op_error *trace(struct work *work)
{
	work->plan = (struct pr_plan){ &work->options->channels, &work->catalog, &work->resolver,
				       .is_privileged = work->job->terms.is_privileged };
	OP_TRY(pr_plan_init(&work->plan));
	OP_TRY(open_spool(work));

	OP_AUTO(op_error) *error = trace_into_spool(work);

	return await_reader(work) ?: op_steal(error);
}

static struct op_error *list(struct work *work)
{
	OP_AUTO_CLOSE int fd = -1;

	OP_TRY(open_output(work, &fd));

	OP_CLEANUP(op_cleanup_fclose) FILE *out = fdopen(fd, "w");

	if (!out)
		return op_error_errno("cannot begin");
	op_steal_fd(&fd);

	OP_AUTO(op_error) *error =
		optrace_list(work->options, &work->catalog, &work->resolver, out);

	return output_error(work, fflush(out) || ferror(out) ? errno ?: EIO : 0) ?: op_steal(error);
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
