/*
 * housed MODE MILLISECONDS [ARGUMENT...]: runs code from somewhere other than a plain file.
 *
 *	plain				main -> outer -> INNER, in this program
 *	memfd-program			the same, from a copy of this program in a memfd
 *	memfd-library LIBRARY		its outer(), from a copy in a memfd
 *	unlinked LIBRARY		the same, from the file, which is deleted once it is open
 *	late LIBRARY			the same, deleted a while after it is loaded, and run later
 *	inherited LIBRARY		the same, later still, by a fork whose parent has ended
 *	library LIBRARY			the same, from the file
 *	library-and-code LIBRARY	the same, with a page of anonymous code that is never run
 *	member CONTAINER OFFSET		a library whose entry is outer(), from within another file
 *	remapped LIBRARY [FILE]		its outer() for a while; then, twice as long, a loop that
 *					is moved there, from anonymous memory or from a new file
 *	remapped-caller LIBRARY		the same, but what is put there calls this program's outer()
 *	remapped-unused LIBRARY [FILE]	only the loop, at once
 *
 * With -DLIBRARY this is that library.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "burn.h"

#ifndef INNER
#define INNER inner
#endif

#ifndef SALT
#define SALT 1
#endif

#ifdef PADDED
void padding(void);
void padding(void)
{
	__asm__ volatile(".rept 256; nop; .endr");
}
#endif

static DEFINE_LOOP(INNER, 1)

	void outer(uint64_t count);
__attribute__((noinline)) void outer(uint64_t count)
{
	volatile char frame[96];

	frame[0] = SALT;
	INNER(count);
	frame[1] = frame[0];
}

#ifndef LIBRARY
static int open_or_die(const char *path, int flags)
{
	int fd = open(path, flags, 0700);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static int copy_to_memfd(const char *path)
{
	int fd = memfd_create("copy", 0);

	if (sendfile(fd, open_or_die(path, O_RDONLY), NULL, 1 << 30) <= 0)
		err(1, "sendfile");
	return fd;
}

static void *load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());
	return library;
}

static loop_fn outer_of(void *library)
{
	return (loop_fn)dlsym(library, "outer");
}

static loop_fn load_descriptor(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return outer_of(load(path));
}

/* As Android's loader maps a library from an APK. */
static loop_fn load_member(int fd, off_t offset)
{
	char *base = map(NULL, 1 << 24, PROT_NONE, MAP_PRIVATE, -1);
	const ElfW(Ehdr) *header = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, offset);
	const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);

	for (int i = 0; i < header->e_phnum; i++) {
		size_t skew = segments[i].p_vaddr % (size_t)getpagesize();

		if (segments[i].p_type == PT_LOAD &&
		    mmap(base + segments[i].p_vaddr - skew, segments[i].p_filesz + skew,
			 PROT_READ | (segments[i].p_flags & PF_X ? PROT_EXEC : 0),
			 MAP_PRIVATE | MAP_FIXED, fd,
			 offset + (off_t)(segments[i].p_offset - skew)) == MAP_FAILED)
			err(1, "mmap");
	}
	return (loop_fn)(base + header->e_entry);
}

/* Writes a function, with a frame pointer, that calls its second argument with its first. */
static void call_through(char *place, int64_t span_ns)
{
#if defined(__x86_64__)
	/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
	static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
#else
	/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #16; ret */
	static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd,
					 0xd65f03c0 };
#endif
	memcpy(place, code, sizeof(code));
	__builtin___clear_cache(place, place + sizeof(code));
	for (int64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + span_ns;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		((void (*)(uint64_t, loop_fn))place)(2000000, outer);
}

static void remap(int64_t span_ns, const char *library_path, const char *file, const char *mode)
{
	size_t size = (size_t)getpagesize();
	int fd = file ? open_or_die(file, O_RDWR | O_CREAT) : -1;

	if (file && ftruncate(fd, (off_t)size))
		err(1, "%s", file);

	char *page = map(NULL, size, READ_WRITE_RUN, file ? MAP_SHARED : MAP_PRIVATE, fd);
	void *library = load(library_path);
	char *code = (char *)outer_of(library);
	size_t skew = (uintptr_t)code % size;

	if (strcmp(mode, "remapped-unused") != 0) {
		burn((loop_fn)code, span_ns);
		usleep(300000);
	}
	dlclose(library);
	if (mremap(page, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code - skew) == MAP_FAILED)
		err(1, "mremap");
	if (!strcmp(mode, "remapped-caller"))
		call_through(code, 2 * span_ns);
	else
		burn(write_loop(code), 2 * span_ns);
}

static loop_fn find(const char *mode, char **arguments)
{
	if (!strcmp(mode, "memfd-library"))
		return load_descriptor(copy_to_memfd(arguments[0]));
	if (!strcmp(mode, "library-and-code"))
		map(NULL, 1, READ_WRITE_RUN, MAP_PRIVATE, -1);
	if (!strcmp(mode, "library") || !strcmp(mode, "library-and-code"))
		return outer_of(load(arguments[0]));
	if (!strcmp(mode, "member"))
		return load_member(open_or_die(arguments[0], O_RDONLY), atol(arguments[1]));
	if (!strcmp(mode, "unlinked")) {
		int fd = open_or_die(arguments[0], O_RDONLY);

		unlink(arguments[0]);
		return load_descriptor(fd);
	}
	if (!strcmp(mode, "late") || !strcmp(mode, "inherited")) {
		loop_fn loop = outer_of(load(arguments[0]));

		usleep(400000);
		unlink(arguments[0]);
		if (*mode == 'i' && fork())
			exit(0);
		usleep(*mode == 'i' ? 2600000 : 1200000);
		return loop;
	}
	return outer;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: housed MODE MILLISECONDS [ARGUMENT...]");

	int64_t span_ns = atoi(argv[2]) * MS;

	if (!strcmp(argv[1], "memfd-program")) {
		argv[1] = "plain";
		return fexecve(copy_to_memfd("/proc/self/exe"), argv, environ);
	}
	if (strstr(argv[1], "remapped"))
		remap(span_ns, argv[3], argv[4], argv[1]);
	else
		burn(find(argv[1], argv + 3), span_ns);
	return 0;
}
#endif
