/* The system calls that a confined process may make. For this folder alone. */
#ifndef OP_CONFINE_SECCOMP_H
#define OP_CONFINE_SECCOMP_H

#include "libop/confine/confinement.h"

/* Every other call then fails with EPERM. Fails with ENOSYS if the kernel has no filters. */
OP_MUST_CHECK struct op_error *op_seccomp_restrict(const struct op_confinement *confinement,
						   bool has_landlock);

#endif
