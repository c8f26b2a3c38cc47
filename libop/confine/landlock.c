#include "libop/confine/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

/* Each version of the interface adds rights, which the installed headers may be too old to have. */
enum {
	REFER_VERSION = 2,
	TRUNCATE_VERSION = 3,
	SCOPE_VERSION = 6,
};

#define ACCESS_REFER (UINT64_C(1) << 13)
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define SCOPE_SIGNAL (UINT64_C(1) << 1)

#define READING (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITING                                                          \
	(LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | \
	 LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR |  \
	 LANDLOCK_ACCESS_FS_MAKE_REG)
#define NEVER                                                          \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR |   \
	 LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | \
	 LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_SYM)

struct ruleset {
	uint64_t handled_access_fs, handled_access_net, scoped;
};

static bool allow(int ruleset_fd, int folder_fd, uint64_t rights)
{
	struct landlock_path_beneath_attr rule = { rights, folder_fd };

	return !syscall(SYS_landlock_add_rule, ruleset_fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static void allow_reading(int ruleset_fd, const char *path)
{
	OP_AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);

	allow(ruleset_fd, fd, READING);
}

bool op_landlock_restrict(const struct op_confinement *confinement)
{
	long version =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	uint64_t in_folders = WRITING | (confinement->reach == OP_READS_ITS_FOLDER ? READING : 0) |
			      (version >= REFER_VERSION ? ACCESS_REFER : 0) |
			      (version >= TRUNCATE_VERSION ? ACCESS_TRUNCATE : 0);
	struct ruleset ruleset = { .handled_access_fs = in_folders | NEVER,
				   .scoped = version >= SCOPE_VERSION ? SCOPE_SIGNAL : 0 };
	OP_AUTO_CLOSE int fd =
		(int)syscall(SYS_landlock_create_ruleset, &ruleset, sizeof(ruleset), 0);

	for (size_t i = 0; i < confinement->folder_count; i++)
		if (!allow(fd, confinement->folder_fds[i], in_folders))
			return false;
	if (confinement->reach == OP_READS_ITS_FOLDER) {
		allow_reading(fd, "/proc");
		allow_reading(fd, "/sys");
	}
	return fd >= 0 && !syscall(SYS_landlock_restrict_self, fd, 0);
}
