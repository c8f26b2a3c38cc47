/* Makes itself non-dumpable between calls of step(), and then starts a thread or a child. */
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sink;

__attribute__((noipa)) void step(void)
{
	sink++;
}

static void *idle(void *argument)
{
	return argument;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	step();
	prctl(PR_SET_DUMPABLE, 0);
	for (int i = 0; i < 3; i++) {
		if (!strcmp(mode, "threads") && !pthread_create(&thread, NULL, idle, NULL))
			pthread_join(thread, NULL);
		if (!strcmp(mode, "children") && !fork())
			_exit(0);
		wait(NULL);
		step();
	}
	return 0;
}
