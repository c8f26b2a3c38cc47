/* opcontrol: each action, with OProfile's messages. */
#include <errno.h>

#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/control/session.h"
#include "opcontrol/opcontrol/abilities.h"
#include "opcontrol/opcontrol/check.h"
#include "opcontrol/opcontrol/launch.h"
#include "opcontrol/opcontrol/service.h"
#include "opcontrol/opcontrol/status.h"

#define NOTICE(...) op_notify(op_cli_notifier(OP_INFO), OP_INFO, __VA_ARGS__)

static struct op_error *tell(const struct state *state, enum op_command command)
{
	OP_AUTO_ANSWER answer = { 0 };

	return op_control_call(state->session_dir, &(struct op_request){ .command = command },
			       &answer);
}

static struct op_error *store_settings(const struct arguments *arguments, struct state *state)
{
	const struct daemon *daemon = &state->daemon;
	uint32_t given = arguments->options.given;

	OP_TRY(check_settings(&state->settings, given, op_cli_notifier(OP_INFO)));

	uint32_t changed = op_settings_compare(&daemon->settings, &state->settings);
	/* A daemon that is only being named, to be started or chosen, has no change to wait for. */
	bool waits = daemon->alive ? (changed & given) || (changed && state->has_pending) :
				     !!state->left_dir;

	if (!waits)
		return state_store_current(state);
	/* Later commands are to find the daemon that this one names. */
	if (state->pending_path && daemon->alive)
		OP_TRY(state_store_daemon(state));
	OP_TRY(state_store_pending(state));
	NOTICE("a daemon is running, so the settings in %s take effect when it next starts: %s",
	       state->pending_path ? state->pending_path : state->path,
	       !state->is_service ? "opcontrol --shutdown, then opcontrol --start" :
				    "systemctl restart oprofiled");
	return NULL;
}

static struct op_error *announce_daemon(const struct state *state)
{
	OP_AUTO_ANSWER answer = { 0 };
	OP_AUTO_FREE char *dir = op_printable(state->session_dir);

	OP_TRY(op_control_call(state->session_dir,
			       &(struct op_request){ .command = OP_COMMAND_STATUS }, &answer));
	if (!state->settings.events.count)
		printf("Using default event: %.*s\n", (int)strcspn(answer.reply.events, "\n"),
		       answer.reply.events);
	printf("Using log file %s/samples/%s\nDaemon started.\n", dir, OP_DAEMON_LOG);
	if (state->left_dir)
		NOTICE("the daemon in %s is still running; opcontrol --session-dir=%s --shutdown ends it",
		       state->left_dir, state->left_dir);
	return NULL;
}

static struct op_error *start_new_daemon(const struct arguments *arguments, struct state *state)
{
	uint32_t given = arguments->options.given;

	/* The daemon itself tells of any fallback. */
	OP_TRY(check_settings(&state->settings, given, (struct op_notifier){ 0 }));
	OP_TRY(launch_daemon(arguments, state));

	struct op_error *error = given || state->has_pending ? state_store_current(state) : NULL;

	if (!error)
		return announce_daemon(state);
	/* Later commands might not find it. */
	op_error_destroy(tell(state, OP_COMMAND_SHUTDOWN));
	return error;
}

static struct op_error *start(const struct arguments *arguments, struct state *state)
{
	const struct daemon *daemon = &state->daemon;
	bool samples = arguments->action == ACTION_START;

	if (!daemon->alive)
		OP_TRY(start_new_daemon(arguments, state));
	else if (arguments->options.given)
		OP_TRY(store_settings(arguments, state));
	if (daemon->alive && (daemon->status.reply.sampling || !samples))
		NOTICE("a daemon is already running in %s (pid %d), and carries on; opcontrol %s--shutdown ends it",
		       state->session_dir, daemon->status.daemon.pid,
		       state->is_service ? "--system " : "");
	if (!samples)
		return NULL;
	OP_TRY(tell(state, OP_COMMAND_START));
	puts("Profiler running.");
	return NULL;
}

static struct op_error *stop(enum action action, const struct state *state)
{
	if (!state->daemon.alive) {
		if (action != ACTION_DEINIT)
			fputs("Daemon not running\n", stderr);
		service_mention(state);
		return NULL;
	}
	OP_TRY(tell(state, action == ACTION_STOP ? OP_COMMAND_STOP : OP_COMMAND_SHUTDOWN));
	puts("Stopping profiling.");
	if (action != ACTION_STOP)
		puts("Killing daemon.");
	return NULL;
}

static struct op_error *clear_without_daemon(const struct state *state,
					     const struct op_request *request, bool *ret_saved)
{
	struct op_writer_options options =
		op_session_options_as_found(state->session_dir, op_cli_notifier(OP_INFO));
	OP_AUTO(op_writer) *writer = NULL;

	OP_TRY(op_session_acquire(&options, state->is_service ? state->path : NULL, &writer));
	if (state->is_service && request->command == OP_COMMAND_RESET)
		service_announce_reset(state);
	return request->command == OP_COMMAND_RESET ?
		       op_writer_reset(writer) :
		       op_writer_save(writer, request->name, ret_saved);
}

/* --reset and --save, each of which leaves the current session empty. */
static struct op_error *clear(const struct arguments *arguments, const struct state *state)
{
	struct op_request request = {
		.command = arguments->action == ACTION_SAVE ? OP_COMMAND_SAVE : OP_COMMAND_RESET,
		.name = arguments->save_name,
	};
	OP_AUTO_ANSWER answer = { 0 };

	if (state->daemon.alive) {
		if (state->is_service && request.command == OP_COMMAND_RESET) {
			op_error_destroy(tell(state, OP_COMMAND_DUMP));
			service_announce_reset(state);
		}
		OP_TRY(op_control_call(state->session_dir, &request, &answer));
		puts("Signalling daemon... done");
	} else {
		OP_TRY(clear_without_daemon(state, &request, &answer.reply.saved));
	}
	if (request.command == OP_COMMAND_SAVE && !answer.reply.saved)
		NOTICE("the current session in %s holds no samples, so nothing was saved",
		       state->session_dir);
	return NULL;
}

/* A reset comes before a start, which is to use the same folder, unless a daemon is elsewhere. */
static struct op_error *store_reset_folder(const struct arguments *arguments)
{
	OP_CLEANUP(state_deinit) struct state state = STATE_INIT;
	struct arguments setup = *arguments;

	if (!arguments->options.given || arguments->config_path)
		return NULL;
	setup.action = ACTION_SETUP;
	OP_TRY(state_load(&setup, &state));
	return state.daemon.alive || state.left_dir ? NULL : state_store_current(&state);
}

static struct op_error *act(const struct arguments *arguments)
{
	OP_CLEANUP(state_deinit) struct state state = STATE_INIT;

	OP_TRY(state_load(arguments, &state));
	switch (arguments->action) {
	case ACTION_SETUP:
		return store_settings(arguments, &state);
	case ACTION_START:
	case ACTION_START_DAEMON:
		return start(arguments, &state);
	case ACTION_DUMP:
		service_take_dump(arguments, &state);
		return tell(&state, OP_COMMAND_DUMP);
	case ACTION_STOP:
	case ACTION_SHUTDOWN:
	case ACTION_DEINIT:
		return stop(arguments->action, &state);
	case ACTION_RESET:
		OP_TRY(clear(arguments, &state));
		op_notify_error(op_cli_notifier(OP_INFO),
				op_error_prefix(store_reset_folder(arguments),
						"--session-dir is not stored"));
		return NULL;
	case ACTION_SAVE:
		return clear(arguments, &state);
	default:
		status_print(&state);
		service_mention(&state);
		return ferror(stdout) ? op_error_errno("cannot write the status") : NULL;
	}
}

static struct op_error *run(int argc, char **argv)
{
	OP_CLEANUP(arguments_deinit) struct arguments arguments = { 0 };

	OP_TRY(arguments_parse(argc, argv, &arguments));
	switch (arguments.action) {
	case ACTION_VERSION:
		op_cli_print_version();
		return NULL;
	case ACTION_HELP:
	case ACTION_INIT:
		return NULL;
	case ACTION_CHECK:
		return abilities_print();
	case ACTION_LIST_EVENTS:
		return launch_ophelp();
	default:
		return act(&arguments);
	}
}

int main(int argc, char **argv)
{
	/* Keeps our lines in order with the notices on standard error. */
	setvbuf(stdout, NULL, _IOLBF, 0);

	struct op_error *error = run(argc, argv);

	if (!error || error->code != ERROR_TOLD)
		return op_cli_finish(error);
	op_error_destroy(error);
	return EXIT_FAILURE;
}
