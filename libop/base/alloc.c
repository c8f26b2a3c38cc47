#include "libop/base/alloc.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Twice a huge page, and more than any of a recorder's tables at the usual rates. */
#define LARGE_SIZE (4 << 20)

/* Other threads may be at work, so no handler of exit() can be trusted. */
void op_out_of_memory(void)
{
	fprintf(stderr,
		"%s: out of memory; raise its memory limit or, for a report, choose fewer samples with since: and until:, image:, comm: or cgroup:\n",
		program_invocation_short_name);
	_exit(EXIT_FAILURE);
}

static void *checked(void *memory)
{
	if (!memory)
		op_out_of_memory();
	return memory;
}

/*
 * Faulting in a large table page by page takes longer than filling it. The advice covers the whole
 * block, since mremap() refuses one that it has split.
 */
static void *advised(void *memory, size_t size)
{
	if (size >= LARGE_SIZE) {
		size_t before = (uintptr_t)memory % (size_t)getpagesize();
		int saved = errno;

		madvise((char *)memory - before, before + malloc_usable_size(memory),
			MADV_HUGEPAGE);
		errno = saved;
	}
	return memory;
}

void op_alloc_favour_speed(void)
{
	enum { FIRST_HEAP_SIZE = 2 * LARGE_SIZE };

	mallopt(M_TRIM_THRESHOLD, 2 * FIRST_HEAP_SIZE);
	mallopt(M_MMAP_THRESHOLD, 2 * FIRST_HEAP_SIZE);
	/* The advice outlasts the block, and serves whatever takes its place. */
	free(op_realloc(NULL, FIRST_HEAP_SIZE, 1));
	mallopt(M_MMAP_THRESHOLD, LARGE_SIZE);
}

void *op_malloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *op_calloc(size_t count, size_t size)
{
	return advised(checked(calloc(count ? count : 1, size ? size : 1)), count * size);
}

void *op_realloc(void *memory, size_t count, size_t size)
{
	return advised(checked(reallocarray(memory, count ? count : 1, size ? size : 1)),
		       count * size);
}

void *op_memdup(const void *memory, size_t size)
{
	void *copy = op_malloc(size);

	return size ? memcpy(copy, memory, size) : copy;
}

char *op_strdup(const char *text)
{
	return checked(strdup(text));
}

char *op_strndup(const char *text, size_t max_length)
{
	return checked(strndup(text, max_length));
}

char *op_vasprintf(const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0)
		op_out_of_memory();
	return text;
}

char *op_asprintf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = op_vasprintf(format, args);
	va_end(args);
	return text;
}

void *op_map_shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	return checked(memory == MAP_FAILED ? NULL : memory);
}
