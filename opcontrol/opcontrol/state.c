#include "opcontrol/opcontrol/state.h"

#include <errno.h>
#include <libgen.h>
#include <sys/file.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/cli/cli.h"
#include "libop/cli/output.h"
#include "libop/control/daemonrc.h"
#include "libop/control/service.h"

static void daemon_deinit(struct daemon *daemon)
{
	op_answer_deinit(&daemon->status);
	op_settings_deinit(&daemon->settings);
	*daemon = (struct daemon){ 0 };
}

void state_deinit(struct state *state)
{
	free(state->path);
	free(state->pending_path);
	free(state->text);
	op_cleanup_close(&state->lock_fd);
	op_settings_deinit(&state->settings);
	free(state->session_dir);
	daemon_deinit(&state->daemon);
	free(state->left_dir);
}

static struct op_error *find_daemon(const char *session_dir, struct daemon *ret)
{
	OP_AUTO(op_error) *error = op_control_call(
		session_dir, &(struct op_request){ .command = OP_COMMAND_STATUS }, &ret->status);

	if (error)
		return error->code == ESRCH ? NULL : op_steal(error);
	ret->alive = true;
	return op_daemonrc_parse(&(struct op_daemonrc_options){ "the daemon's settings",
								.tolerated = OP_ALL_SETTINGS },
				 ret->status.reply.settings, &ret->settings);
}

static struct op_error *use_home_file(struct state *state)
{
	state->path = op_daemonrc_of_user();
	if (!state->path)
		return op_error_new(ENOENT, "there is no home folder for the settings; set HOME");
	state->pending_path = op_asprintf("%s_new", state->path);
	return NULL;
}

/* Commands that store take turns, so that none loses another's change or starts a twin. */
static void lock_folder(struct state *state)
{
	OP_AUTO_FREE char *copy = op_strdup(state->path);
	const char *folder = dirname(copy);

	op_cleanup_close(&state->lock_fd);
	/* If this fails then so will storing, and that says why. */
	op_error_destroy(op_make_dirs(folder, 0755));
	state->lock_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* Anyone who can read the folder can hold its lock, so the wait has an end. */
	for (int i = 0; i < 1000 && state->lock_fd >= 0; i++) {
		if (!flock(state->lock_fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK)
			break;
		op_sleep_ns(10 * OP_MILLISECOND);
	}
}

/* A file that is not there is empty. So is a home that sudo or su left out of our reach. */
static struct op_error *read_text(const char *path, bool in_home, char **ret)
{
	if (access(path, F_OK) && (errno == ENOENT || errno == ENOTDIR || in_home)) {
		*ret = op_strdup("");
		return NULL;
	}
	return op_daemonrc_read(path, ret);
}

/* Only a file that was named, which has no daemonrc_new, can be the service's. */
static bool runs_service(const struct state *state, const char *session_dir)
{
	return !state->pending_path && op_service_is_run_by(state->path, session_dir);
}

static char *folder_for(const struct state *state, const char *named)
{
	return op_strdup(runs_service(state, named) ? op_service_folder(named) : named);
}

/* The folder that `text`, which was read from `path`, leads to. */
static struct op_error *stored_folder(const struct state *state, const char *path, const char *text,
				      char **ret)
{
	OP_AUTO_FREE char *named = NULL;

	OP_TRY(op_daemonrc_parse_session_dir(path, text, &named));
	*ret = folder_for(state, named);
	return NULL;
}

/* Whether a daemon that this user may talk to is in the folder of the stored settings. */
static bool find_stored_daemon(const struct state *state, char **ret_dir)
{
	OP_CLEANUP(daemon_deinit) struct daemon daemon = { 0 };
	OP_AUTO(op_error) *error = stored_folder(state, state->path, state->text, ret_dir);

	if (!error)
		error = find_daemon(*ret_dir, &daemon);
	/* The system service is not the daemon of the user's own file. */
	return daemon.alive && (!state->pending_path || !*daemon.status.reply.config_path);
}

/* Reads the newest text, and finds the session folder and its daemon. */
static struct op_error *locate(const struct arguments *arguments, struct state *state)
{
	OP_AUTO_FREE char *stored_dir = NULL;

	OP_TRY(read_text(state->path, state->pending_path, &state->text));
	state->has_pending = state->pending_path && !access(state->pending_path, F_OK);

	bool names_dir = arguments->options.given & op_setting_bit(op_setting_find("session-dir"));
	bool stored_is_alive =
		(state->has_pending || (names_dir && action_stores(arguments->action))) &&
		find_stored_daemon(state, &stored_dir);

	if (state->has_pending) {
		free(op_steal(state->text));
		OP_TRY(read_text(state->pending_path, true, &state->text));
	}
	if (stored_is_alive && !names_dir)
		state->session_dir = op_strdup(stored_dir);
	else if (names_dir)
		state->session_dir =
			folder_for(state, op_settings_session_dir(&arguments->options.settings));
	else
		OP_TRY(stored_folder(state, state->has_pending ? state->pending_path : state->path,
				     state->text, &state->session_dir));
	OP_TRY(find_daemon(state->session_dir, &state->daemon));
	if (stored_is_alive && strcmp(stored_dir, state->session_dir) != 0)
		state->left_dir = op_steal(stored_dir);
	return NULL;
}

/* After an upgrade, the service runs in the default folder until it is restarted. */
static bool is_unmoved_service(const struct daemon *daemon, const char *session_dir)
{
	return daemon->alive && *daemon->status.reply.config_path &&
	       op_service_history_may_be_in(session_dir);
}

static struct op_error *find_service(struct state *state)
{
	OP_CLEANUP(daemon_deinit) struct daemon unmoved = { 0 };

	if (state->daemon.alive || !op_same_path(state->session_dir, OP_SERVICE_SESSION_DIR) ||
	    !op_service_history_may_be_in(OP_DEFAULT_SESSION_DIR))
		return NULL;
	OP_TRY(find_daemon(OP_DEFAULT_SESSION_DIR, &unmoved));
	if (!is_unmoved_service(&unmoved, OP_DEFAULT_SESSION_DIR))
		return NULL;
	free(state->session_dir);
	state->session_dir = op_strdup(OP_DEFAULT_SESSION_DIR);
	return find_daemon(state->session_dir, &state->daemon);
}

static struct op_error *keep_off_service(const struct arguments *arguments,
					 const struct state *state)
{
	const char *config_path = state->daemon.status.reply.config_path;

	if (arguments->action == ACTION_STATUS || arguments->action == ACTION_DUMP)
		return NULL;
	if (is_unmoved_service(&state->daemon, state->session_dir) &&
	    strcmp(config_path, state->path) != 0)
		return op_error_new(
			EPERM,
			"the service of an earlier release is running in %s; systemctl restart oprofiled moves it to a folder of its own",
			state->session_dir);
	return op_service_guard(state->session_dir);
}

/* A daemon of another user does not get to choose a file for us to write. */
static bool follows_daemon(const struct arguments *arguments, const struct state *state)
{
	const struct op_answer *status = &state->daemon.status;

	return !arguments->config_path && state->daemon.alive && !state->left_dir &&
	       *status->reply.config_path &&
	       (!status->daemon.uid || status->daemon.uid == geteuid());
}

struct op_error *state_load(const struct arguments *arguments, struct state *ret)
{
	bool stores = action_stores(arguments->action);

	if (arguments->config_path)
		ret->path = op_strdup(arguments->config_path);
	else
		OP_TRY(use_home_file(ret));
	if (arguments->config_path && access(ret->path, F_OK) &&
	    !(stores && arguments->options.given))
		return op_error_errno("cannot read the settings in %s", ret->path);
	if (stores)
		lock_folder(ret);
	OP_TRY(locate(arguments, ret));
	ret->is_service = runs_service(ret, ret->session_dir);
	OP_TRY(ret->is_service ? find_service(ret) : keep_off_service(arguments, ret));
	if (follows_daemon(arguments, ret) &&
	    (stores || !access(ret->daemon.status.reply.config_path, R_OK))) {
		free(ret->path);
		free(op_steal(ret->pending_path));
		free(op_steal(ret->text));
		ret->path = op_strdup(ret->daemon.status.reply.config_path);
		ret->has_pending = false;
		if (stores)
			lock_folder(ret);
		OP_TRY(read_text(ret->path, false, &ret->text));
	}

	struct op_daemonrc_options options = {
		.path = ret->has_pending ? ret->pending_path : ret->path,
		.skipped = arguments->options.given,
		.tolerated = stores ? 0 : OP_ALL_SETTINGS,
		.notifier = op_cli_notifier(OP_INFO),
	};

	OP_TRY(op_daemonrc_parse(&options, ret->text, &ret->settings));
	op_settings_copy(&ret->settings, &arguments->options.settings, arguments->options.given);
	if (ret->is_service)
		op_service_settle_folder(&ret->settings);
	return NULL;
}

static struct op_error *write_text(const char *path, const char *text)
{
	OP_AUTO(op_output) *output = NULL;

	OP_TRY(op_output_create(path, &output));
	fputs(text, output->stream);
	if (fflush(output->stream) || (fsync(fileno(output->stream)) && errno != EINVAL))
		return op_error_errno("cannot write %s", path);
	return op_output_commit(output);
}

static struct op_error *store(const struct state *state, const char *path,
			      const struct op_settings *settings)
{
	OP_AUTO_FREE char *text = op_daemonrc_format(state->text, settings);

	if (path == state->path && !state->has_pending && !strcmp(text, state->text))
		return NULL;
	return op_error_advise(write_text(path, text), "%s",
			       state->pending_path ?
				       "set HOME to a folder that you can write" :
				       "run this as root, or choose another file with --config");
}

struct op_error *state_store_pending(struct state *state)
{
	return store(state, state->pending_path ? state->pending_path : state->path,
		     &state->settings);
}

struct op_error *state_store_current(struct state *state)
{
	OP_TRY(store(state, state->path, &state->settings));
	if (state->has_pending && unlink(state->pending_path))
		return op_error_errno("cannot remove %s", state->pending_path);
	state->has_pending = false;
	return NULL;
}

struct op_error *state_store_daemon(struct state *state)
{
	OP_AUTO_FREE char *text = NULL;
	OP_AUTO_FREE char *stored_dir = NULL;

	OP_TRY(read_text(state->path, true, &text));

	OP_AUTO(op_error) *error = stored_folder(state, state->path, text, &stored_dir);

	if (!error && !strcmp(stored_dir, state->session_dir))
		return NULL;
	return store(state, state->path, &state->daemon.settings);
}
