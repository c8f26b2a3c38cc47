/* opimport: turns a recording of perf, or a session of OProfile, into a session of ours. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>

#include "daemon/source/import/input.h"
#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/cli/progress.h"
#include "libop/control/service.h"
#include "opcontrol/common/session.h"
#include "opcontrol/opimport/options.h"

/* Notices come from two threads, and must not land in the line of progress. */
struct terminal {
	pthread_mutex_t lock;
	struct op_cli_progress state;
	struct op_progress progress;
	struct op_notifier notifier;
};

static void show_notice(void *context, enum op_level level, const char *message)
{
	struct terminal *terminal = context;

	pthread_mutex_lock(&terminal->lock);
	op_cli_progress_clear(&terminal->state);
	terminal->notifier.notify(terminal->notifier.context, level, message);
	pthread_mutex_unlock(&terminal->lock);
}

static void show_progress(void *context, const char *task, uint64_t done, uint64_t total)
{
	struct terminal *terminal = context;

	pthread_mutex_lock(&terminal->lock);
	op_progress_report(terminal->progress, task, done, total);
	pthread_mutex_unlock(&terminal->lock);
}

static void count_stored(void *total, const struct op_pack *pack)
{
	*(uint64_t *)total += op_pack_total(pack, OP_NONE, OP_STORED);
}

static void carry_on(int number OP_UNUSED)
{
}

/* Ctrl-C on `perf record -o - | opimport -` is meant for perf, which then ends the pipe. */
static void outlast_first_interrupt(const char *input)
{
	struct sigaction action = { .sa_handler = carry_on,
				    .sa_flags = (int)(SA_RESTART | SA_RESETHAND) };
	struct stat status;

	if (!strcmp(input, "-") && !fstat(STDIN_FILENO, &status) && S_ISFIFO(status.st_mode))
		sigaction(SIGINT, &action, NULL);
}

/* Under the first free name, so that an import neither joins nor replaces anything. */
static struct op_error *set_aside(struct op_writer *writer, struct op_notifier notifier)
{
	for (unsigned number = 1;; number++) {
		OP_AUTO_FREE char *name = op_session_numbered(OP_PREVIOUS_SESSION, number);
		bool saved = false;
		OP_AUTO(op_error) *error = op_writer_save(writer, name, &saved);

		if (error && error->code == EEXIST)
			continue;
		if (saved)
			op_notify(notifier, OP_INFO,
				  "the samples that were there are now session:%s; --append would "
				  "have added to them",
				  name);
		return op_steal(error);
	}
}

struct run {
	struct opimport_options *options;
	struct terminal *terminal;
	int input_fd;
	struct op_string_vec inputs; /* the real paths of what the user named */
};

static struct op_error *import(struct opimport_options *options, int fd,
			       struct op_early_session *session)
{
	struct op_notifier notifier = options->import.notifier;
	OP_AUTO(opd_import) *import = NULL;
	uint64_t stored = 0;

	options->import.show_pack = count_stored;
	options->import.show_context = &stored;
	OP_TRY(opd_import_open(fd, options->input, &options->import, &import));
	OP_TRY(op_early_session_use(session));
	op_writer_begin_run(session->writer, &(struct op_run_options){ .recorder = "opimport",
								       .append = options->append,
								       .set_aside = set_aside });
	OP_TRY(opd_import_run(import, session->writer));
	op_notify(notifier, OP_INFO, "%" PRIu64 " sample%s imported into %s", stored,
		  stored == 1 ? "" : "s", options->session_dir);
	return NULL;
}

static struct op_error *work(void *context, const struct opd_worker *worker)
{
	const struct run *run = context;
	struct opimport_options *options = run->options;
	OP_CLEANUP(op_early_session_deinit) struct op_early_session session = { 0 };
	OP_AUTO_CLOSE int spool_fd = opd_spool_create();

	options->import.door = worker->is_process ? worker->door : NULL;
	options->import.spool_fd = spool_fd;
	OP_TRY(op_early_session_init(&session, options->session_dir, worker,
				     (struct op_confinement){ OP_READS_ITS_FOLDER },
				     options->import.notifier));

	struct op_error *error = import(options, worker->given_fd, &session);

	op_cli_progress_clear(&run->terminal->state);
	return error;
}

static int give_input(void *context)
{
	return op_steal_fd(&((struct run *)context)->input_fd);
}

/* Returns a path for the worker, to which one such as /dev/fd/3 would mean nothing. */
static const char *add_input(struct run *run, const char *path)
{
	char *real = path ? realpath(path, NULL) : NULL;

	if (real)
		op_vec_push(&run->inputs, real);
	return real ?: path;
}

/* OProfile's file `abi` may lie outside the folder that was named. A link there is not followed. */
static void add_abi(struct run *run, const char *way_up)
{
	OP_AUTO_FREE char *folder = op_asprintf("%s/%s", run->options->input, way_up);
	OP_AUTO_FREE char *real = realpath(folder, NULL);

	if (real)
		op_vec_push(&run->inputs, op_asprintf("%s/abi", real));
}

static bool is_input(const void *context, const char *path)
{
	op_for_each (input, &((const struct run *)context)->inputs)
		if (op_starts_with(path, *input) &&
		    (strchr("/", path[strlen(*input)]) || !strcmp(*input, "/")))
			return true;
	return false;
}

/* A worker that dies is not replaced: the next would only meet the same bytes. */
static struct op_error *supervise(struct run *run)
{
	struct opimport_options *options = run->options;
	OP_AUTO_BUF abi = { 0 };
	struct opd_opener opener = op_tool_opener(is_input, run);
	struct opd_supervisor_options wanted = { .opener = &opener,
						 .give = give_input,
						 .more_capabilities = OP_SESSION_CAPABILITIES,
						 .work = work,
						 .context = run };
	OP_AUTO(opd_supervisor) *supervisor = NULL;
	bool is_new = access(options->session_dir, F_OK);

	opener.hides_processes = true;
	add_input(run, options->input);
	add_abi(run, "..");
	add_abi(run, "../..");
	/* It may be a pipe that only this process has. */
	if (options->import.abi_path)
		OP_TRY(op_file_read(AT_FDCWD, options->import.abi_path, OPD_MAX_ABI_SIZE, &abi));
	options->import.abi_text = op_buf_text(&abi);
	options->import.kallsyms = add_input(run, options->import.kallsyms);
	add_input(run, options->import.build_id_cache);
	OP_TRY(opd_import_find(options->input, &run->input_fd));
	OP_TRY(opd_supervisor_create(&wanted, &supervisor));

	struct op_error *error = opd_supervisor_start(supervisor);

	if (error && is_new)
		rmdir(options->session_dir);
	if (error && error->code == OPD_EAGAIN_AFRESH)
		return op_error_prefix(error, "cannot import %s", options->input);
	return error;
}

int main(int argc, char **argv)
{
	OP_CLEANUP(opimport_options_deinit) struct opimport_options options = { 0 };
	struct terminal terminal = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct op_error *error = opimport_options_parse(argc, argv, &options);

	if (error || options.answered)
		return op_cli_finish(error);
	terminal.progress = op_cli_progress_init(&terminal.state);
	terminal.notifier = op_cli_notifier(options.verbose ? OP_DEBUG : OP_INFO);
	options.import.notifier = (struct op_notifier){ show_notice, &terminal };
	options.import.progress = (struct op_progress){ show_progress, &terminal };
	signal(SIGXFSZ, SIG_IGN);
	outlast_first_interrupt(options.input);

	struct run run = { &options, &terminal, -1 };

	error = supervise(&run);
	op_cleanup_close(&run.input_fd);
	op_string_vec_deinit(&run.inputs);
	return op_cli_finish(error);
}
