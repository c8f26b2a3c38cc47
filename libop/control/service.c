#include "libop/control/service.h"

#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/control/client.h"
#include "libop/control/daemonrc.h"
#include "libop/control/options.h"
#include "libop/store/folder.h"
#include "libop/store/layout.h"

#define MARK_FILE "service"
/* These two are in the default folder. The first says that what it holds is no history. */
#define PLAIN_MARK_FILE ".plain"
#define MOVING_DIR ".moving"

static bool exists(const char *path)
{
	return !access(path, F_OK);
}

static char *read_mark(const char *session_dir)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/" MARK_FILE, session_dir);
	OP_AUTO_CLOSE int fd = op_folder_open_file(AT_FDCWD, path, O_PATH);
	OP_AUTO_FREE char *config_path = fd < 0 ? NULL : op_file_read_value(AT_FDCWD, path);

	/* A folder of the user's own may well hold some other file of that name. */
	return config_path && *config_path == '/' && !strchr(config_path, '\n') ?
		       op_steal(config_path) :
		       NULL;
}

const char *op_service_folder(const char *session_dir)
{
	return op_same_path(session_dir, OP_DEFAULT_SESSION_DIR) ? OP_SERVICE_SESSION_DIR :
								   session_dir;
}

void op_service_settle_folder(struct op_settings *settings)
{
	char *folder = op_strdup(op_service_folder(op_settings_session_dir(settings)));

	free(settings->session_dir);
	settings->session_dir = folder;
}

static struct op_error *configured_folder(char **ret)
{
	OP_AUTO_FREE char *named = NULL;

	OP_TRY(op_daemonrc_session_dir(OP_SYSTEM_DAEMONRC, &named));
	*ret = op_strdup(op_service_folder(named));
	return NULL;
}

static bool is_configured_folder(const char *session_dir)
{
	OP_AUTO_FREE char *folder = NULL;

	op_error_destroy(configured_folder(&folder));
	return folder && op_same_path(folder, session_dir);
}

char *op_service_config(void)
{
	OP_AUTO_FREE char *folder = NULL;

	op_error_destroy(configured_folder(&folder));

	OP_AUTO_FREE char *marked = folder ? read_mark(folder) : NULL;

	return op_absolute_path(marked && exists(marked) ? marked : OP_SYSTEM_DAEMONRC);
}

bool op_service_history_may_be_in(const char *session_dir)
{
	return op_same_path(session_dir, OP_DEFAULT_SESSION_DIR) &&
	       !exists(OP_DEFAULT_SESSION_DIR "/" PLAIN_MARK_FILE) &&
	       !exists(OP_SERVICE_SESSION_DIR "/" OP_SAMPLES_DIR) &&
	       (exists(OP_DEFAULT_SESSION_DIR "/" OP_SYMBOLS_DIR) ||
		exists(OP_DEFAULT_SESSION_DIR "/" MOVING_DIR));
}

struct op_error *op_service_history(char **ret_dir)
{
	OP_AUTO_FREE char *folder = NULL;

	OP_TRY(configured_folder(&folder));

	bool is_unmoved = op_same_path(folder, OP_SERVICE_SESSION_DIR) &&
			  op_service_history_may_be_in(OP_DEFAULT_SESSION_DIR);

	*ret_dir = op_strdup(is_unmoved ? OP_DEFAULT_SESSION_DIR : folder);
	return NULL;
}

bool op_service_is_run_by(const char *config_path, const char *session_dir)
{
	OP_AUTO_FREE char *marked = read_mark(op_service_folder(session_dir));

	return op_same_path(config_path, OP_SYSTEM_DAEMONRC) ||
	       (marked && op_same_path(config_path, marked));
}

struct op_error *op_service_guard(const char *session_dir)
{
	OP_AUTO_FREE char *marked = read_mark(session_dir);

	if (op_same_path(session_dir, OP_SERVICE_SESSION_DIR) || is_configured_folder(session_dir))
		return op_error_new(
			EPERM,
			"%s holds the service's history, which only opcontrol --system changes; choose another folder with --session-dir",
			session_dir);
	if (marked)
		return op_error_new(
			EPERM,
			"%s holds a service's history, which only opcontrol --config=%s changes; choose another folder with --session-dir, or remove %s/" MARK_FILE
			" if no service uses it now",
			session_dir, marked, session_dir);
	return NULL;
}

struct op_writer_options op_session_options_as_found(const char *session_dir,
						     struct op_notifier notifier)
{
	OP_AUTO_FREE char *samples = op_asprintf("%s/" OP_SAMPLES_DIR, session_dir);
	struct stat status = { 0 };
	bool shared = !stat(samples, &status) && (status.st_mode & 0777) == 0750;

	return (struct op_writer_options){ .session_dir = session_dir,
					   .share_with_group = shared,
					   .group = status.st_gid,
					   .notifier = notifier };
}

/* What the real OProfile wrote stays where it is. */
static struct op_error *move_sessions(int dir_fd, int moving_fd, struct op_access access)
{
	OP_AUTO_CLOSE int from_fd = op_folder_open_dir(dir_fd, OP_SAMPLES_DIR);
	OP_AUTO_CLOSE int to_fd = -1;
	OP_AUTO_STRINGS names = { 0 };

	OP_TRY(op_folder_open(moving_fd, OP_SAMPLES_DIR, MOVING_DIR "/" OP_SAMPLES_DIR, access,
			      &to_fd));
	OP_TRY(op_list_dir(from_fd, ".", &names));
	op_for_each (name, &names)
		if (!op_session_is_foreign(from_fd, *name) &&
		    renameat(from_fd, *name, to_fd, *name) < 0)
			return op_error_errno("cannot move %s", *name);
	return fsync(to_fd) < 0 || fsync(from_fd) < 0 ? op_error_errno("cannot sync it") : NULL;
}

/* All is gathered under a hidden name first, so that the next writer can finish after a crash. */
static struct op_error *move_history(struct op_notifier notifier)
{
	struct op_writer_options options =
		op_session_options_as_found(OP_DEFAULT_SESSION_DIR, notifier);
	struct op_access access = { options.share_with_group, options.group };
	OP_AUTO(op_writer) *lock = NULL;
	OP_AUTO_CLOSE int moving_fd = -1;

	OP_TRY(op_writer_create(&options, &lock));
	if (!op_service_history_may_be_in(OP_DEFAULT_SESSION_DIR))
		return NULL;

	int dir_fd = op_writer_dir_fd(lock);

	OP_TRY(op_folder_open(dir_fd, MOVING_DIR, MOVING_DIR, access, &moving_fd));
	OP_TRY(move_sessions(dir_fd, moving_fd, access));
	if ((faccessat(moving_fd, OP_SYMBOLS_DIR, F_OK, 0) < 0 &&
	     renameat(dir_fd, OP_SYMBOLS_DIR, moving_fd, OP_SYMBOLS_DIR) < 0) ||
	    fsync(moving_fd) < 0 || renameat(dir_fd, MOVING_DIR, dir_fd, OP_SERVICE_SUBDIR) < 0 ||
	    fsync(dir_fd) < 0)
		return op_error_errno("cannot rename it");
	/* That of a daemon that was killed. */
	unlinkat(dir_fd, OP_CONTROL_SOCKET, 0);
	op_notify(notifier, OP_INFO,
		  "the sessions in " OP_DEFAULT_SESSION_DIR " have moved to " OP_SERVICE_SESSION_DIR
		  ", the service's own folder; opreport --system reads them");
	return NULL;
}

/* Nothing in a session of the first release says who recorded it, so doubt favours the service. */
static bool must_move_history(const char *session_dir, bool is_service)
{
	if (!is_service)
		return op_service_history_may_be_in(session_dir) && exists(OP_SYSTEM_DAEMONRC) &&
		       is_configured_folder(OP_SERVICE_SESSION_DIR);
	return op_same_path(session_dir, OP_SERVICE_SESSION_DIR) &&
	       op_service_history_may_be_in(OP_DEFAULT_SESSION_DIR);
}

/* A full disk is no reason not to start, so this may fail. */
static void write_mark(const struct op_writer_options *options, int dir_fd, const char *name,
		       const char *text)
{
	unlinkat(dir_fd, name, 0);

	OP_AUTO_CLOSE int fd = op_folder_create_file(
		dir_fd, name, (struct op_access){ options->share_with_group, options->group });

	if (fd >= 0)
		dprintf(fd, "%s\n", text);
}

static void claim_for_service(const struct op_writer_options *options, int dir_fd,
			      const char *config_path)
{
	OP_AUTO_FREE char *marked = read_mark(options->session_dir);
	struct stat above;

	if (!marked || strcmp(marked, config_path) != 0)
		write_mark(options, dir_fd, MARK_FILE, config_path);
	/*
	 * The service's group must get through the folder above, whose own sessions stay private.
	 */
	if (op_same_path(options->session_dir, OP_SERVICE_SESSION_DIR) &&
	    !stat(OP_DEFAULT_SESSION_DIR, &above) && (above.st_mode & 0111) != 0111)
		chmod(OP_DEFAULT_SESSION_DIR, (above.st_mode & 07777) | 0111);
}

struct op_error *op_session_open(const struct op_writer_options *options,
				 const char *service_config, struct op_writer **ret)
{
	if (!service_config)
		OP_TRY(op_service_guard(options->session_dir));
	if (must_move_history(options->session_dir, service_config))
		OP_TRY(op_error_prefix(
			move_history(options->notifier),
			"cannot move the service's history to " OP_SERVICE_SESSION_DIR));
	OP_TRY(op_writer_create(options, ret));

	int dir_fd = op_writer_dir_fd(*ret);

	if (service_config)
		claim_for_service(options, dir_fd, service_config);
	else if (op_same_path(options->session_dir, OP_DEFAULT_SESSION_DIR) &&
		 !exists(OP_DEFAULT_SESSION_DIR "/" PLAIN_MARK_FILE))
		write_mark(options, dir_fd, PLAIN_MARK_FILE,
			   "The service's history is in " OP_SERVICE_SUBDIR "/, and never here.");
	return NULL;
}
