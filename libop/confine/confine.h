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

#include "libop/confine/confinement.h"

/* Whether this process is root or has any capability, and so has something to guard. */
bool op_is_privileged(void);

/*
 * The process must have one thread. What the kernel lacks is left out, with a warning if it
 * matters.
 */
OP_MUST_CHECK struct op_error *op_confine(const struct op_confinement *confinement,
					  struct op_notifier notifier);

#define OP_CAPABILITY(number) (UINT64_C(1) << (number))

/* Gives up all others for good, and sets no_new_privs. */
OP_MUST_CHECK struct op_error *op_keep_capabilities(uint64_t kept);

#endif
