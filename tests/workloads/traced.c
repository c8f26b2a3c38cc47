/*
 * Things to put probes on. The first argument chooses what it does:
 *
 *	values		calls inspect() three times
 *	family		calls step() in itself, a thread, a child, and a child that execs
 *	steps COUNT	calls step() so many times
 *	forever		calls step() until the file "stop" exists, and then exits with 0
 *	load LIBRARY	loads it with every signal blocked, calls plugin_run(), and does so again
 *	open		opens a file whose name lies on a page that nothing has touched
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

struct point {
	short x, y;
};

struct shape {
	const char *name;
	char tag[8];
	struct point corners[2];
	struct shape *next;
	double area;
	int tilt : 5;
	unsigned shown : 1;
	union {
		long id;
	};
};

struct far_page {
	char before[1 << 18];
	char text[32];
	char after[1 << 18];
};

static const struct far_page constant = { .text = "/nonexistent/untouched" };
struct far_page untouched = { .text = "never read" };
int generation = 40;
volatile long sink;

static inline __attribute__((always_inline)) void note(long amount)
{
	sink += amount;
}

OPAQUE long inspect(struct shape *shape, int turn)
{
	long doubled = 2L * turn;

	/* A line without code. */
	note(doubled);
	sink += shape->id; /* the middle */
	note(doubled + 100);
	generation++;
	return -doubled;
}

OPAQUE long step(long n)
{
	sink += n;
	return n;
}

/* With optimisation, this ends in a tail call. */
OPAQUE long relay(long n)
{
	return step(n + 1);
}

OPAQUE long outer(long n)
{
	long result = relay(n);

	sink += result;
	return result;
}

static void *in_thread(void *argument)
{
	step(2);
	return argument;
}

static void in_children(char *program)
{
	pid_t pid = fork();

	if (!pid)
		_exit(step(3) != 3);
	waitpid(pid, NULL, 0);
	if (!posix_spawnp(&pid, program, NULL, NULL, (char *[]){ program, "steps", "1", NULL },
			  NULL))
		waitpid(pid, NULL, 0);
}

static int load(const char *path)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	for (int i = 1; i <= 2; i++) {
		void *library = dlopen(path, RTLD_NOW);

		if (!library)
			return 1;
		((void (*)(int))dlsym(library, "plugin_run"))(i);
		dlclose(library);
	}
	return 0;
}

int main(int argc, char **argv)
{
	struct shape inner = { .name = "inner" };
	struct shape shape = {
		"square", "four", { { 1, 2 }, { -3, 4 } }, &inner, 2.5, -7, 1, { 9 }
	};
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	for (int turn = 1; !strcmp(mode, "values") && turn <= 3; turn++)
		sink += inspect(&shape, turn) + outer(turn);
	for (long i = 0; !strcmp(mode, "steps") && i < strtol(argv[2], NULL, 10); i++)
		step(i);
	for (long i = 0; !strcmp(mode, "forever") && access("stop", F_OK); i++) {
		outer(i);
		usleep(2000);
	}
	if (!strcmp(mode, "family")) {
		step(1);
		pthread_create(&thread, NULL, in_thread, NULL);
		pthread_join(thread, NULL);
		in_children(argv[0]);
	}
	if (!strcmp(mode, "open"))
		return open(constant.text, O_RDONLY) >= 0;
	return !strcmp(mode, "load") ? load(argv[2]) : 0;
}
