/*
 * Which session folder a command reads when it is not told. The user's own come first: operf's in
 * the working folder, then the one in opcontrol's settings, then the default. With none of those,
 * it is the service's history.
 */
#ifndef OP_CONTROL_CHOICE_H
#define OP_CONTROL_CHOICE_H

#include <stdbool.h>

#include "libop/base/error.h"
#include "libop/base/vec.h"

/*
 * Whether the user can read a session there whose name matches one of the globs, or with no globs
 * the current one, which a daemon that has yet to flush has too.
 */
bool op_session_dir_holds(const char *session_dir, const struct op_string_vec *sessions);

/* The folder for those sessions, which the caller frees. Tells of any that it passes over. */
char *op_session_dir_choose(const struct op_string_vec *sessions, struct op_notifier notifier);

#endif
