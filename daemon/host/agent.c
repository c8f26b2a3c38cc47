#include "daemon/host/agent.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum { MAX_AGENT_SIZE = 16 << 20 };

/* The way from BINDIR to LIBDIR, such as "../lib". */
static void put_way_to_libdir(struct op_buf *path)
{
	static const char from[] = OP_BINDIR "/", to[] = OP_LIBDIR "/";
	size_t shared = 0;

	for (size_t i = 0; from[i] && from[i] == to[i]; i++)
		if (from[i] == '/')
			shared = i + 1;
	for (const char *at = from + shared; *at; at++)
		if (*at == '/')
			op_buf_puts(path, "../");
	op_buf_puts(path, to + shared);
}

static char *agent_in(const char *folder, const char *below)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/%s/" OPD_AGENT_NAME, folder, below);
	OP_AUTO_CLOSE int fd = op_file_open_regular(AT_FDCWD, path);

	return fd >= 0 && opd_agent_may_run_from(fd) ? realpath(path, NULL) : NULL;
}

struct op_error *opd_agent_find(char **ret)
{
	OP_AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	const char *bin = self ? dirname(self) : OP_BINDIR;
	OP_AUTO_BUF moved = { 0 };

	put_way_to_libdir(&moved);
	op_buf_puts(&moved, "oprofile");
	*ret = agent_in(bin, "../libopagent/.libs")	  ?:
		       agent_in(bin, op_buf_text(&moved)) ?:
							    agent_in(OP_LIBDIR, "oprofile");
	if (*ret)
		return NULL;
	return op_error_new(ENOENT,
			    "there is no readable " OP_LIBDIR "/oprofile/" OPD_AGENT_NAME
			    "; install a JDK, then configure, build and install oplens again");
}

bool opd_agent_may_run_from(int fd)
{
	struct statvfs status;

	return fstatvfs(fd, &status) == 0 && !(status.f_flag & ST_NOEXEC);
}

struct op_error *opd_agent_read(const char *path, struct op_buf *ret)
{
	return op_file_read(AT_FDCWD, path, MAX_AGENT_SIZE, ret);
}

struct op_error *opd_agent_write_copy(const struct op_buf *agent, int dir_fd, const char *name)
{
	if (!opd_agent_may_run_from(dir_fd))
		return op_error_new(EPERM,
				    "cannot copy the agent to /tmp, which is mounted noexec");

	OP_AUTO_CLOSE int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 && op_write_all(fd, agent->items, agent->count) && fchmod(fd, 0644) == 0)
		return NULL;

	struct op_error *error = op_error_errno("cannot copy the agent to /tmp");

	if (fd >= 0)
		unlinkat(dir_fd, name, 0);
	return error;
}
