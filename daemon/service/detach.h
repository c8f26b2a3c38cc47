/*
 * Becoming a daemon. The command that was run waits until its child is ready or has failed, so
 * that errors of start-up reach the user's terminal and the exit status.
 */
#ifndef OPD_SERVICE_DETACH_H
#define OPD_SERVICE_DETACH_H

#include "libop/base/error.h"

/* Closes what was inherited beyond the standard three, and opens those that are missing. */
void opd_tidy_descriptors(void);

/*
 * Forks. The child returns at once, in a session of its own, with a descriptor in `*ret_ready_fd`.
 * The parent returns later, with -1 there and its exit status in `*ret_status`.
 */
OP_MUST_CHECK struct op_error *opd_detach(int *ret_ready_fd, int *ret_status);
/* Puts /dev/null, which is open as `null_fd` unless that is -1, in place of the standard three. */
void opd_let_go_of_terminal(int null_fd);
/* Lets go of the terminal, and of the parent. */
void opd_detach_finish(int ready_fd);

/* Tells the service manager, if one started us, that sampling has begun: see sd_notify(3). */
void opd_tell_manager_ready(void);

#endif
