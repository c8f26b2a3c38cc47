/*
 * The daemon's end of the control socket. It never blocks on a client. The kernel says who each
 * peer is: root and the daemon's own user may ask anything, the session's group only for the
 * status and a dump, and others nothing, whatever the socket's mode has become.
 */
#ifndef OPD_SERVICE_SERVER_H
#define OPD_SERVICE_SERVER_H

#include <sys/types.h>

#include "daemon/host/door.h"
#include "libop/control/message.h"

struct opd_server_options {
	int session_dir_fd; /* borrowed; the caller holds the folder's lock */
	bool share_with_group;
	gid_t group;
	/* Is given each permitted request, and owns `client_fd` until it answers. */
	void (*handle)(void *context, const struct op_request *request, int client_fd);
	void *context;
	struct op_notifier notifier;
	struct opd_door *door; /* its opener is the process that clients take for the daemon */
};

struct opd_server;

/* Replaces a socket that a dead daemon left. */
OP_MUST_CHECK struct op_error *opd_server_create(const struct opd_server_options *options,
						 struct opd_server **ret);
/* Removes the socket. */
void opd_server_destroy(struct opd_server *server);
OP_DEFINE_AUTO(opd_server)

/* Readable when opd_server_work() has something to do. */
int opd_server_fd(const struct opd_server *server);
void opd_server_work(struct opd_server *server);
/* Takes clients that had to wait. False if the socket has been removed. */
bool opd_server_maintain(struct opd_server *server);

/* Sends `reply`, with `error` if there is one, which it destroys. For any thread. */
void opd_server_reply(int client_fd, struct op_reply reply, struct op_error *error);
/* The same, and closes the connection. */
void opd_server_answer(int client_fd, struct op_reply reply, struct op_error *error);

#endif
