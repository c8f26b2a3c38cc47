#include "libop/base/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <mntent.h>

#include "libop/base/file.h"
#include "libop/base/table.h"
#include "libop/base/text.h"

enum { STATE_PLACE = 1, PARENT_PLACE = 2 };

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

/* The space before it, or NULL. */
static const char *find_stat_field(const char *stat, unsigned place)
{
	/* The name may hold anything. */
	const char *field = stat ? strrchr(stat, ')') : NULL;

	while (field && place--)
		field = strchr(field + 1, ' ');
	return field;
}

bool op_proc_stat_number(const char *stat, unsigned place, uint64_t *ret)
{
	const char *field = find_stat_field(stat, place);

	if (field)
		*ret = strtoull(field, NULL, 10);
	return field;
}

char op_proc_stat_state(const char *stat)
{
	return (find_stat_field(stat, STATE_PLACE) ?: " ")[1];
}

/* /proc/PID/task/TID/children would be quicker, but is optional, and skips some as others exit. */
void op_proc_list_family(int32_t pid, struct op_u32_vec *ret)
{
	struct parent {
		uint32_t pid, last_child;
	};
	struct child {
		uint32_t pid, sibling;
	};
	OP_AUTO_TABLE(struct parent) parents = { 0 };
	OP_AUTO_VEC(struct child) children = { 0 };
	OP_AUTO_CLOSEDIR DIR *dir = opendir("/proc");
	uint64_t self = (uint64_t)getpid(), each, parent_pid;

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		if (!op_parse_u64(entry->d_name, &each) || each == self || each == (uint64_t)pid)
			continue;

		OP_AUTO_FREE char *stat = op_proc_read((int32_t)each, "stat");

		if (!op_proc_stat_number(stat, PARENT_PLACE, &parent_pid))
			continue;

		struct parent *parent =
			op_table_row(&parents, last_child, { (uint32_t)parent_pid, OP_NONE });

		op_vec_push(&children, { (uint32_t)each, parent->last_child });
		parent->last_child = (uint32_t)children.count - 1;
	}
	ret->count = 0;
	op_vec_push(ret, (uint32_t)pid);
	for (size_t i = 0; i < ret->count; i++) {
		uint32_t row = op_table_find(&parents, last_child, { .pid = ret->items[i] });

		for (uint32_t child = row == OP_NONE ? OP_NONE : parents.items[row].last_child;
		     child < children.count; child = children.items[child].sibling)
			op_vec_push(ret, children.items[child].pid);
	}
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

bool op_cgroup_has_gone(int cgroup_fd)
{
	return faccessat(cgroup_fd, "cgroup.procs", F_OK, 0) && errno == ENOENT;
}
