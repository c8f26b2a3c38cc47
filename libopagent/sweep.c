/* SPDX-License-Identifier: MIT */
#include "libopagent/sweep.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "libopagent/header.h"

enum { KEPT_SECONDS = 24 * 60 * 60, MAX_ENTRIES = 50000 };

static bool may_be_litter(const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
	       status->st_mtime < time(NULL) - KEPT_SECONDS;
}

static bool remove_if_litter(int dir_fd, const char *name)
{
	struct opa_file_header header;
	struct stat status;

	if (fnmatch("jit-*.dump", name, 0) != 0 ||
	    fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !may_be_litter(&status))
		return false;

	int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return false;

	bool is_removed = pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
			  !memcmp(header.mark, OPA_MARK, sizeof(header.mark)) &&
			  flock(fd, LOCK_EX | LOCK_NB) == 0 && unlinkat(dir_fd, name, 0) == 0;

	close(fd);
	return is_removed;
}

static void sweep_private_folder(int parent_fd, const char *name)
{
	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return;

	DIR *dir = fdopendir(fd);
	const struct dirent *entry;

	if (!dir) {
		close(fd);
		return;
	}
	/* It holds ".", ".." and one dump. */
	for (int i = 0; i < 3 && (entry = readdir(dir)); i++)
		if (remove_if_litter(fd, entry->d_name))
			unlinkat(parent_fd, name, AT_REMOVEDIR);
	closedir(dir);
}

void opa_sweep(const char *folder)
{
	DIR *dir = opendir(folder);
	const struct dirent *entry;

	if (!dir)
		return;

	int dir_fd = dirfd(dir);

	for (int i = 0; dir_fd >= 0 && i < MAX_ENTRIES && (entry = readdir(dir)); i++) {
		if (!fnmatch(OPA_FOLDER_PREFIX "??????", entry->d_name, 0))
			sweep_private_folder(dir_fd, entry->d_name);
		else
			remove_if_litter(dir_fd, entry->d_name);
	}
	closedir(dir);
}
