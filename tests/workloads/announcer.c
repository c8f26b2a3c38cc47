/*
 * A runtime that knows only libopagent's published interface.
 *   announcer run      one page is "first" for a third of the time and then "second", with lines;
 *                      a forked child runs "of_child"; then the page runs after being unloaded
 *   announcer errors   checks what each function makes of bad arguments
 *   announcer threads  four threads with a handle each announce 2,000 functions each
 *   announcer sizes    checks that the dump never ends on a block boundary
 *   announcer closes   closes every descriptor, and checks that its own file stays empty
 * Each prints its pid.
 */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <opagent.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Counts its argument down to zero. */
#if defined(__x86_64__)
static const unsigned char loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#elif defined(__aarch64__)
static const uint32_t loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

static void run_for(void *code, clock_t milliseconds)
{
	for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
		((void (*)(long))code)(1000000);
}

static void run(op_agent_t agent)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t vma = (uintptr_t)page;

	memcpy(page, loop, sizeof(loop));
	__builtin___clear_cache(page, page + sizeof(loop));
	assert(!op_write_native_code(agent, "first", vma, NULL, sizeof(loop)));
	run_for(page, 200);
	assert(!op_unload_native_code(agent, vma));
	assert(!op_write_native_code(agent, "second", vma, loop, sizeof(loop)));
	assert(!op_write_debug_line_info(agent, loop, 1,
					 &(struct debug_line_info){ vma, 42, "script.toy" }));
	run_for(page, 400);
	if (!fork()) {
		assert(!op_write_native_code(agent, "of_child", vma, page, sizeof(loop)));
		run_for(page, 200);
		_exit(0);
	}
	wait(NULL);
	assert(!op_unload_native_code(agent, vma));
	run_for(page, 200);
}

#define assert_invalid(call) assert((errno = 0, (call) == -1 && errno == EINVAL))

static void errors(op_agent_t agent)
{
	struct debug_line_info line = { 4096, 1, NULL };

	assert(op_major_version() == 1 && op_minor_version() == 0);
	assert_invalid(op_close_agent(NULL));
	assert_invalid(op_write_native_code(NULL, "f", 4096, NULL, 1));
	assert_invalid(op_write_native_code(agent, NULL, 4096, NULL, 1));
	assert_invalid(op_write_debug_line_info(NULL, loop, 1, &line));
	assert_invalid(op_write_debug_line_info(agent, loop, 1, NULL));
	assert_invalid(op_unload_native_code(NULL, 4096));
	assert(!op_write_native_code(agent, "empty", 4096, loop, 0));
	assert(!op_write_debug_line_info(agent, loop, 0, NULL));
	assert(!op_write_debug_line_info(agent, loop, 1, &line));
	assert(!op_unload_native_code(agent, 4096));
}

static void *announce_many(void *base)
{
	op_agent_t agent = op_open_agent();

	for (uintptr_t i = 0; i < 2000; i++)
		assert(!op_write_native_code(agent, "many", (uintptr_t)base + i * 16, NULL, 16));
	assert(!op_close_agent(agent));
	return NULL;
}

static void threads(void)
{
	pthread_t ids[4];

	for (uintptr_t i = 0; i < 4; i++)
		assert(!pthread_create(&ids[i], NULL, announce_many, (void *)((i + 1) << 20)));
	for (int i = 0; i < 4; i++)
		pthread_join(ids[i], NULL);
}

/* Records of an odd size pass through every remainder. */
static void sizes(op_agent_t agent)
{
	char path[64];
	struct stat status;

	snprintf(path, sizeof(path), "/tmp/jit-%d.dump", getpid());
	for (int i = 0; i < 4096; i++) {
		assert(!op_write_native_code(agent, "ab", 4096, NULL, 16));
		assert(!stat(path, &status) && status.st_size % 4096);
	}
}

static void closes(op_agent_t agent)
{
	for (int fd = 3; fd < 64; fd++)
		close(fd);
	for (int fd = 3; fd < 64; fd++)
		assert(open("own", O_RDWR | O_CREAT, 0600) == fd);
	assert(!op_write_native_code(agent, "later", 4096, NULL, 16));
	assert(lseek(3, 0, SEEK_END) == 0);
}

int main(int argc, char **argv)
{
	op_agent_t agent = op_open_agent();

	assert(agent && argc == 2);
	if (!strcmp(argv[1], "run"))
		run(agent);
	else if (!strcmp(argv[1], "errors"))
		errors(agent);
	else if (!strcmp(argv[1], "threads"))
		threads();
	else if (!strcmp(argv[1], "sizes"))
		sizes(agent);
	else
		closes(agent);
	printf("%d\n", getpid());
	return op_close_agent(agent);
}
