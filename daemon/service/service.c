#include "daemon/service/service.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "config.h"
#include "daemon/service/jobs.h"
#include "daemon/service/log.h"
#include "daemon/service/server.h"
#include "daemon/service/settings.h"
#include "libop/base/clock.h"
#include "libop/control/client.h"
#include "libop/control/daemonrc.h"
#include "libop/control/options.h"
#include "libop/control/session.h"

#define MAINTENANCE_INTERVAL_MS 3000

struct opd_service {
	struct opd_service_options options;
	struct op_writer_options session;
	struct opd_log *log;
	struct op_notifier notifier;
	const struct opd_worker *worker;
	struct op_writer *writer;
	int dir_fd; /* the writer's */
	struct op_string_vec image_filter;
	struct opd_recorder *recorder;
	struct opd_sampler *sampler;
	struct opd_server *server;
	struct opd_jobs *jobs;

	bool sampling;
	bool ending;
	OP_VEC(int) awaiting_end; /* the clients that asked for it */
};

static struct op_error *open_sampler(struct opd_service *service)
{
	const struct op_settings *settings = service->options.settings;
	struct opd_recorder_options recording = { .door = service->worker->door,
						  .writer = service->writer,
						  .notifier = service->notifier };

	OP_TRY(opd_recorder_from_settings(settings, recording, &service->image_filter,
					  &service->recorder));

	struct opd_sampler_options sampling = {
		.target = service->options.target,
		.events = service->options.events,
		.grant = service->worker->grant,
		.door = service->worker->door,
		.flush_interval_ns = settings->flush_interval_ns,
		.recorder = service->recorder,
		.notifier = service->notifier,
	};

	return opd_sampler_from_settings(settings, sampling, &service->sampler);
}

static struct op_error *start(struct opd_service *service)
{
	if (service->sampling)
		return NULL;
	OP_TRY(opd_sampler_start(service->sampler));
	service->sampling = true;
	service->worker->memory->is_paused = false;
	op_notify(service->notifier, OP_DEBUG, "sampling");
	return NULL;
}

static void stop(struct opd_service *service)
{
	if (!service->sampling)
		return;
	opd_sampler_stop(service->sampler);
	service->sampling = false;
	op_notify(service->notifier, OP_DEBUG, "paused");
}

static void pause_sampling(struct opd_service *service)
{
	stop(service);
	service->worker->memory->is_paused = true;
}

static void answer_status(const struct opd_service *service, int client_fd)
{
	OP_AUTO_FREE char *settings = op_daemonrc_format("", service->options.settings);
	OP_AUTO_BUF events = { 0 };

	op_for_each (event, &service->options.events->events) {
		OP_AUTO_FREE char *spec = op_event_format(event);

		op_buf_printf(&events, "%s\n", spec);
	}

	struct op_reply reply = {
		.sampling = service->sampling,
		.settings = settings,
		.events = op_buf_text(&events),
		.config_path = service->options.config_path,
	};

	opd_server_answer(client_fd, reply, NULL);
}

static void handle(void *context, const struct op_request *request, int client_fd)
{
	struct opd_service *service = context;

	if (request->command == OP_COMMAND_STATUS) {
		answer_status(service, client_fd);
	} else if (request->command == OP_COMMAND_START) {
		opd_server_answer(client_fd, (struct op_reply){ 0 }, start(service));
	} else if (request->command == OP_COMMAND_SHUTDOWN) {
		service->ending = true;
		op_vec_push(&service->awaiting_end, client_fd);
	} else {
		if (request->command == OP_COMMAND_STOP)
			pause_sampling(service);
		opd_jobs_add(service->jobs, request, client_fd);
	}
}

static struct op_error *open_session(struct opd_service *service)
{
	OP_TRY(op_session_options(service->options.settings, service->notifier, &service->session));
	service->session.defers_recovery = true;
	service->session.holder = service->worker->supervisor_pid;
	OP_TRY(op_session_acquire(&service->session,
				  service->options.is_operators ? service->options.config_path :
								  NULL,
				  &service->writer));
	service->dir_fd = op_writer_dir_fd(service->writer);
	if (service->worker->predecessor_end)
		op_notify(service->notifier, OP_WARNING, "%s; carrying on with a new worker",
			  service->worker->predecessor_end);
	else if (!faccessat(service->dir_fd, OP_CONTROL_SOCKET, F_OK, 0))
		op_notify(
			service->notifier, OP_INFO,
			"the last daemon in %s did not shut down; taking over its stale lock and carrying on with its session",
			service->session.session_dir);
	return NULL;
}

static struct op_error *open_server(struct opd_service *service)
{
	struct opd_server_options options = {
		.door = service->worker->door,
		.session_dir_fd = service->dir_fd,
		.share_with_group = service->session.share_with_group,
		.group = service->session.group,
		.handle = handle,
		.context = service,
		.notifier = service->notifier,
	};

	return opd_server_create(&options, &service->server);
}

static struct opd_log_options log_options(const struct opd_service *service)
{
	return (struct opd_log_options){
		.session_dir_fd = service->dir_fd,
		.share_with_group = service->session.share_with_group,
		.group = service->session.group,
		.echo = service->options.echo,
	};
}

/* All that takes more than a confined process has is done by now, and nothing has been parsed. */
static struct op_error *confine(struct opd_service *service)
{
	struct opd_log_options log = log_options(service);

	opd_log_set_access(&log);
	OP_TRY(opd_worker_confine(
		service->worker,
		&(struct op_confinement){ OP_READS_ITS_FOLDER, { service->dir_fd }, 1 },
		log.share_with_group ? log.group : (gid_t)-1, service->notifier));
	OP_TRY(op_writer_recover(service->writer));
	op_writer_begin_run(service->writer,
			    &(struct op_run_options){ .recorder = "oprofiled", .append = true });
	return NULL;
}

static struct op_error *open_log(struct opd_service *service)
{
	struct opd_log_options options = log_options(service);

	if (!service->worker->predecessor_end) {
		opd_log_replay(service->log, service->options.greeting);
		op_notify(service->notifier, OP_INFO, "%s %s started in %s, pid %d", PACKAGE_NAME,
			  PACKAGE_VERSION, service->session.session_dir,
			  service->worker->supervisor_pid);
	}
	return opd_log_open(service->log, &options);
}

struct op_error *opd_service_create(const struct opd_service_options *options,
				    const struct opd_worker *worker, struct opd_service **ret)
{
	OP_AUTO(opd_service) *service = op_new(struct opd_service);

	service->options = *options;
	service->worker = worker;
	service->log = opd_log_create(options->verbose ? OP_DEBUG : OP_INFO);
	service->notifier = opd_log_notifier(service->log);
	if (!worker->predecessor_end) {
		opd_log_replay(options->earlier_notices, service->notifier);
		worker->memory->is_paused = options->paused;
	}
	OP_TRY(open_session(service));
	OP_TRY(open_server(service));
	OP_TRY(confine(service));
	OP_TRY(open_sampler(service));
	OP_TRY(opd_jobs_create(service->sampler, service->recorder, service->notifier,
			       &service->jobs));
	if (!worker->memory->is_paused)
		OP_TRY(start(service));
	OP_TRY(open_log(service));
	*ret = op_steal(service);
	return NULL;
}

/* The clients that await the end keep their connections, to see it come. */
void opd_service_destroy(struct opd_service *service)
{
	if (!service)
		return;
	opd_sampler_destroy(service->sampler);
	opd_recorder_destroy(service->recorder);
	opd_jobs_destroy(service->jobs);
	opd_server_destroy(service->server);
	opd_log_destroy(service->log);
	op_writer_destroy(service->writer);
	op_string_vec_deinit(&service->image_filter);
	op_vec_deinit(&service->awaiting_end);
	free(service);
}

static struct op_error *make_way(struct opd_service *service)
{
	OP_AUTO_FREE char *text = op_asprintf(
		"the cgroup %s was removed and made again, and its first moments were not sampled",
		service->options.target.cgroup);

	opd_pipeline_note(opd_recorder_pipeline(service->recorder), text);
	return op_error_new(OPD_EAGAIN_AFRESH, "the cgroup is a new one");
}

static struct op_error *follow_order(struct opd_service *service)
{
	int order = opd_worker_take_order(service->worker);

	if (order == OPD_ORDER_MAKE_WAY)
		return make_way(service);
	if (order == SIGUSR1)
		op_notify_error(service->notifier, start(service));
	else if (order == SIGUSR2)
		pause_sampling(service);
	else if (order == SIGHUP)
		opd_sampler_flush(service->sampler);
	else
		service->ending = true;
	return NULL;
}

static struct op_error *maintain(struct opd_service *service)
{
	struct stat folder;

	/* Nobody could reach this daemon or its samples again. */
	if (!fstat(service->dir_fd, &folder) && !folder.st_nlink)
		return op_error_new(ENOENT, "the session folder %s was removed",
				    service->session.session_dir);
	/* Only a new worker can make another. */
	return opd_server_maintain(service->server) ?
		       NULL :
		       op_error_new(OPD_EAGAIN_AFRESH, "the control socket was removed");
}

static struct op_error *serve(struct opd_service *service)
{
	enum { SAMPLER, SERVER, JOBS, ORDERS };
	struct pollfd watched[] = {
		[SAMPLER] = { .fd = opd_sampler_fd(service->sampler), .events = POLLIN },
		[SERVER] = { .fd = opd_server_fd(service->server), .events = POLLIN },
		[JOBS] = { .fd = opd_jobs_fd(service->jobs), .events = POLLIN },
		[ORDERS] = { .fd = service->worker->control_fd, .events = POLLIN },
	};
	uint64_t maintained_ns = op_clock_ns(CLOCK_MONOTONIC);

	while (!service->ending) {
		if (poll(watched, OP_ARRAY_SIZE(watched), MAINTENANCE_INTERVAL_MS) < 0) {
			if (errno == EINTR)
				continue;
			return op_error_errno("cannot wait for samples");
		}
		opd_door_await_opener(service->worker->door);
		if (watched[SAMPLER].revents)
			opd_sampler_work(service->sampler);
		if (watched[SERVER].revents)
			opd_server_work(service->server);
		if (watched[JOBS].revents)
			opd_jobs_work(service->jobs);
		if (watched[ORDERS].revents)
			OP_TRY(follow_order(service));

		uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

		if (now_ns - maintained_ns >= MAINTENANCE_INTERVAL_MS * OP_MILLISECOND) {
			OP_TRY(maintain(service));
			maintained_ns = now_ns;
		}
	}
	return NULL;
}

struct op_error *opd_service_run(struct opd_service *service)
{
	OP_AUTO(op_error) *error = serve(service);

	stop(service);
	opd_jobs_submit(service->jobs);

	OP_AUTO(op_error) *unwritten = opd_recorder_finish(service->recorder);

	if (!error)
		error = op_error_prefix(op_steal(unwritten),
					"the daemon has ended, but could not finish its session");
	if (!error || error->code != OPD_EAGAIN_AFRESH)
		op_notify(service->notifier, error ? OP_WARNING : OP_INFO, "%s",
			  error ? error->message : "shut down");
	op_for_each (client_fd, &service->awaiting_end)
		opd_server_reply(*client_fd, (struct op_reply){ .ending = true },
				 error ? op_error_new(error->code, "%s", error->message) : NULL);
	return op_steal(error);
}
