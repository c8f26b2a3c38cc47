#include "libop/base/proc.h"

#include <inttypes.h>
#include <mntent.h>

#include "libop/base/file.h"

char *op_proc_read(int32_t pid, const char *name)
{
	OP_AUTO_FREE char *path = op_asprintf("/proc/%" PRId32 "/%s", pid, name);

	return op_file_read_value(AT_FDCWD, path);
}

bool op_proc_number(const char *status, const char *key, unsigned place, int base, uint64_t *ret)
{
	OP_AUTO_FREE char *label = op_asprintf("\n%s:\t", key);
	char *at = strstr(status, label);

	if (!at)
		return false;
	at += strlen(label) - 1;
	for (unsigned i = 0; *at == '\t' && i <= place; i++)
		*ret = strtoull(at + 1, &at, base);
	return true;
}

bool op_proc_stat_number(const char *stat, unsigned place, uint64_t *ret)
{
	/* The name may hold anything. */
	const char *field = stat ? strrchr(stat, ')') : NULL;

	while (field && place--)
		field = strchr(field + 1, ' ');
	if (field)
		*ret = strtoull(field, NULL, 10);
	return field;
}

int op_proc_open_root(int32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/root", pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

char *op_proc_cgroup_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL, line[2 * PATH_MAX];
	struct mntent mount;
	bool is_own = false;

	while (mounts && !is_own && getmntent_r(mounts, &mount, line, sizeof(line))) {
		is_own = !strcmp(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event");
		if (is_own || (!found && !strcmp(mount.mnt_type, "cgroup2"))) {
			free(found);
			found = op_strdup(mount.mnt_dir);
		}
	}
	if (mounts)
		endmntent(mounts);
	return found;
}
