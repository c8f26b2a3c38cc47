#include "daemon/service/server.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "libop/control/client.h"

/* Connections that have yet to send their request. */
#define MAX_CLIENTS 64

struct client {
	int fd;
	bool is_owner;
};

struct opd_server {
	struct opd_server_options options;
	int epoll_fd;
	int listen_fd;
	OP_VEC(struct client) clients; /* the oldest first */
};

/* A client takes whoever called listen() for the daemon, so the worker never does. */
static bool have_opener_listen(struct opd_door *door, int fd)
{
	struct opd_reply reply;

	opd_door_ask(door, &(struct opd_request){ OPD_OWN_LISTENER, .number = MAX_CLIENTS }, fd, 0,
		     &reply);
	return !reply.error;
}

static struct op_error *open_socket(struct opd_server *server)
{
	const struct opd_server_options *options = &server->options;
	int dir_fd = options->session_dir_fd;
	struct sockaddr_un address = op_control_address(dir_fd);
	OP_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* By edge, so that a client that cannot be accepted does not spin the loop. */
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.fd = fd };

	unlinkat(dir_fd, OP_CONTROL_SOCKET, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    fchmodat(dir_fd, OP_CONTROL_SOCKET, options->share_with_group ? 0660 : 0600, 0) ||
	    (options->share_with_group &&
	     fchownat(dir_fd, OP_CONTROL_SOCKET, (uid_t)-1, options->group, AT_SYMLINK_NOFOLLOW)) ||
	    !have_opener_listen(options->door, fd) ||
	    epoll_ctl(server->epoll_fd, EPOLL_CTL_ADD, fd, &event))
		return op_error_advise(
			op_error_errno("cannot make the control socket in the session folder"),
			"choose another with --session-dir");
	server->listen_fd = op_steal_fd(&fd);
	return NULL;
}

struct op_error *opd_server_create(const struct opd_server_options *options,
				   struct opd_server **ret)
{
	OP_AUTO(opd_server) *server = op_new(struct opd_server);

	server->options = *options;
	server->listen_fd = -1;
	server->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (server->epoll_fd < 0)
		return op_error_errno("cannot watch the control socket");
	OP_TRY(open_socket(server));
	*ret = op_steal(server);
	return NULL;
}

void opd_server_destroy(struct opd_server *server)
{
	if (!server)
		return;
	unlinkat(server->options.session_dir_fd, OP_CONTROL_SOCKET, 0);
	op_for_each (client, &server->clients)
		close(client->fd);
	op_vec_deinit(&server->clients);
	op_cleanup_close(&server->listen_fd);
	op_cleanup_close(&server->epoll_fd);
	free(server);
}

int opd_server_fd(const struct opd_server *server)
{
	return server->epoll_fd;
}

void opd_server_reply(int client_fd, struct op_reply reply, struct op_error *error)
{
	OP_AUTO_BUF packet = { 0 };

	if (error) {
		reply.code = error->code ? error->code : EIO;
		reply.message = error->message;
	}
	op_reply_encode(&reply, &packet);
	/* One packet always fits an empty connection; a client that has left needs none. */
	send(client_fd, packet.items, packet.count, MSG_DONTWAIT | MSG_NOSIGNAL);
	op_error_destroy(error);
}

void opd_server_answer(int client_fd, struct op_reply reply, struct op_error *error)
{
	opd_server_reply(client_fd, reply, error);
	close(client_fd);
}

static void refuse(int client_fd, struct op_error *error)
{
	opd_server_answer(client_fd, (struct op_reply){ 0 }, error);
}

static bool has_supplementary_group(int fd, gid_t group)
{
	OP_AUTO_FREE gid_t *groups = op_malloc(NGROUPS_MAX * sizeof(gid_t));
	socklen_t size = NGROUPS_MAX * sizeof(gid_t);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size))
		return false;
	for (size_t i = 0; i < size / sizeof(gid_t); i++)
		if (groups[i] == group)
			return true;
	return false;
}

/* Ends the server's care of a connection, and returns it. */
static struct client take_client(struct opd_server *server, size_t index)
{
	struct client client = server->clients.items[index];

	epoll_ctl(server->epoll_fd, EPOLL_CTL_DEL, client.fd, NULL);
	op_vec_splice(&server->clients, index, 1, 0);
	return client;
}

/* The group's idle connections go before the owner's, so that it cannot lock the owner out. */
static void evict_client(struct opd_server *server)
{
	size_t index = 0;

	while (index < server->clients.count && server->clients.items[index].is_owner)
		index++;
	refuse(take_client(server, index < server->clients.count ? index : 0).fd,
	       op_error_new(EAGAIN, "the daemon has too many clients; try again"));
}

static void admit(struct opd_server *server, int fd)
{
	const struct opd_server_options *options = &server->options;
	struct ucred peer = { .uid = (uid_t)-1, .gid = (gid_t)-1 };
	socklen_t size = sizeof(peer);
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);

	bool is_owner = peer.uid == 0 || peer.uid == getuid();

	if (!is_owner &&
	    !(options->share_with_group &&
	      (peer.gid == options->group || has_supplementary_group(fd, options->group)))) {
		op_notify(options->notifier, OP_DEBUG, "refused user %u", peer.uid);
		refuse(fd,
		       op_error_new(
			       EACCES,
			       "permission denied: the daemon is private; run this as root, or have its owner name a group of yours with opcontrol --group"));
	} else if (epoll_ctl(server->epoll_fd, EPOLL_CTL_ADD, fd, &event)) {
		refuse(fd, op_error_errno("the daemon cannot take a client"));
	} else {
		op_vec_push(&server->clients, { fd, is_owner });
		if (server->clients.count > MAX_CLIENTS)
			evict_client(server);
	}
}

/* Takes a few at a time, so that a flood of clients does not keep the loop from the rings. */
static void accept_clients(struct opd_server *server)
{
	struct epoll_event again = { .events = EPOLLIN | EPOLLET, .data.fd = server->listen_fd };

	for (int i = 0; i < MAX_CLIENTS / 8; i++) {
		int fd = accept4(server->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0)
			return;
		admit(server, fd);
	}
	epoll_ctl(server->epoll_fd, EPOLL_CTL_MOD, server->listen_fd, &again);
}

static void serve(struct opd_server *server, size_t index)
{
	uint8_t packet[OP_MAX_REQUEST_SIZE + 1];
	ssize_t size = recv(server->clients.items[index].fd, packet, sizeof(packet), 0);

	if (size < 0 && errno == EAGAIN)
		return;

	struct client client = take_client(server, index);
	struct op_request request = { 0 };
	struct op_error *error = op_request_decode(packet, size < 0 ? 0 : (size_t)size, &request);

	if (!error && !client.is_owner && request.command != OP_COMMAND_STATUS &&
	    request.command != OP_COMMAND_DUMP)
		error = op_error_new(
			EACCES,
			"permission denied: the session's group may only use --status and --dump; run --%s as root",
			op_command_name(request.command));
	if (error)
		refuse(client.fd, error);
	else
		server->options.handle(server->options.context, &request, client.fd);
}

void opd_server_work(struct opd_server *server)
{
	struct epoll_event events[MAX_CLIENTS / 4];
	int count = epoll_wait(server->epoll_fd, events, OP_ARRAY_SIZE(events), 0);

	for (int i = 0; i < count; i++) {
		size_t index = 0;

		while (index < server->clients.count &&
		       server->clients.items[index].fd != events[i].data.fd)
			index++;
		if (index < server->clients.count)
			serve(server, index);
		else if (events[i].data.fd == server->listen_fd)
			accept_clients(server);
	}
}

bool opd_server_maintain(struct opd_server *server)
{
	accept_clients(server);
	return !faccessat(server->options.session_dir_fd, OP_CONTROL_SOCKET, F_OK, 0) ||
	       errno != ENOENT;
}
