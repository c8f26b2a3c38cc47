/*
 * udp_flood MILLISECONDS: sends datagrams to a socket of its own, from CPU 0, and never reads them.
 */
#include <netinet/in.h>
#include <sched.h>
#include <stdlib.h>

#include "burn.h"

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + (argc > 1 ? atoi(argv[1]) : 1000) * MS;
	cpu_set_t first;

	CPU_ZERO(&first);
	CPU_SET(0, &first);
	if (sched_setaffinity(0, sizeof(first), &first) || bind(fd, (void *)&address, size) ||
	    getsockname(fd, (void *)&address, &size))
		err(1, "cannot set up");
	while (clock_ns(CLOCK_MONOTONIC) < end_ns)
		if (sendto(fd, "", 1, 0, (void *)&address, size) < 0)
			err(1, "sendto");
	return 0;
}
