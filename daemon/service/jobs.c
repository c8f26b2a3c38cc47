#include "daemon/service/jobs.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "daemon/service/server.h"

#define MAX_WAITING 128

struct job {
	const struct opd_jobs *jobs;
	enum op_command command;
	char *name;
	int client_fd;
};

struct opd_jobs {
	struct opd_sampler *sampler;
	struct opd_recorder *recorder;
	struct op_notifier notifier;
	int done_fd; /* counts the jobs that have run */
	OP_VEC(struct job) waiting;
	uint64_t submitted; /* and not yet seen to be done */
};

struct op_error *opd_jobs_create(struct opd_sampler *sampler, struct opd_recorder *recorder,
				 struct op_notifier notifier, struct opd_jobs **ret)
{
	OP_AUTO(opd_jobs) *jobs = op_new(struct opd_jobs);

	*jobs = (struct opd_jobs){ sampler, recorder, notifier,
				   .done_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC) };
	if (jobs->done_fd < 0)
		return op_error_errno("cannot watch the recorder");
	*ret = op_steal(jobs);
	return NULL;
}

void opd_jobs_destroy(struct opd_jobs *jobs)
{
	if (!jobs)
		return;
	op_for_each (job, &jobs->waiting) {
		close(job->client_fd);
		free(job->name);
	}
	op_vec_deinit(&jobs->waiting);
	op_cleanup_close(&jobs->done_fd);
	free(jobs);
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
	opd_server_answer(job->client_fd, reply, error);
	eventfd_write(job->jobs->done_fd, 1);
	free(job->name);
	free(job);
}

void opd_jobs_submit(struct opd_jobs *jobs)
{
	if (!jobs->waiting.count)
		return;
	opd_sampler_flush(jobs->sampler);
	op_for_each (job, &jobs->waiting)
		opd_recorder_submit(jobs->recorder, run, op_memdup(job, sizeof(*job)));
	jobs->submitted += jobs->waiting.count;
	jobs->waiting.count = 0;
}

int opd_jobs_fd(const struct opd_jobs *jobs)
{
	return jobs->done_fd;
}

void opd_jobs_work(struct opd_jobs *jobs)
{
	eventfd_t done;

	if (!eventfd_read(jobs->done_fd, &done))
		jobs->submitted -= done;
	if (!jobs->submitted)
		opd_jobs_submit(jobs);
}

void opd_jobs_add(struct opd_jobs *jobs, const struct op_request *request, int client_fd)
{
	if (jobs->waiting.count >= MAX_WAITING) {
		opd_server_answer(
			client_fd, (struct op_reply){ 0 },
			op_error_new(EAGAIN, "too many requests wait for the disk; try again"));
		return;
	}
	op_vec_push(&jobs->waiting,
		    { jobs, request->command, op_strdup(request->name), client_fd });
	opd_jobs_work(jobs);
}
