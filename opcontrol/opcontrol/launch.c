#include "opcontrol/opcontrol/launch.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

/* Runs the command that `words` begins with, and waits for it. */
static struct op_error *run_sibling(struct op_string_vec *words)
{
	OP_AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	OP_AUTO_FREE char *path =
		op_asprintf("%s/%s", self ? dirname(self) : OP_BINDIR, words->items[0]);
	pid_t child;
	int status;

	free(words->items[0]);
	words->items[0] = op_strdup(path);
	op_vec_push(words, NULL);
	fflush(stdout);
	signal(SIGCHLD, SIG_DFL);
	errno = posix_spawn(&child, path, NULL, NULL, words->items, environ);
	if (errno || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return op_error_advise(op_error_errno("cannot run %s", path),
				       "it belongs beside opcontrol, so install oplens again");
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGPIPE)
		return op_error_new(ECHILD, "%s died: %s", path, strsignal(WTERMSIG(status)));
	return status ? op_error_new(ERROR_TOLD, "%s failed", path) : NULL;
}

struct op_error *launch_daemon(const struct arguments *arguments, const struct state *state)
{
	OP_AUTO_STRINGS words = { 0 };
	bool names_file = arguments->config_path && !access(arguments->config_path, F_OK);

	op_vec_push(&words, op_strdup("oprofiled"));
	op_vec_push(&words, op_strdup("--paused"));
	if (arguments->verbose)
		op_vec_push(&words, op_strdup("--verbose=all"));
	if (names_file)
		op_vec_push(&words, op_asprintf("--config=%s", arguments->config_path));
	/* Changes are stored only once the daemon has taken them, so they go as options. */
	op_for_each_setting (setting) {
		OP_AUTO_FREE char *value = op_setting_format(setting, &state->settings);

		if (names_file ? arguments->options.given & op_setting_bit(setting) :
				 !op_setting_is_default(setting, &state->settings))
			op_vec_push(&words, op_asprintf("--%s=%s", setting->option, value));
	}
	return run_sibling(&words);
}

struct op_error *launch_ophelp(void)
{
	OP_AUTO_STRINGS words = { 0 };

	op_vec_push(&words, op_strdup("ophelp"));
	return run_sibling(&words);
}
