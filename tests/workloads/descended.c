/*
 * descended MODE MILLISECONDS: announces "announced" in a perf map, whose path it prints, and runs
 * it
 *
 *	child, grandchild	in such a process
 *	stopped			in a child, which first prints its pid and stops itself
 *	replaced		in a child, while the parent runs it and then puts "later"
 *				in its place
 *	own			in a child, which then puts "later" there, in a map of its own
 *	nobody			after dropping root
 *	unended			with no newline after its name
 *	cut			with a map that ends in mid-name on a block's edge, as a
 *				killed one does
 *	dual FILE		from a file that it writes through a second mapping
 *	dual-unlinked FILE	the same, with the file deleted and closed
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum { PAGE = 4096 };

static void announce(loop_fn code, const char *text, int width)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *file = fopen(path, "a");

	if (!file)
		err(1, "%s", path);
	fprintf(file, "%016lx 10 %*s", (unsigned long)code, width, text);
	fclose(file);
	dprintf(1, "%s\n", path);
}

static loop_fn map_twice(const char *path, int is_unlinked)
{
	int fd = open(path, O_RDWR | O_CREAT, 0700);

	if (fd < 0 || ftruncate(fd, PAGE) || (is_unlinked && unlink(path)))
		err(1, "%s", path);

	char *code = map(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd);

	usleep(20000);
	write_loop(map(NULL, PAGE, READ_WRITE, MAP_SHARED, fd));
	__builtin___clear_cache(code, code + PAGE);
	close(fd);
	return (loop_fn)code;
}

/* Returns in the child. */
static void descend(void)
{
	if (fork())
		exit(wait(NULL) < 0);
}

static void replace_under_child(loop_fn code, int64_t span_ns)
{
	burn(code, span_ns);
	usleep(300000);
	if (!fork()) {
		usleep(600000);
		return;
	}
	usleep(300000);
	announce(code, "later\n", 0);
	exit(wait(NULL) < 0);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: descended MODE MILLISECONDS [FILE]");

	const char *mode = argv[1];
	int64_t span_ns = atoi(argv[2]) * MS;
	loop_fn code = argc > 3 ? map_twice(argv[3], !strcmp(mode, "dual-unlinked")) :
				  write_loop(map(NULL, PAGE, READ_WRITE_RUN, MAP_PRIVATE, -1));

	if (!strcmp(mode, "cut"))
		announce(code, "announ", PAGE - 20);
	else
		announce(code, strcmp(mode, "unended") ? "announced\n" : "announced", 0);
	if (!strcmp(mode, "nobody") && (setgid(65534) || setuid(65534)))
		err(1, "setuid");
	if (!strcmp(mode, "grandchild"))
		descend();
	if (strstr(mode, "child") || !strcmp(mode, "own") || !strcmp(mode, "stopped"))
		descend();
	if (!strcmp(mode, "stopped")) {
		dprintf(2, "%d\n", getpid());
		raise(SIGSTOP);
	}
	if (!strcmp(mode, "replaced"))
		replace_under_child(code, span_ns);
	burn(code, span_ns);
	if (!strcmp(mode, "own")) {
		usleep(300000);
		announce(code, "later\n", 0);
		burn(code, span_ns);
	}
	return 0;
}
