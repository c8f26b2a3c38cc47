/*
 * faulting PAGES: takes a page fault on each of that many pages.
 * faulting --threads GATE PAGES...: the same in a thread for each number, which is named by it and
 * first reads a byte from the file GATE.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

#define MAX_THREADS 8

static int gate_fd;

static void fault(const char *pages)
{
	size_t page_size = sysconf(_SC_PAGESIZE), size = atoi(pages) * page_size;
	volatile char *memory = map(NULL, size, READ_WRITE, MAP_PRIVATE, -1);

	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += page_size)
		memory[at] = 1;
}

static void *fault_after_gate(void *pages)
{
	char go;

	if (read(gate_fd, &go, 1) != 1)
		err(1, "gate");
	fault(pages);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];

	if (argc == 2) {
		fault(argv[1]);
		return 0;
	}
	if (argc < 4 || argc > 3 + MAX_THREADS || (gate_fd = open(argv[2], O_RDONLY)) < 0)
		errx(2, "usage: faulting [--threads GATE] PAGES...");
	for (int i = 3; i < argc; i++) {
		/* A thread starts with its creator's name. */
		pthread_setname_np(pthread_self(), argv[i]);
		pthread_create(&threads[i - 3], NULL, fault_after_gate, argv[i]);
	}
	pthread_setname_np(pthread_self(), "faulting");
	for (int i = 3; i < argc; i++)
		pthread_join(threads[i - 3], NULL);
	return 0;
}
