/*
 * Allocation. Running out of memory is fatal, here and nowhere else, so none of these returns
 * NULL. Check a size that came from input against a limit before asking for it.
 */
#ifndef OP_BASE_ALLOC_H
#define OP_BASE_ALLOC_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#define OP_PRINTF(format_index, first_arg) __attribute__((format(printf, format_index, first_arg)))
#define OP_UNUSED __attribute__((unused))
#define OP_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define OP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define OP_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for comparison functions. */
#define OP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define OP_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

/* By how much the value exceeds the amount; 0 if it does not. */
static inline uint64_t op_excess(uint64_t value, uint64_t amount)
{
	return value > amount ? value - amount : 0;
}

/* Ends the program. For libraries whose own allocation failed. */
_Noreturn void op_out_of_memory(void);

/*
 * For a program that ends soon, and spends much of its time on page faults: keeps what is freed for
 * reuse, and asks for huge pages. It takes a few megabytes more.
 */
void op_alloc_favour_speed(void);

OP_ALLOCATES void *op_malloc(size_t size);
OP_ALLOCATES void *op_calloc(size_t count, size_t size);
OP_ALLOCATES void *op_realloc(void *memory, size_t count, size_t size);
OP_ALLOCATES void *op_memdup(const void *memory, size_t size);
OP_ALLOCATES char *op_strdup(const char *text);
OP_ALLOCATES char *op_strndup(const char *text, size_t max_length);
OP_ALLOCATES char *op_asprintf(const char *format, ...) OP_PRINTF(1, 2);
OP_ALLOCATES char *op_vasprintf(const char *format, va_list args) OP_PRINTF(1, 0);
/* Zeroed, and shared with forks. munmap() frees it. */
OP_ALLOCATES void *op_map_shared(size_t size);

/* One zeroed object. */
#define op_new(type) ((type *)op_calloc(1, sizeof(type)))

#endif
