#include "daemon/service/log.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>
#include <time.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/control/client.h"

#define LOG_PATH "samples/" OP_DAEMON_LOG
#define MAX_HELD 256
#define MAX_MESSAGE_LENGTH 2048

struct entry {
	time_t time;
	enum op_level level;
	char *message;
};

struct entry_vec OP_VEC_BODY(struct entry);

struct opd_log {
	enum op_level least;
	struct opd_log_options options;
	pthread_t thread;
	bool is_open;

	pthread_mutex_t mutex; /* guards the rest */
	pthread_cond_t changed;
	struct entry_vec held;
	size_t left_out;
	bool closing;
};

static void free_entries(struct entry_vec *entries)
{
	op_for_each (entry, entries)
		free(entry->message);
	op_vec_deinit(entries);
}

struct opd_log *opd_log_create(enum op_level least)
{
	struct opd_log *log = op_new(struct opd_log);

	log->least = least;
	log->options.session_dir_fd = -1;
	pthread_mutex_init(&log->mutex, NULL);
	pthread_cond_init(&log->changed, NULL);
	return log;
}

void opd_log_destroy(struct opd_log *log)
{
	if (!log)
		return;
	if (log->is_open) {
		pthread_mutex_lock(&log->mutex);
		log->closing = true;
		pthread_cond_signal(&log->changed);
		pthread_mutex_unlock(&log->mutex);
		pthread_join(log->thread, NULL);
	}
	op_cleanup_close(&log->options.session_dir_fd);
	free_entries(&log->held);
	pthread_cond_destroy(&log->changed);
	pthread_mutex_destroy(&log->mutex);
	free(log);
}

static void hold(void *context, enum op_level level, const char *message)
{
	struct opd_log *log = context;

	if (level < log->least)
		return;
	pthread_mutex_lock(&log->mutex);
	if (log->held.count < MAX_HELD)
		op_vec_push(&log->held,
			    { time(NULL), level, op_strndup(message, MAX_MESSAGE_LENGTH) });
	else
		log->left_out++;
	pthread_cond_signal(&log->changed);
	pthread_mutex_unlock(&log->mutex);
}

struct op_notifier opd_log_notifier(struct opd_log *log)
{
	return (struct op_notifier){ hold, log };
}

void opd_log_replay(struct opd_log *log, struct op_notifier notifier)
{
	pthread_mutex_lock(&log->mutex);
	op_for_each (entry, &log->held)
		op_notify(notifier, entry->level, "%s", entry->message);
	pthread_mutex_unlock(&log->mutex);
}

static int open_file(const struct opd_log_options *options)
{
	return openat(options->session_dir_fd, LOG_PATH,
		      O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
		      options->share_with_group ? 0640 : 0600);
}

void opd_log_set_access(const struct opd_log_options *options)
{
	OP_AUTO_CLOSE int fd = open_file(options);
	bool shared = options->share_with_group && !fchown(fd, (uid_t)-1, options->group);

	fchmod(fd, shared ? 0640 : 0600);
}

/* The file is opened each time, so that it may be rotated or removed at any moment. */
static void append(const struct opd_log_options *options, const struct op_buf *text)
{
	int dir_fd = options->session_dir_fd;
	struct stat status;

	if (!fstatat(dir_fd, LOG_PATH, &status, AT_SYMLINK_NOFOLLOW) &&
	    (size_t)status.st_size + text->count > OPD_LOG_MAX_SIZE)
		renameat(dir_fd, LOG_PATH, dir_fd, LOG_PATH ".old");

	OP_AUTO_CLOSE int fd = open_file(options);

	/* On a full disk there is nowhere to say that this failed. */
	if (fd >= 0)
		op_write_all(fd, text->items, text->count);
}

static void write_entries(const struct opd_log_options *options, const struct entry_vec *entries)
{
	OP_AUTO_BUF text = { 0 };

	op_for_each (entry, entries) {
		char stamp[40] = "";
		struct tm local;

		if (localtime_r(&entry->time, &local))
			strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%S%z", &local);
		op_buf_printf(&text, "%s %s", stamp, entry->level == OP_WARNING ? "warning: " : "");
		op_buf_printable(&text, entry->message);
		op_buf_puts(&text, "\n");
		op_notify(options->echo, entry->level, "%s", entry->message);
		if (text.count > OPD_LOG_MAX_SIZE / 16) {
			append(options, &text);
			text.count = 0;
		}
	}
	if (text.count)
		append(options, &text);
}

static void *run(void *context)
{
	struct opd_log *log = context;

	for (bool closing = false; !closing;) {
		pthread_mutex_lock(&log->mutex);
		while (!log->held.count && !log->closing)
			pthread_cond_wait(&log->changed, &log->mutex);

		struct entry_vec taken = log->held;

		if (log->left_out)
			op_vec_push(&taken, { time(NULL), OP_WARNING,
					      op_asprintf("%zu notices came too fast to be logged",
							  log->left_out) });
		log->held = (struct entry_vec){ 0 };
		log->left_out = 0;
		closing = log->closing;
		pthread_mutex_unlock(&log->mutex);
		write_entries(&log->options, &taken);
		free_entries(&taken);
	}
	return NULL;
}

struct op_error *opd_log_open(struct opd_log *log, const struct opd_log_options *options)
{
	log->options = *options;
	log->options.session_dir_fd = fcntl(options->session_dir_fd, F_DUPFD_CLOEXEC, 0);
	if (log->options.session_dir_fd < 0)
		return op_error_errno("cannot open the log");
	/* The file is there by the time that the user is told of it. */
	append(options, &(struct op_buf){ 0 });
	errno = pthread_create(&log->thread, NULL, run, log);
	if (errno)
		return op_error_errno("cannot start the log's thread");
	log->is_open = true;
	return NULL;
}
