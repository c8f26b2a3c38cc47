#include "daemon/service/detach.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

void opd_tidy_descriptors(void)
{
	int fd;

	op_close_from(STDERR_FILENO + 1);
	do
		fd = open("/dev/null", O_RDWR); /* NOLINT(android-cloexec-open) */
	while (fd >= 0 && fd <= STDERR_FILENO);
	op_cleanup_close(&fd);
}

static struct op_error *await_child(pid_t child, int ready_fd, int *ret_status)
{
	char byte;
	int status = 0;

	*ret_status = EXIT_SUCCESS;
	if (TEMP_FAILURE_RETRY(read(ready_fd, &byte, 1)) == 1)
		return NULL;
	*ret_status = EXIT_FAILURE;
	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFSIGNALED(status))
		return op_error_new(ECHILD, "the daemon died as it started: %s",
				    strsignal(WTERMSIG(status)));
	return NULL;
}

struct op_error *opd_detach(int *ret_ready_fd, int *ret_status)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return op_error_errno("cannot start the daemon");

	OP_AUTO_CLOSE int read_fd = ends[0];
	OP_AUTO_CLOSE int write_fd = ends[1];
	pid_t child = fork();

	if (child < 0)
		return op_error_errno("cannot start the daemon");
	if (child) {
		op_cleanup_close(&write_fd);
		*ret_ready_fd = -1;
		return await_child(child, read_fd, ret_status);
	}
	setsid();
	*ret_ready_fd = op_steal_fd(&write_fd);
	return NULL;
}

void opd_let_go_of_terminal(int null_fd)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && null_fd >= 0; fd++)
		dup2(null_fd, fd);
}

void opd_detach_finish(int ready_fd)
{
	OP_AUTO_CLOSE int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

	opd_let_go_of_terminal(null_fd);
	op_write_all(ready_fd, "", 1);
	close(ready_fd);
}

void opd_tell_manager_ready(void)
{
	static const char message[] = "READY=1";
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = path ? strlen(path) : 0;

	if (!length || length >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, length);
	if (*path == '@')
		address.sun_path[0] = '\0';

	OP_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd >= 0)
		sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
		       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}
