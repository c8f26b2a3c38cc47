/* The path of a cgroup: from its id, which is the inode of its folder, or from a process in it. */
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/host/linux.h"
#include "daemon/host/opener.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"

enum { KERNFS_HANDLE_TYPE = 0xfe, MAX_FOLDERS_SEARCHED = 4096, MAX_LIST_SIZE = 1 << 20 };

/* This takes CAP_DAC_READ_SEARCH. */
static char *path_by_handle(const char *mount, uint64_t id)
{
	OP_AUTO_FREE struct file_handle *handle = op_calloc(1, sizeof(*handle) + sizeof(id));
	OP_AUTO_CLOSE int mount_fd = open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	handle->handle_bytes = sizeof(id);
	handle->handle_type = KERNFS_HANDLE_TYPE;
	memcpy(handle->f_handle, &id, sizeof(id));

	OP_AUTO_CLOSE int fd = open_by_handle_at(mount_fd, handle, O_PATH | O_CLOEXEC);
	OP_AUTO_FREE char *link = op_asprintf("/proc/self/fd/%d", fd);

	return fd < 0 ? NULL : realpath(link, NULL);
}

static char *path_by_search(const char *mount, uint64_t id)
{
	OP_AUTO_STRINGS folders = { 0 };

	op_vec_push(&folders, op_strdup(mount));
	for (size_t i = 0; i < folders.count && i < MAX_FOLDERS_SEARCHED; i++) {
		OP_AUTO_CLOSEDIR DIR *dir = opendir(folders.items[i]);

		for (const struct dirent *entry; dir && (entry = readdir(dir));) {
			bool is_self = !strcmp(entry->d_name, ".");

			if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".."))
				continue;
			if (is_self && entry->d_ino == id)
				return op_strdup(folders.items[i]);
			if (!is_self)
				op_vec_push(&folders,
					    op_asprintf("%s/%s", folders.items[i], entry->d_name));
		}
	}
	return NULL;
}

char *opd_find_cgroup(uint64_t id)
{
	OP_AUTO_FREE char *mount = op_proc_cgroup_mount();

	if (!mount)
		return NULL;

	OP_AUTO_FREE char *path = path_by_handle(mount, id);

	if (!path)
		path = path_by_search(mount, id);
	if (!path || !op_starts_with(path, mount))
		return NULL;
	return op_strdup(path[strlen(mount)] ? path + strlen(mount) : "/");
}

/* Each line is "ID:CONTROLLER,...:PATH". Returns the caller's copy of the path, or NULL. */
static char *path_under(const char *lines, const char *controller)
{
	OP_AUTO_FREE char *copy = op_strdup(lines);

	for (char *rest = copy, *line; (line = op_next_line(&rest));) {
		strsep(&line, ":");
		for (char *names = strsep(&line, ":"), *name; line && (name = strsep(&names, ","));)
			if (!strcmp(name, controller))
				return op_strdup(line);
	}
	return NULL;
}

char *opd_choose_v1_cgroup(const char *lines)
{
	static const char *const controllers[] = { "cpu",  "cpuacct", "name=systemd", "memory",
						   "pids", "cpuset",  "blkio" };
	char *best = NULL;

	/* systemd may leave a service in its slice under one controller, and not under another. */
	for (size_t i = 0; i < OP_ARRAY_SIZE(controllers); i++) {
		OP_AUTO_FREE char *path = path_under(lines, controllers[i]);

		if (!path || strlen(path) < 2 ||
		    (best && (!op_starts_with(path, best) || path[strlen(best)] != '/')))
			continue;
		free(best);
		best = op_steal(path);
	}
	return best;
}

char *opd_linux_v1_cgroup(void *context OP_UNUSED, int32_t pid)
{
	OP_AUTO_FREE char *lines = op_proc_read(pid, "cgroup");

	return lines ? opd_choose_v1_cgroup(lines) : NULL;
}

/* The line of cgroup v2 has the id 0, and comes last. */
static const char *v2_path_in(const char *lines)
{
	const char *line = lines ? strrchr(lines, '\n') : NULL;

	line = line ? line + 1 : lines;
	return line && op_starts_with(line, "0::/") ? line + strlen("0::") : NULL;
}

bool opd_linux_is_outside_cgroup(void *context OP_UNUSED, int32_t pid, const char *path)
{
	OP_AUTO_FREE char *lines = op_proc_read(pid, "cgroup");
	const char *own = v2_path_in(lines);

	return own && !(op_starts_with(own, path) && strchr("/", own[strlen(path)]));
}

/* A container may have only a part of the hierarchy mounted. We are then not where /proc says. */
char *opd_linux_cgroup_path_of(int folder_fd)
{
	OP_AUTO_FREE char *mount = op_proc_cgroup_mount(), *folder = op_file_path_of(folder_fd);
	OP_AUTO_FREE char *lines = op_proc_read(getpid(), "cgroup");
	const char *own = v2_path_in(lines);
	struct statfs system;

	if (fstatfs(folder_fd, &system) || system.f_type != CGROUP2_SUPER_MAGIC || !own || !mount ||
	    !folder || !op_starts_with(folder, mount) || folder[strlen(mount)] != '/')
		return NULL;

	OP_AUTO_FREE char *list = op_asprintf("%s%s/cgroup.procs", mount, own);
	OP_AUTO_FREE char *line = op_asprintf("\n%d\n", getpid());
	OP_AUTO_BUF pids = { 0 };

	op_error_destroy(op_file_read(AT_FDCWD, list, MAX_LIST_SIZE, &pids));
	return op_starts_with(op_buf_text(&pids), line + 1) || strstr(op_buf_text(&pids), line) ?
		       op_strdup(folder + strlen(mount)) :
		       NULL;
}

bool opd_linux_has_v1_cgroups(void)
{
	OP_AUTO_FREE char *lines = op_file_read_value(AT_FDCWD, "/proc/self/cgroup");

	return lines && *lines && *lines != '0';
}
