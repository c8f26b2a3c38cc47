/* ocount: counts events for a command, for running tasks or for CPUs. */
#include <errno.h>
#include <signal.h>

#include "libop/base/clock.h"
#include "libop/cli/cli.h"
#include "libop/cli/output.h"
#include "libop/event/child.h"
#include "opcontrol/ocount/options.h"
#include "opcontrol/ocount/print.h"
#include "opcontrol/ocount/tasks.h"

/* How often to look whether tasks that are not our children have ended. */
#define POLL_NS (100 * OP_MILLISECOND)

struct run {
	const struct ocount_options *options;
	struct op_child *child; /* or NULL */
	struct ocount_counters *counters;
	struct ocount_printer printer;
	sigset_t signals;
	bool was_stopped; /* by a signal; a command is passed it instead */
};

static void await_signal(struct run *run, uint64_t timeout_ns)
{
	struct timespec timeout = op_timespec_of(timeout_ns);
	siginfo_t info;
	int number = sigtimedwait(&run->signals, &info, &timeout);

	if (number > 0 && run->child)
		op_child_pass_signal(run->child, number, info.si_pid);
	else if (number > 0)
		run->was_stopped = true;
}

/* Returns true at `time_ns`, or false sooner if it is all over. */
static bool wait_until(struct run *run, uint64_t time_ns)
{
	for (;;) {
		uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

		if (run->was_stopped || (run->child ? op_child_poll(run->child) :
						      ocount_tasks_ended(&run->options->plan)))
			return false;
		if (now_ns >= time_ns)
			return true;
		uint64_t left_ns = time_ns - now_ns;
		bool polls = !run->child && !ocount_counts_cpus(&run->options->plan);

		await_signal(run, OP_MIN(left_ns, polls ? POLL_NS : OP_DAY));
	}
}

static struct op_error *print_reading(const struct run *run)
{
	/* Its rows come first. */
	OP_AUTO_FREE struct ocount_reading reading = { 0 };

	OP_TRY(ocount_counters_read(run->counters, &reading));
	ocount_print(&run->printer, &reading, op_clock_ns(CLOCK_REALTIME));
	return fflush(run->printer.out) == 0 ? NULL : op_error_errno("cannot write the counts");
}

static struct op_error *watch(struct run *run)
{
	const struct ocount_options *options = run->options;
	uint64_t start_ns = op_clock_ns(CLOCK_MONOTONIC);
	bool going = true;

	for (uint64_t printed = 0; going && printed < (options->interval_limit ?: UINT64_MAX);
	     printed++) {
		uint64_t step_ns = options->interval_ns;
		/* After a pause, missed intervals are not made up for. */
		uint64_t done = step_ns ? (op_clock_ns(CLOCK_MONOTONIC) - start_ns) / step_ns : 0;

		going = wait_until(run, step_ns ? start_ns + (done + 1) * step_ns : UINT64_MAX);
		OP_TRY(print_reading(run));
	}
	return NULL;
}

/* Intervals are written in place, to be followed as they come; a single reading appears whole. */
static struct op_error *count_to_output(struct run *run)
{
	const struct ocount_options *options = run->options;
	const char *path = options->output_path;
	bool in_place = options->interval_ns && path && strcmp(path, "-") != 0;
	OP_AUTO_FCLOSE FILE *file = in_place ? fopen(path, "we") : NULL;
	OP_AUTO(op_output) *output = NULL;

	if (in_place && !file)
		return op_error_errno("cannot write %s", path);
	if (!in_place)
		OP_TRY(op_output_create(path, &output));
	run->printer.out = file ?: output->stream;
	if (run->child)
		OP_TRY(op_child_release(run->child));
	else if (!options->interval_limit)
		fputs("ocount: Counting; press Ctrl-C to stop.\n", stderr);
	OP_TRY(watch(run));
	return output ? op_output_commit(output) : NULL;
}

static void describe_events(const struct op_event_list *events, struct op_notifier notifier)
{
	op_for_each (event, &events->events)
		op_for_each (target, &event->targets)
			op_notify(notifier, OP_DEBUG, "%s is type %u, config 0x%llx%s%s",
				  event->spec, target->attr.type,
				  (unsigned long long)target->attr.config,
				  *target->pmu ? ", on " : "", target->pmu);
}

static struct op_error *count(const struct ocount_options *options, struct op_child *child)
{
	struct op_event_options wanted = {
		.specs = (const char *const *)options->events.items,
		.spec_count = options->events.count,
		.counting = true,
		.whole_cpus = ocount_counts_cpus(&options->plan),
		.notifier = op_cli_notifier(options->verbose ? OP_DEBUG : OP_INFO),
	};
	OP_AUTO(op_event_list) *events = NULL;
	OP_AUTO(ocount_counters) *counters = NULL;
	struct run run = {
		.options = options,
		.child = child,
		.printer = { .plan = &options->plan,
			     .command = child ? child->path : NULL,
			     .brief = options->brief,
			     .timed = options->interval_ns },
	};

	op_child_signals(child, &run.signals);
	sigprocmask(SIG_BLOCK, &run.signals, NULL);
	op_perf_allow_descriptors();
	OP_TRY(op_event_list_create(&wanted, &events));
	describe_events(events, wanted.notifier);
	OP_TRY(ocount_counters_create(&options->plan, events, &counters));
	run.counters = counters;
	if (child)
		signal(SIGPIPE, SIG_IGN);

	struct op_error *error = count_to_output(&run);

	if (child && child->gate_fd < 0)
		wait_until(&run, UINT64_MAX);
	return error;
}

static int count_command(struct ocount_options *options)
{
	OP_AUTO(op_child) *child = NULL;
	struct op_error *error =
		op_child_create((const char *const *)options->command.items, &child);

	if (!error) {
		op_vec_push(&options->plan.ids, (uint32_t)child->pid);
		op_child_warn_if_privileged(child, op_cli_notifier(OP_INFO));
		error = count(options, child);
	}
	if (!error)
		return child->ended ? op_child_exit_code(child) : EXIT_SUCCESS;
	int status = !child || child->failed ? op_child_error_exit_code(error) : EXIT_FAILURE;

	op_cli_finish(error);
	return status;
}

int main(int argc, char **argv)
{
	OP_CLEANUP(ocount_options_deinit) struct ocount_options options = { 0 };
	struct op_error *error = ocount_options_init(argc, argv, &options);

	if (error || options.answered)
		return op_cli_finish(error);
	return options.command.count ? count_command(&options) :
				       op_cli_finish(count(&options, NULL));
}
