/* kernel_hash ALGORITHM MILLISECONDS: has the kernel hash zeros, in that algorithm's module. */
#include <linux/if_alg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "burn.h"

int main(int argc, char **argv)
{
	static char zeros[65536];
	struct sockaddr_alg address = { .salg_family = AF_ALG, .salg_type = "hash" };
	char digest[64];

	if (argc != 3)
		errx(2, "usage: kernel_hash ALGORITHM MILLISECONDS");
	snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", argv[1]);
	int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);

	if (algorithm < 0 || bind(algorithm, (struct sockaddr *)&address, sizeof(address)) < 0)
		err(1, "%s", argv[1]);
	int hash = accept(algorithm, NULL, NULL);

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < atoi(argv[2]) * MS)
		if (write(hash, zeros, sizeof(zeros)) < 0 || read(hash, digest, sizeof(digest)) < 0)
			err(1, "%s", argv[1]);
	return 0;
}
