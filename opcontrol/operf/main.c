/* operf: profiles one command, process or cgroup, or the machine, with no daemon. */
#include "libop/base/clock.h"
#include "libop/cli/cli.h"
#include "libop/store/reader.h"
#include "opcontrol/common/recording.h"
#include "opcontrol/operf/advice.h"
#include "opcontrol/operf/options.h"
#include "opcontrol/operf/preview.h"
#include "opcontrol/operf/summary.h"

#define FLUSH_INTERVAL_NS (OPD_SHORT_FLUSH_INTERVAL_S * OP_SECOND)
#define NEVER_NS (36500 * OP_DAY)

struct operf {
	struct operf_options options;
	struct op_run run;
	struct operf_summary *summary;
};

static void operf_deinit(struct operf *operf)
{
	op_run_deinit(&operf->run);
	operf_summary_destroy(operf->summary);
	operf_options_deinit(&operf->options);
}

static struct op_error *record(void *context, const struct opd_worker *worker)
{
	const struct operf *operf = context;
	const struct op_settings *settings = &operf->options.request.settings;
	const char *session_dir = settings->session_dir ?: OP_LOCAL_SESSION_DIR;
	struct op_run_options storing = operf->options.storing;
	OP_AUTO_RECORDING recording = { &operf->run, worker, operf->run.notifier };

	/*
	 * Before the session is touched, so that the kernel decides what may be written, and where.
	 */
	if (operf->options.user && !op_user_become(operf->options.user))
		return op_error_errno("cannot become %s", operf->options.user->name);
	OP_TRY(op_recording_open(&recording, session_dir,
				 (struct op_confinement){ OP_READS_ITS_FOLDER }));
	storing.has_begun = &worker->memory->has_begun_run;
	storing.append |= *storing.has_begun;
	op_writer_begin_run(recording.writer, &storing);
	OP_TRY(op_recording_start(&recording,
				  (struct opd_recorder_options){
					  .collect.conceals_kernel = operf->options.user != NULL,
					  .show_pack = operf_summary_add,
					  .show_context = operf->summary },
				  operf->options.lazy ?
					  NEVER_NS :
					  (settings->flush_interval_ns ?: FLUSH_INTERVAL_NS)));
	OP_TRY(op_recording_run(&recording));
	fputs("\nProfiling done.\n", stderr);
	operf_summary_report(operf->summary, session_dir, op_writer_dir_fd(recording.writer));
	return NULL;
}

static struct op_error *start(struct operf *operf)
{
	struct operf_options *options = &operf->options;
	struct op_run *run = &operf->run;

	op_run_init(run, &options->request, op_cli_notifier(options->verbose ? OP_DEBUG : OP_INFO));
	run->user = options->user;
	OP_TRY(op_run_hold(run));
	OP_TRY(op_run_prepare(run));
	operf->summary = operf_summary_create();
	OP_TRY(op_run_start(run, record, operf));
	if (!run->child)
		fprintf(stderr, "operf: Press Ctrl-C or 'kill -SIGINT %d' to stop profiling\n",
			getpid());
	fputs("operf: Profiler started\n", stderr);
	return op_run_release(run);
}

int main(int argc, char **argv)
{
	OP_CLEANUP(operf_deinit) struct operf operf = { 0 };

	if (op_cli_finish(operf_options_parse(argc, argv, &operf.options)))
		return EXIT_FAILURE;
	if (operf.options.request.answered)
		return EXIT_SUCCESS;

	struct op_error *error = start(&operf);

	if (op_cli_finish(operf.run.failure_code == OP_EXIT_NO_EVENTS ?
				  operf_advise_sudo(error, argv) :
				  error))
		return operf.run.failure_code;

	op_run_wait(&operf.run);

	const struct op_settings *settings = &operf.options.request.settings;
	int own_status = op_cli_finish(opd_supervisor_finish(operf.run.supervisor));
	int command_status = operf.run.child ? op_run_finish_command(&operf.run) : EXIT_SUCCESS;

	/* A run that stored nothing has left the one before it in place. */
	if (!own_status && opd_supervisor_memory(operf.run.supervisor)->has_begun_run &&
	    (!operf.options.user || op_user_become(operf.options.user)))
		/* Waits cannot be added to an event of the user's choice, such as cycles. */
		operf_preview(settings->session_dir ?: OP_LOCAL_SESSION_DIR,
			      settings->wall && !settings->events.count);
	return command_status ? command_status : own_status;
}
