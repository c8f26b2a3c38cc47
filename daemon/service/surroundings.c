#include "daemon/service/surroundings.h"

#include <linux/capability.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/confine/confine.h"

enum { ROOT_CGROUP_INODE = 1 };

/* The lack of any other is an error, or has a warning where it is first met. */
static const struct {
	uint64_t any_of;
	const char *name, *loss;
} needs[] = {
	{ OP_CAPABILITY(CAP_SYS_PTRACE), "SYS_PTRACE", "other users' and containers' programs" },
	{ OP_CAPABILITY(CAP_DAC_READ_SEARCH) | OP_CAPABILITY(CAP_DAC_OVERRIDE), "DAC_READ_SEARCH",
	  "programs that only their owner may read" },
	{ OP_CAPABILITY(CAP_CHECKPOINT_RESTORE) | OP_CAPABILITY(CAP_SYS_ADMIN),
	  "CHECKPOINT_RESTORE", "libraries that have been deleted or replaced" },
};

static void warn_of_capabilities(struct op_notifier notifier)
{
	OP_AUTO_BUF status = { 0 };
	uint64_t held;

	op_error_destroy(op_file_read(AT_FDCWD, "/proc/self/status", 1 << 20, &status));
	if (!op_proc_number(op_buf_text(&status), "CapEff", 0, 16, &held))
		return;
	for (size_t i = 0; i < OP_ARRAY_SIZE(needs); i++)
		if (!(held & needs[i].any_of))
			op_notify(
				notifier, OP_WARNING,
				"without CAP_%s, %s get no names; in a container, add it (docker run --cap-add=%s)",
				needs[i].name, needs[i].loss, needs[i].name);
}

/* A process whose cgroup lies outside our cgroup namespace has a path that begins "/..". */
static bool sees_processes_of_hidden_cgroups(void)
{
	OP_AUTO_FREE char *mount = op_proc_cgroup_mount();
	OP_AUTO_FREE char *of_init = op_proc_read(1, "cgroup");
	struct stat root;

	return mount && !stat(mount, &root) && root.st_ino != ROOT_CGROUP_INODE && of_init &&
	       strstr(of_init, ":/..");
}

void opd_surroundings_warn(const struct opd_target *target, struct op_notifier notifier)
{
	if (geteuid() != 0 || opd_target_is_tasks(target))
		return;
	warn_of_capabilities(notifier);
	if (target->kind == OPD_TARGET_SYSTEM && sees_processes_of_hidden_cgroups())
		op_notify(
			notifier, OP_WARNING,
			"only this container's own cgroups are mounted, so others that exist already get no paths; mount the host's (docker run -v /sys/fs/cgroup:/sys/fs/cgroup:ro)");
}
