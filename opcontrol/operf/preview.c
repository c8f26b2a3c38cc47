#include "opcontrol/operf/preview.h"

#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "libop/base/file.h"

/* Its warnings would repeat operf's, and its header has the same in short. */
static bool start_report(char **words, pid_t *ret_pid)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

	int failure = posix_spawn(ret_pid, words[0], &files, &attributes, words, environ);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return !failure;
}

/* Naming takes libpp and bfd, which a recorder must not link; opreport confines itself for them. */
void operf_preview(const char *session_dir, bool of_wall_time)
{
	OP_AUTO_FREE char *self = isatty(STDERR_FILENO) ? realpath("/proc/self/exe", NULL) : NULL;
	pid_t pid;

	if (!self)
		return;
	OP_AUTO_FREE char *program = op_asprintf("%s/opreport", dirname(self));
	OP_AUTO_FREE char *folder = op_asprintf("--session-dir=%s", session_dir);

	/* Nobody has asked to wait for a download. */
	unsetenv("DEBUGINFOD_URLS");
	if (start_report((char *[]){ program, folder, "--symbols", "--top=5", "--merge=cpu,tgid",
				     of_wall_time ? "--wall" : NULL, NULL },
			 &pid))
		waitpid(pid, NULL, 0);
}
