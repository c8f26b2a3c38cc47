#include "libop/base/alloc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void op_out_of_memory(void)
{
	fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
	abort();
}

static void *checked(void *memory)
{
	if (!memory)
		op_out_of_memory();
	return memory;
}

void *op_malloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *op_calloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *op_realloc(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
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
