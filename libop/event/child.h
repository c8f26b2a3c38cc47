/*
 * A command that is forked but held before its exec, so that events can be opened on it first.
 * No shell is involved. It inherits the signal mask, limits and descriptors that its parent had
 * when it was created, so create it before blocking signals, opening files or starting threads.
 */
#ifndef OP_EVENT_CHILD_H
#define OP_EVENT_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "libop/base/user.h"
#include "libop/event/witness.h"

struct op_child {
	pid_t pid;
	char *path; /* the program, as found on PATH */
	int gate_fd; /* -1 once it is released */
	bool failed; /* its exec did */
	bool ended;
	int status; /* as waitpid() gives it, once it has ended */
	struct op_witness witness;
};

/* `argv` ends in NULL. The code of an error is ENOENT if there is no such command. */
OP_MUST_CHECK struct op_error *op_child_create(const char *const *argv, struct op_child **ret);
/* The same for root, with a command that is found and run as this user. NULL is ourselves. */
OP_MUST_CHECK struct op_error *op_child_create_as(const struct op_user *user,
						  const char *const *argv, struct op_child **ret);
/* A child that is still held ends without running. One that runs is left to run. */
void op_child_destroy(struct op_child *child);
OP_DEFINE_AUTO(op_child)

/* What makes an exec of `path` change this process's privileges, in words; or NULL. */
const char *op_program_privilege(const char *path);
/*
 * The kernel takes its events from a task whose exec changes its privileges, and nothing tells
 * their owner. This warns if the command's program is such a one.
 */
void op_child_warn_if_privileged(const struct op_child *child, struct op_notifier notifier);

/* Lets it exec, and returns when it has, or with the reason why it could not. */
OP_MUST_CHECK struct op_error *op_child_release(struct op_child *child);

/* Reaps it if it has ended, and returns whether it has. Call it on SIGCHLD. */
bool op_child_poll(struct op_child *child);

/*
 * Sets `ret` to the signals to block and wait for. With a command, they are SIGCHLD and all that
 * are passed on to it. With NULL, they are those that end a run, which under nohup SIGHUP does not.
 */
void op_child_signals(const struct op_child *child, sigset_t *ret);
/* Sees to it that the command has a signal that we got from `sender`, and has it only once. */
void op_child_pass_signal(struct op_child *child, int number, pid_t sender);

/* As a shell gives it: the exit status, or 128 and the signal. */
int op_child_exit_code(const struct op_child *child);
/* The same for an error of create or release: 127 if the command is missing, else 126. */
int op_child_error_exit_code(const struct op_error *error);

#endif
