/* operf: profiles one command, process or cgroup, or the machine, with no daemon. */
#include "libop/base/clock.h"
#include "libop/cli/cli.h"
#include "libop/store/reader.h"
#include "opcontrol/common/run.h"
#include "opcontrol/operf/options.h"
#include "opcontrol/operf/summary.h"

#define FLUSH_INTERVAL_NS (OPD_SHORT_FLUSH_INTERVAL_S * OP_SECOND)
#define NEVER_NS (36500 * OP_DAY)

struct operf {
	struct operf_options options;
	struct op_run run;
	const char *session_dir;
	struct operf_summary summary;
};

static void operf_deinit(struct operf *operf)
{
	op_run_deinit(&operf->run);
	operf_summary_deinit(&operf->summary);
	op_settings_deinit(&operf->options.request.settings);
}

static struct op_error *start(struct operf *operf)
{
	struct operf_options *options = &operf->options;
	const struct op_settings *settings = &options->request.settings;
	struct op_run *run = &operf->run;

	op_run_init(run, &options->request, op_cli_notifier(options->verbose ? OP_DEBUG : OP_INFO));
	operf->session_dir = settings->session_dir ? settings->session_dir : OP_LOCAL_SESSION_DIR;
	OP_TRY(op_run_hold(run));
	OP_TRY(op_run_prepare(run));
	OP_TRY(op_run_open(run, operf->session_dir,
			   (struct opd_recorder_options){ .show_pack = operf_summary_add,
							  .show_context = &operf->summary }));
	op_writer_begin_run(run->writer, &options->storing);
	OP_TRY(op_run_start(run, options->lazy ?
					 NEVER_NS :
					 (settings->flush_interval_ns ?: FLUSH_INTERVAL_NS)));
	operf->summary.start_time = time(NULL);
	if (!run->child)
		fprintf(stderr, "operf: Press Ctrl-C or 'kill -SIGINT %d' to stop profiling\n",
			getpid());
	fputs("operf: Profiler started\n", stderr);
	return op_run_release(run);
}

static struct op_error *sample(struct operf *operf)
{
	struct op_run *run = &operf->run;

	while (op_watch_wait(run->watch, opd_sampler_fd(run->sampler)))
		opd_sampler_work(run->sampler);
	opd_sampler_stop(run->sampler);
	opd_sampler_destroy(op_steal(run->sampler));
	OP_TRY(opd_recorder_finish(run->recorder));
	fputs("\nProfiling done.\n", stderr);
	operf_summary_report(&operf->summary, operf->session_dir, op_writer_dir_fd(run->writer));
	return NULL;
}

int main(int argc, char **argv)
{
	OP_CLEANUP(operf_deinit) struct operf operf = { 0 };

	if (op_cli_finish(operf_options_parse(argc, argv, &operf.options)))
		return EXIT_FAILURE;
	if (operf.options.request.answered)
		return EXIT_SUCCESS;
	if (op_cli_finish(start(&operf)))
		return operf.run.failure_code;

	int own_status = op_cli_finish(sample(&operf));
	int command_status = operf.run.child ? op_run_finish_command(&operf.run) : EXIT_SUCCESS;

	return command_status ? command_status : own_status;
}
