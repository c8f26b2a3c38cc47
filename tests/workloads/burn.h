/* Spending a known amount of CPU time, in a named function or in code that was copied somewhere. */
#ifndef WORKLOADS_BURN_H
#define WORKLOADS_BURN_H

#include <err.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define MS 1000000LL
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define READ_WRITE_RUN (PROT_READ | PROT_WRITE | PROT_EXEC)

/* Counts down from its argument. */
typedef void (*loop_fn)(uint64_t);

/* `seed` keeps the compiler from merging two of these. */
#define DEFINE_LOOP(name, seed)                                         \
	__attribute__((noinline)) void name(uint64_t count)             \
	{                                                               \
		for (; count; count--)                                  \
			__asm__ volatile("" : "+r"(count) : "r"(seed)); \
	}

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* Calls `loop` for at least this much of the thread's CPU time, and returns what it took. */
static inline int64_t burn(loop_fn loop, int64_t cpu_ns)
{
	int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), spent_ns;

	do
		loop(2000000);
	while ((spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) < cpu_ns);
	return spent_ns;
}

/* Writes a loop_fn at `place`. */
static inline loop_fn write_loop(void *place)
{
#if defined(__x86_64__)
	/* dec %rdi; jnz back; ret */
	static const uint8_t code[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#elif defined(__aarch64__)
	/* subs x0, x0, #1; b.ne back; ret */
	static const uint32_t code[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
#error "no machine code for this architecture"
#endif
	memcpy(place, code, sizeof(code));
	__builtin___clear_cache((char *)place, (char *)place + sizeof(code));
	return (loop_fn)place;
}

/* mmap() that ends the program if it fails. With no descriptor the memory is anonymous. */
static inline char *map(void *address, size_t size, int protection, int flags, int fd)
{
	void *memory = mmap(address, size, protection, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

#endif
