/*
 * signalled: prints "ready", and then the number of each signal that it gets. It ends, with status
 * 5, only once a file called `stop` exists.
 */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void tell(int number)
{
	char line[] = { (char)('0' + number / 10), (char)('0' + number % 10), '\n' };

	if (write(STDOUT_FILENO, line, sizeof(line)) < 0)
		_exit(1);
}

int main(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM };

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		signal(numbers[i], tell);
	puts("ready");
	fflush(stdout);
	while (access("stop", F_OK))
		usleep(10000);
	return 5;
}
