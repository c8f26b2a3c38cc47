#include "opcontrol/opcontrol/service.h"

#include <inttypes.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/cli/cli.h"
#include "libop/control/choice.h"
#include "libop/control/service.h"
#include "libop/store/layout.h"

/* The folder of the service, if the command has found no daemon and the service is running. */
static char *find_instead(const struct state *state)
{
	OP_AUTO_FREE char *folder = NULL;
	OP_AUTO_ANSWER answer = { 0 };

	if (state->is_service || state->daemon.alive)
		return NULL;

	OP_AUTO(op_error) *error = op_service_history(&folder);

	if (!error)
		error = op_control_call(
			folder, &(struct op_request){ .command = OP_COMMAND_STATUS }, &answer);
	return error ? NULL : op_steal(folder);
}

void service_mention(const struct state *state)
{
	OP_AUTO_FREE char *folder = find_instead(state);

	if (folder)
		op_notify(op_cli_notifier(OP_INFO), OP_INFO,
			  "the service is running in %s, and only opcontrol --system acts on it",
			  folder);
}

void service_take_dump(const struct arguments *arguments, struct state *state)
{
	if (arguments->config_path || !op_same_path(state->session_dir, OP_DEFAULT_SESSION_DIR) ||
	    op_session_dir_holds(state->session_dir, &(struct op_string_vec){ 0 }))
		return;

	char *folder = find_instead(state);

	if (folder) {
		free(state->session_dir);
		state->session_dir = folder;
	}
}

static uint64_t current_size(const char *session_dir)
{
	OP_AUTO_FREE char *samples = op_asprintf("%s/" OP_SAMPLES_DIR, session_dir);
	OP_AUTO_CLOSE int fd = op_folder_open_dir(AT_FDCWD, samples);
	OP_AUTO_FREE char *folder = op_session_folder(fd, OP_CURRENT_SESSION);

	return op_folder_size(fd, folder);
}

void service_announce_reset(const struct state *state)
{
	struct op_read_options options = {
		.session_dir = state->session_dir,
		.selection = { .detail = OP_DETAIL_IMAGES, .window_ns = OP_ONE_WINDOW },
	};
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO(op_error) *unread = op_session_read(&options, pack);
	uint64_t kibibytes = (current_size(state->session_dir) + 1023) / 1024;

	if (!kibibytes) {
		puts("The service has no history to erase.");
		return;
	}
	printf("Erasing the service's history: %" PRIu64 " KiB", kibibytes);
	if (!unread && pack->coverage.count) {
		OP_AUTO_FREE char *period = op_format_period(
			pack->coverage.items[0].start_wall_ns,
			pack->coverage.items[pack->coverage.count - 1].end_wall_ns);

		printf(", with %" PRIu64 " samples %s", op_pack_total(pack, OP_NONE, OP_STORED),
		       period);
	}
	puts(".");
}
