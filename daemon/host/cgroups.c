/* From a cgroup's id, which is the inode of its folder, to its path. */
#include <sys/stat.h>

#include "daemon/host/opener.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/base/text.h"

enum { KERNFS_HANDLE_TYPE = 0xfe, MAX_FOLDERS_SEARCHED = 4096 };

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
