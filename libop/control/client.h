/*
 * Asking the daemon of a session folder to do something. Its socket is in that folder, and is
 * reached through the folder's descriptor, so the length of the path does not matter.
 */
#ifndef OP_CONTROL_CLIENT_H
#define OP_CONTROL_CLIENT_H

#include <sys/socket.h>
#include <sys/un.h>

#include "libop/control/message.h"

#define OP_CONTROL_SOCKET "oprofiled.sock"
#define OP_DAEMON_LOG "oprofiled.log" /* in samples/ */

struct sockaddr_un op_control_address(int session_dir_fd);

struct op_answer {
	struct op_reply reply;
	struct ucred daemon; /* as the kernel vouches; the pid is 0 in another namespace */
	struct op_buf packet;
};

void op_answer_deinit(struct op_answer *answer);
#define OP_AUTO_ANSWER OP_CLEANUP(op_answer_deinit) struct op_answer

/*
 * Sends a request and waits until it is done; after OP_COMMAND_SHUTDOWN, until the daemon has
 * gone. A reply that tells of a failure is an error. Fails with ESRCH if no daemon listens, or if
 * it ends without answering.
 */
OP_MUST_CHECK struct op_error *op_control_call(const char *session_dir,
					       const struct op_request *request,
					       struct op_answer *ret);

#endif
