#include "daemon/service/jobs.h"

#include "daemon/service/server.h"

#define MAX_WAITING 128

struct job {
	struct opd_jobs *jobs;
	enum op_command command;
	char *name;
	int client_fd;
};

bool opd_jobs_are_full(const struct opd_jobs *jobs)
{
	return atomic_load(&jobs->waiting) >= MAX_WAITING;
}

static struct op_error *save(const struct job *job, struct op_writer *writer,
			     const struct op_error *flush_error, bool *ret_saved)
{
	OP_TRY(op_writer_save(writer, job->name, ret_saved));
	if (*ret_saved)
		op_notify(job->jobs->notifier, OP_INFO, "saved the session as %s", job->name);
	if (!flush_error)
		return NULL;
	return op_error_new(flush_error->code, "%s the latest samples: %s",
			    *ret_saved ? "the session was saved without" : "could not write",
			    flush_error->message);
}

static struct op_error *reset(const struct job *job, struct op_writer *writer)
{
	OP_TRY(op_writer_reset(writer));
	op_notify(job->jobs->notifier, OP_INFO, "reset the session");
	return NULL;
}

static void run(void *context, struct op_writer *writer, struct op_error *latest_flush_error)
{
	OP_AUTO(op_error) *flush_error = latest_flush_error;
	struct job *job = context;
	struct op_reply reply = { 0 };
	struct op_error *error;

	if (job->command == OP_COMMAND_RESET)
		error = reset(job, writer);
	else if (job->command == OP_COMMAND_SAVE)
		error = save(job, writer, flush_error, &reply.saved);
	else
		error = op_error_prefix(op_steal(flush_error),
					"the latest samples are not on disk");
	atomic_fetch_sub(&job->jobs->waiting, 1);
	opd_server_answer(job->client_fd, reply, error);
	free(job->name);
	free(job);
}

void opd_jobs_submit(struct opd_jobs *jobs, struct opd_recorder *recorder,
		     const struct op_request *request, int client_fd)
{
	struct job job = { jobs, request->command, op_strdup(request->name), client_fd };

	atomic_fetch_add(&jobs->waiting, 1);
	opd_recorder_submit(recorder, run, op_memdup(&job, sizeof(job)));
}
