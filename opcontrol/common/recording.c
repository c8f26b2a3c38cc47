#include "opcontrol/common/recording.h"

#include <poll.h>
#include <sys/stat.h>

#include "daemon/service/settings.h"
#include "libop/control/service.h"
#include "libop/store/command.h"

void op_recording_deinit(struct op_recording *recording)
{
	opd_sampler_destroy(recording->sampler);
	opd_recorder_destroy(recording->recorder);
	op_string_vec_deinit(&recording->image_filter);
	op_writer_destroy(recording->writer);
}

struct op_error *op_recording_open(struct op_recording *recording, const char *session_dir,
				   struct op_confinement confinement)
{
	const struct opd_worker *worker = recording->worker;
	struct op_writer_options writing = { .session_dir = session_dir,
					     .defers_recovery = true,
					     .holder = worker->supervisor_pid,
					     .notifier = recording->notifier };

	if (worker->predecessor_end)
		op_notify(recording->notifier, OP_WARNING, "%s; carrying on with a new worker",
			  worker->predecessor_end);
	OP_TRY(op_session_open(&writing, NULL, &recording->writer));
	confinement.folder_fds[confinement.folder_count++] = op_writer_dir_fd(recording->writer);
	OP_TRY(opd_worker_confine(worker, &confinement, (gid_t)-1, recording->notifier));
	return op_writer_recover(recording->writer);
}

static void set_facts(const struct op_run *run, struct opd_recorder *recorder)
{
	struct opd_pipeline *pipeline = opd_recorder_pipeline(recorder);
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

struct op_error *op_recording_start(struct op_recording *recording,
				    struct opd_recorder_options options, uint64_t flush_interval_ns)
{
	const struct op_run *run = recording->run;
	const struct opd_worker *worker = recording->worker;
	const struct op_settings *settings = &run->request->settings;

	options.door = worker->door;
	options.writer = recording->writer;
	options.notifier = recording->notifier;
	OP_TRY(opd_recorder_from_settings(settings, options, &recording->image_filter,
					  &recording->recorder));
	set_facts(run, recording->recorder);

	struct opd_sampler_options sampling = {
		.target = run->request->target,
		.events = run->events,
		.grant = worker->grant,
		.door = worker->door,
		.flush_interval_ns = flush_interval_ns,
		.recorder = recording->recorder,
		.notifier = recording->notifier,
	};

	sampling.target.waited_time_ns = &worker->memory->waited_time_ns;
	/* By now the command is a process that runs already. */
	if (worker->predecessor_end && sampling.target.kind == OPD_TARGET_COMMAND)
		sampling.target.kind = OPD_TARGET_PROCESS;
	worker->memory->exit_status = OP_EXIT_NO_EVENTS;
	OP_TRY(opd_sampler_from_settings(settings, sampling, &recording->sampler));
	OP_TRY(opd_sampler_start(recording->sampler));
	worker->memory->exit_status = EXIT_FAILURE;
	if (sampling.target.kind == OPD_TARGET_COMMAND &&
	    !opd_sampler_watches_cpus(recording->sampler))
		op_child_warn_if_privileged(run->child, recording->notifier);
	opd_worker_tell(worker, OPD_WORKER_READY);
	return NULL;
}

/* A confined worker is bound to the very folder that it opened. */
static bool has_lost_folder(const struct op_recording *recording)
{
	struct stat folder;

	return recording->worker->is_process &&
	       !fstat(op_writer_dir_fd(recording->writer), &folder) && !folder.st_nlink;
}

struct op_error *op_recording_run(struct op_recording *recording)
{
	struct pollfd watched[] = { { recording->worker->control_fd, POLLIN },
				    { opd_sampler_fd(recording->sampler), POLLIN } };

	while (poll(watched, OP_ARRAY_SIZE(watched), -1) < 0 || !watched[0].revents) {
		opd_door_await_opener(recording->worker->door);
		if (has_lost_folder(recording))
			return op_error_new(OPD_EAGAIN_AFRESH, "the session folder was removed");
		opd_sampler_work(recording->sampler);
	}
	opd_worker_take_order(recording->worker);
	opd_sampler_stop(recording->sampler);
	opd_sampler_destroy(op_steal(recording->sampler));
	return opd_recorder_finish(recording->recorder);
}
