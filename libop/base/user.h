/* Acting as another user, for root. */
#ifndef OP_BASE_USER_H
#define OP_BASE_USER_H

#include <stdbool.h>
#include <sys/types.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"

struct op_user {
	char *name, *home, *shell;
	uid_t uid;
	gid_t gid;
	OP_VEC(gid_t) groups;
};

/* From a name, or else a number, that the system's accounts have. */
OP_MUST_CHECK struct op_error *op_user_create(const char *text, struct op_user **ret);
void op_user_destroy(struct op_user *user);
OP_DEFINE_AUTO(op_user)

/*
 * Takes the user's ids and groups for good, with no capability. Until it execs, the process cannot
 * be traced or read by that user, so what it holds open stays its own. False with errno set.
 */
OP_MUST_CHECK bool op_user_become(const struct op_user *user);
/* As access(), with the user's rights. The process must have one thread. */
int op_user_access(const struct op_user *user, const char *path, int mode);
/* Makes our environment describe the user, and neither root nor sudo. */
void op_user_set_environment(const struct op_user *user);

#endif
