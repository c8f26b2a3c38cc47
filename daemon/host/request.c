#include "daemon/host/request.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "libop/base/cleanup.h"

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

bool opd_message_send(int socket_fd, const void *message, size_t size, int fd)
{
	union control control = { .room = { 0 } };
	struct msghdr parts = { .msg_iov = &(struct iovec){ (void *)message, size },
				.msg_iovlen = 1 };
	ssize_t sent;

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		parts.msg_control = &control;
		parts.msg_controllen = sizeof(control);
	}
	while ((sent = sendmsg(socket_fd, &parts, MSG_NOSIGNAL)) < 0 && errno == EINTR)
		continue;
	return sent >= 0;
}

bool opd_message_receive(int socket_fd, void *ret, size_t size, int *ret_fd)
{
	union control control = { .room = { 0 } };
	/* There is room for one descriptor, and the kernel closes any more. */
	struct msghdr parts = { .msg_iov = &(struct iovec){ ret, size },
				.msg_iovlen = 1,
				.msg_control = &control,
				.msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t got;

	*ret_fd = -1;
	while ((got = recvmsg(socket_fd, &parts, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR)
		continue;
	if (got >= 0 && parts.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(ret_fd, CMSG_DATA(&control.header), sizeof(*ret_fd));
	if (got == (ssize_t)size && !(parts.msg_flags & MSG_TRUNC))
		return true;
	op_cleanup_close(ret_fd);
	errno = EPIPE;
	return false;
}
