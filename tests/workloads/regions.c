/*
 * regions [--stop] MILLISECONDS KIND...: puts code in each kind of memory, and runs each for that
 * much CPU time, in turns. Prints a line for each: the kind, its address, and its nanoseconds.
 * With --stop it stops itself between making the regions and running them.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <unistd.h>

#include "burn.h"

/* A whole number of pages on every machine. */
#define SIZE 0x10000UL
#define MAX_REGIONS 16
#define TURNS 5

DEFINE_LOOP(in_program, 1)

/* An address with a gap on each side, so that the kernel merges no two regions. */
static char *reserve(void)
{
	return map(NULL, 3 * SIZE, PROT_NONE, MAP_PRIVATE, -1) + SIZE;
}

static char *map_apart(int protection, int flags, int fd)
{
	return map(reserve(), SIZE, protection, flags | MAP_FIXED, fd);
}

/* Turns an aligned part of these 2 * SIZE bytes into code. */
static loop_fn protect_within(char *memory)
{
	char *aligned = memory + (-(uintptr_t)memory & (SIZE - 1));

	if (mprotect(aligned, SIZE, READ_WRITE_RUN))
		err(1, "mprotect");
	return write_loop(aligned);
}

static loop_fn in_memfd(void)
{
	int fd = memfd_create("code", 0);

	if (fd < 0 || ftruncate(fd, SIZE))
		err(1, "memfd");
	return write_loop(map_apart(READ_WRITE_RUN, MAP_SHARED, fd));
}

static loop_fn in_sysv(void)
{
	int id = shmget(IPC_PRIVATE, SIZE, 0700);
	void *memory = shmat(id, NULL, SHM_EXEC);

	if (shmctl(id, IPC_RMID, NULL) || memory == (void *)-1)
		err(1, "shmat");
	return write_loop(memory);
}

/* The kernel sends no record of the move. */
static loop_fn moved(void)
{
	void *code = write_loop(map_apart(READ_WRITE_RUN, MAP_PRIVATE, -1));

	code = mremap(code, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, reserve());
	if (code == MAP_FAILED)
		err(1, "mremap");
	return (loop_fn)code;
}

static loop_fn make(const char *kind, char *stack)
{
	if (!strcmp(kind, "program"))
		return in_program;
	/* As an X server with a loader of its own held its drivers. */
	if (!strcmp(kind, "drivers"))
		return write_loop(map((void *)0x40000000, 0x43e000, READ_WRITE_RUN,
				      MAP_PRIVATE | MAP_FIXED_NOREPLACE, -1) +
				  0x123450);
	if (!strcmp(kind, "mmap"))
		return write_loop(map_apart(READ_WRITE_RUN, MAP_PRIVATE, -1));
	if (!strcmp(kind, "mprotect"))
		return protect_within(map(NULL, 4 * SIZE, READ_WRITE, MAP_PRIVATE, -1) + SIZE);
	if (!strcmp(kind, "heap"))
		return protect_within(sbrk(2 * SIZE));
	if (!strcmp(kind, "stack"))
		return write_loop(stack);
	if (!strcmp(kind, "memfd"))
		return in_memfd();
	if (!strcmp(kind, "zero"))
		return write_loop(
			map_apart(READ_WRITE_RUN, MAP_PRIVATE, open("/dev/zero", O_RDWR)));
	if (!strcmp(kind, "shared"))
		return write_loop(map_apart(READ_WRITE_RUN, MAP_SHARED, -1));
	if (!strcmp(kind, "sysv"))
		return in_sysv();
	if (!strcmp(kind, "moved"))
		return moved();
	errx(2, "no kind of region is called %s", kind);
}

int main(int argc, char **argv)
{
	/* Link with -z execstack. The code has a page's distance from what the stack writes. */
	_Alignas(16) char stack[3 * 4096];
	int stop = argc > 1 && !strcmp(argv[1], "--stop"), count = argc - stop - 2;
	char **kinds = argv + stop + 2;
	long long spent_ns[MAX_REGIONS] = { 0 };
	loop_fn loops[MAX_REGIONS];

	if (count < 1 || count > MAX_REGIONS)
		errx(2, "usage: regions [--stop] MILLISECONDS KIND...");
	for (int i = 0; i < count; i++)
		loops[i] = make(kinds[i], stack + 6144);
	if (stop)
		raise(SIGSTOP);
	for (int turn = 0; turn < TURNS * count; turn++)
		spent_ns[turn % count] += burn(loops[turn % count], atoi(kinds[-1]) * MS / TURNS);
	for (int i = 0; i < count; i++)
		printf("%s %p %lld\n", kinds[i], (void *)loops[i], spent_ns[i]);
	return 0;
}
