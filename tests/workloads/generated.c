/*
 * generated MODE MILLISECONDS [FOLDER]: runs generated code, and announces it as a JIT would.
 *
 *	map, dump	one page as "first" for that long, then rewritten as "second" for twice that
 *	buffered-dump	the same, with the dump written only at exit
 *	buffered-map	two pages, with the map written only at exit
 *	moves		a dump in which "mover", with source lines, moves to another page half-way
 *	spoilt		a dump as Node.js 20 writes some, with stray bytes over a file's name
 *	spoilt-18	the same, as Node.js 18 does
 *	crowd		a dump of 200,000 functions, of which three run
 *	restless	a dump in which one address changes hands 60,000 times, beside "steady"
 *	garbled-map, garbled-dump	"first", among or before rubbish
 *	silent		no announcement; FOLDER is a command to run first, with the pid in $TARGET
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

enum { PAGE = 4096, CODE_SIZE = 16, LOAD = 0, MOVE = 1, LINES = 2 };

static FILE *file;
static int64_t span_ns;

static void put(uint64_t value, size_t size)
{
	fwrite(&value, size, 1, file);
}

static void open_map(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	file = fopen(path, "w");
	if (!file)
		err(1, "%s", path);
}

static void open_dump(const char *folder, uint32_t mark)
{
	char path[PAGE];

	snprintf(path, sizeof(path), "%s/jit-%d.dump", folder, getpid());
	file = fopen(path, "w+");
	if (!file)
		err(1, "%s", path);
	map(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file));
	put(0x4a695444 | 1ULL << 32, 8);
	put(40, 8);
	put((uint64_t)getpid() << 32 | mark, 8);
	put(clock_ns(CLOCK_MONOTONIC), 8);
	put(0, 8);
}

static void begin_record(unsigned type, size_t size)
{
	put(type, 4);
	put(16 + size, 4);
	put(clock_ns(CLOCK_MONOTONIC), 8);
}

static void announce(int is_dump, const char *code, const char *name)
{
	if (!is_dump) {
		fprintf(file, "%lx %x %s\n", (unsigned long)code, CODE_SIZE, name);
		return;
	}
	begin_record(LOAD, 40 + strlen(name) + 1 + CODE_SIZE);
	put((uint64_t)getpid() << 32 | getpid(), 8);
	put((uintptr_t)code, 8);
	put((uintptr_t)code, 8);
	put(CODE_SIZE, 8);
	put(0, 8);
	fwrite(name, strlen(name) + 1, 1, file);
	fwrite(code, CODE_SIZE, 1, file);
}

static void run(int is_dump, int is_buffered, char *code, const char *name, int spans)
{
	loop_fn loop = write_loop(code);

	announce(is_dump, code, name);
	if (!is_buffered)
		fflush(file);
	burn(loop, spans * span_ns);
}

static void moves(char *from, char *to)
{
	begin_record(LINES, 16 + 16 + sizeof("script.src"));
	put((uintptr_t)from, 8);
	put(1, 8);
	put((uintptr_t)from, 8);
	put(42, 8);
	fwrite("script.src", sizeof("script.src"), 1, file);
	run(1, 0, from, "mover", 1);
	begin_record(MOVE, 48);
	put((uint64_t)getpid() << 32 | getpid(), 8);
	put((uintptr_t)to, 8);
	put((uintptr_t)from, 8);
	put((uintptr_t)to, 8);
	put(CODE_SIZE, 8);
	put(0, 8);
	fflush(file);
	burn(write_loop(to), span_ns);
	burn(write_loop(from), span_ns); /* which is now nobody's */
}

static void spoilt(char *code, const char *name, int repeats)
{
	static const char path[] = "<&\4\0\0\0\0\0rubbish!ripts/a.js";

	begin_record(LINES, 16 + 2 * 16 + sizeof(path) + (repeats ? sizeof(path) : 2));
	put((uintptr_t)code, 8);
	put(2, 8);
	for (unsigned i = 0; i < 2; i++) {
		put((uintptr_t)code + 64 + i, 8);
		put(7 + i, 8);
		if (i && !repeats)
			put(0xff, 2);
		else
			fwrite(path, sizeof(path), 1, file);
	}
	run(1, 0, code, name, 1);
}

static void crowd(void)
{
	enum { COUNT = 200000 };
	char *code = map(NULL, (size_t)COUNT * CODE_SIZE, READ_WRITE_RUN, MAP_PRIVATE, -1),
	     name[32];

	for (size_t i = 0; i < COUNT; i++) {
		snprintf(name, sizeof(name), "f%zu", i);
		announce(1, code + i * CODE_SIZE, name);
	}
	fflush(file);
	for (size_t i = 0; i < COUNT; i += COUNT / 2 - 1)
		burn(write_loop(code + i * CODE_SIZE), span_ns);
}

static void restless(char *steady, char *changing)
{
	enum { CHANGES = 60000 };
	loop_fn loops[] = { write_loop(steady), write_loop(changing) };

	announce(1, steady, "steady");
	for (int i = 0; i < CHANGES; i++) {
		announce(1, changing, i % 2 ? "odd" : "even");
		fflush(file);
		loops[0](20000);
		loops[1](20000);
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	const char *mode = argv[1];
	char *code = map(NULL, 2L * PAGE, READ_WRITE_RUN, MAP_PRIVATE, -1), pid[16];
	int is_dump = !strstr(mode, "map"), is_buffered = !!strstr(mode, "buffered");

	span_ns = strtol(argv[2], NULL, 10) * MS;
	snprintf(pid, sizeof(pid), "%d", getpid());
	puts(pid);
	if (!strcmp(mode, "silent")) {
		setenv("TARGET", pid, 1);
		if (argc > 3 &&
		    system(argv[3]) != 0) /* NOLINT(cert-env33-c): the test's own command */
			return 1;
		burn(write_loop(code), span_ns);
		return 0;
	}
	if (is_dump)
		open_dump(argc > 3 ? argv[3] : ".", strstr(mode, "spoilt") ? 0xdeadbeef : 0);
	else
		open_map();
	if (!strcmp(mode, "moves")) {
		moves(code, code + PAGE);
	} else if (!strcmp(mode, "spoilt")) {
		spoilt(code, "JS:*own /home/user/my scripts/a.js:7:1", 1);
		spoilt(code + PAGE, "JS:*other /home/user/my scripts/b.js:7:1", 1);
	} else if (!strcmp(mode, "spoilt-18")) {
		spoilt(code, "JS:*own /home/user/my scripts/a.js:7", 0);
		spoilt(code + PAGE, "JS:*other /home/user/my scripts/b.js:7", 0);
	} else if (!strcmp(mode, "restless")) {
		restless(code, code + PAGE);
	} else if (!strcmp(mode, "crowd")) {
		crowd();
	} else if (strstr(mode, "garbled")) {
		if (!is_dump)
			fputs("not an entry\r\n\n12 zz\n", file);
		announce(is_dump, code, "first");
		fwrite("\1\0\0\0\1\0\0\0 rubbish, and no newline", 32, 1, file);
		fflush(file);
		burn(write_loop(code), span_ns);
	} else {
		run(is_dump, is_buffered, code, "first", 1);
		run(is_dump, is_buffered, code + (is_buffered && !is_dump ? PAGE : 0), "second", 2);
	}
	return 0;
}
