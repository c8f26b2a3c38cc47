#include "libprobe/arm/closer.h"

enum { MAX_THREADS = 128, STACK_SIZE = 256 << 10 };

static void *close_one(void *argument)
{
	OP_AUTO_FREE int *fd = argument;

	close(*fd);
	return NULL;
}

static void make_room(struct pr_closer *closer)
{
	while (closer->threads.count && !(closer->threads.count < MAX_THREADS ?
						  pthread_tryjoin_np :
						  pthread_join)(closer->threads.items[0], NULL))
		op_vec_splice(&closer->threads, 0, 1, 0);
}

void pr_closer_take(struct pr_closer *closer, struct pr_fd_vec *fds)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	op_for_each (fd, fds) {
		int *copy = op_memdup(fd, sizeof(*fd));

		make_room(closer);
		if (pthread_create(&thread, &attributes, close_one, copy))
			close_one(copy);
		else
			op_vec_push(&closer->threads, thread);
	}
	pthread_attr_destroy(&attributes);
	op_vec_deinit(fds);
}

void pr_closer_deinit(struct pr_closer *closer)
{
	op_for_each (thread, &closer->threads)
		pthread_join(*thread, NULL);
	op_vec_deinit(&closer->threads);
}
