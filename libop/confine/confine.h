/*
 * Confinement, for a privileged process that is about to parse files that any user can make. A
 * confined process cannot run a program, start a process, signal or trace another one, change a
 * file's mode or owner, or write anywhere but in the folders that it names and to the descriptors
 * that it already has. There is no way back. doc/security.md says what is left.
 *
 * Three mechanisms overlap: the capabilities go, seccomp allows only a list of system calls, and
 * Landlock, where the kernel has it, bounds the paths.
 */
#ifndef OP_CONFINE_CONFINE_H
#define OP_CONFINE_CONFINE_H

#include <stdbool.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"

enum op_reach {
	/* It reads every file and the kernel's addresses, and keeps the two capabilities for that.
	 */
	OP_READS_EVERYTHING,
	/* It reads what its user could with no capability. */
	OP_READS_AS_USER,
	/* It reads its folders, and what /proc and /sys show to a process with no capability. */
	OP_READS_ITS_FOLDER,
};

struct op_confinement {
	enum op_reach reach;
	/*
	 * Descriptors of the folders in which it may write. If one belongs to another user, as
	 * under sudo, the capabilities that ignore modes stay, and are bounded by the paths.
	 */
	int folder_fds[2];
	size_t folder_count;
	bool uses_network;
	bool shares_files; /* it is not root, and may change the group and mode of its own files */
};

/* Whether this process is root or has any capability, and so has something to guard. */
bool op_is_privileged(void);

/* The process must have one thread. What the kernel lacks is left out, with a warning if it
 * matters. */
OP_MUST_CHECK struct op_error *op_confine(const struct op_confinement *confinement,
					  struct op_notifier notifier);

#define OP_CAPABILITY(number) (UINT64_C(1) << (number))

/* Gives up all others for good, and sets no_new_privs. */
OP_MUST_CHECK struct op_error *op_keep_capabilities(uint64_t kept);

#endif
