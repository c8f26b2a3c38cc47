/*
 * waiter [LIBRARY]: waits for 600 ms in calls that fail with EINTR, while its children exit, and
 * while another thread loads the library. Fails if a call is interrupted, or its timeout is not
 * kept.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TIMEOUT_MS = 600, CHILDREN = 40 };

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int wait_in_epoll(void)
{
	struct epoll_event event;

	return epoll_wait(epoll_create1(0), &event, 1, TIMEOUT_MS);
}

static int wait_for_signal(void)
{
	static const struct timespec timeout = { 0, TIMEOUT_MS * 1000000L };
	sigset_t none;

	sigemptyset(&none);
	return sigtimedwait(&none, NULL, &timeout) < 0 && errno == EAGAIN ? 0 : -1;
}

/* A child exits every 200 ms, so a timeout that began anew each time would outlast them all. */
__attribute__((noinline)) void wait_beside_children(int (*call)(void))
{
	pid_t children[CHILDREN];

	for (int i = 0; i < CHILDREN; i++)
		if (!(children[i] = fork()))
			_exit(usleep(200000U * (unsigned)(i + 1)));

	long start = now_ms();

	if (call())
		err(1, "the call failed");
	if (now_ms() - start < TIMEOUT_MS)
		errx(1, "the timeout came early");
	if (waitpid(children[CHILDREN - 1], NULL, WNOHANG))
		errx(1, "the timeout came only after the last child");
	for (int i = 0; i < CHILDREN; i++)
		kill(children[i], SIGKILL);
	while (wait(NULL) > 0)
		continue;
}

static void *load(void *path)
{
	usleep(200000);
	return dlopen(path, RTLD_NOW);
}

static void do_nothing(int number)
{
	(void)number;
}

int main(int argc, char **argv)
{
	struct epoll_event event;
	pthread_t loader;

	if (argc > 1) {
		pthread_create(&loader, NULL, load, argv[1]);
		if (wait_in_epoll())
			err(1, "the call failed");
		return pthread_join(loader, NULL);
	}
	wait_beside_children(wait_in_epoll);
	wait_beside_children(wait_for_signal);
	/* A signal that is caught does interrupt. */
	signal(SIGCHLD, do_nothing);
	for (int tries = 0; tries < 20; tries++) {
		if (!fork())
			_exit(usleep(100000));
		if (epoll_wait(epoll_create1(0), &event, 1, 1000) < 0 && errno == EINTR)
			return 0;
	}
	errx(1, "a caught signal did not interrupt");
}
