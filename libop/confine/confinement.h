/* What a confined process may still do. */
#ifndef OP_CONFINE_CONFINEMENT_H
#define OP_CONFINE_CONFINEMENT_H

#include <stdbool.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"

enum op_reach {
	/*
	 * It reads every file and the kernel's addresses, and keeps the two capabilities for that.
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

#endif
