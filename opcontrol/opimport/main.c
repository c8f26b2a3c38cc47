/* opimport: turns a recording of perf, or a session of OProfile, into a session of ours. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>

#include "libop/cli/cli.h"
#include "libop/cli/progress.h"
#include "libop/control/service.h"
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

static struct op_error *import(struct opimport_options *options)
{
	struct op_notifier notifier = options->import.notifier;
	struct op_writer_options writing = { .session_dir = options->session_dir,
					     .notifier = notifier };
	OP_AUTO(op_writer) *writer = NULL;
	OP_AUTO(opd_import) *import = NULL;
	uint64_t stored = 0;

	options->import.show_pack = count_stored;
	options->import.show_context = &stored;
	OP_TRY(opd_import_open(options->input, &options->import, &import));
	OP_TRY(op_session_open(&writing, NULL, &writer));
	if (!options->append)
		OP_TRY(set_aside(writer, notifier));
	op_writer_begin_run(writer,
			    &(struct op_run_options){ .recorder = "opimport", .append = true });
	OP_TRY(opd_import_run(import, writer));
	op_notify(notifier, OP_INFO, "%" PRIu64 " sample%s imported into %s", stored,
		  stored == 1 ? "" : "s", options->session_dir);
	return NULL;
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
	error = import(&options);
	op_cli_progress_clear(&terminal.state);
	return op_cli_finish(error);
}
