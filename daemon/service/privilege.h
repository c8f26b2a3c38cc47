/*
 * Giving up what the daemon does not need. Capabilities belong to threads and are inherited, so
 * this comes before any thread is made. doc/security.md says what each one that stays is for.
 */
#ifndef OPD_SERVICE_PRIVILEGE_H
#define OPD_SERVICE_PRIVILEGE_H

#include <stdbool.h>

#include "libop/base/error.h"

struct opd_needs {
	bool to_give_to_group;
	bool to_write_as_other; /* the session folder's mode does not let our user write */
	bool to_attach_jvm;
};

/* Also forbids gaining privileges by exec, and core dumps, which would hold others' stacks. */
OP_MUST_CHECK struct op_error *opd_drop_privileges(const struct opd_needs *needs);

#endif
