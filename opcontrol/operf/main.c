/* operf: profiles one command, process or cgroup, or the machine, with no daemon. */
#include <semaphore.h>

#include "libop/base/clock.h"
#include "libop/cli/cli.h"
#include "libop/store/reader.h"
#include "opcontrol/common/run.h"
#include "opcontrol/operf/options.h"
#include "opcontrol/operf/summary.h"

/* Sooner than the daemon's, since people report on a run while they wait for it. */
#define FLUSH_INTERVAL_NS (2 * OP_SECOND)
#define NEVER_NS (36500 * OP_DAY)

struct operf {
	struct operf_options options;
	struct op_run run;
	const char *session_dir;
	struct operf_summary summary;
	sem_t rotated; /* posted by the recorder's thread, once it has set `rotate_error` */
	struct op_error *rotate_error;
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

static void rotate(void *context, struct op_writer *writer, struct op_error *flush_error)
{
	struct operf *operf = context;

	op_error_destroy(flush_error);
	operf->rotate_error = operf->options.append ? NULL : op_writer_rotate(writer);
	sem_post(&operf->rotated);
}

/*
 * The old session makes way only now that there is something to take its place, and on the other
 * thread, so that the rings are drained meanwhile. If it cannot, nothing is to be added to it.
 */
static struct op_error *sample(struct operf *operf)
{
	struct op_run *run = &operf->run;
	bool rotated = false;

	sem_init(&operf->rotated, 0, 0);
	opd_recorder_submit(run->recorder, rotate, operf);
	while (op_watch_wait(run->watch, opd_sampler_fd(run->sampler))) {
		rotated = rotated || !sem_trywait(&operf->rotated);
		if (rotated && operf->rotate_error)
			break;
		opd_sampler_work(run->sampler);
	}
	while (!rotated)
		rotated = !sem_wait(&operf->rotated);
	if (operf->rotate_error)
		return op_error_advise(operf->rotate_error, "nothing was recorded");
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
