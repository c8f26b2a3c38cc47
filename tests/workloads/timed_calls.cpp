// Calls whose number and length are known, and that end in every way that a call can. The first
// argument chooses which. A spin takes at least its time on any machine, and may take longer.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <thread>
#include <unistd.h>
#include <vector>

#define OPAQUE extern "C" __attribute__((noipa))

static long now_ns()
{
	timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

OPAQUE void spin(long microseconds)
{
	for (long end = now_ns() + 1000 * microseconds; now_ns() < end;)
		continue;
}

OPAQUE int serve(int request, const char *name, long microseconds)
{
	spin(microseconds);
	return request + static_cast<int>(std::strlen(name));
}

static volatile int sink;

OPAQUE void descend(int depth)
{
	spin(1000);
	if (depth > 1)
		descend(depth - 1);
	sink = depth;
}

static std::jmp_buf shelter;

enum { RETURNS, THROWS, JUMPS };

OPAQUE int risky(int how)
{
	if (how == THROWS)
		throw how;
	if (how == JUMPS)
		std::longjmp(shelter, 1);
	return how;
}

// When optimised, all of these end in a jump.
OPAQUE int forwards(int how)
{
	return risky(how);
}

OPAQUE int pong(int turns);

OPAQUE int ping(int turns)
{
	spin(1000);
	return turns ? pong(turns - 1) : 7;
}

OPAQUE int pong(int turns)
{
	return ping(turns);
}

OPAQUE int nap(unsigned microseconds)
{
	return usleep(microseconds);
}

OPAQUE int doze(unsigned microseconds)
{
	sink = 1;
	return nap(microseconds);
}

OPAQUE int quick(int n)
{
	if (n < 0)
		spin(-n);
	sink = n;
	return n;
}

OPAQUE void hang()
{
	std::puts("hanging");
	std::fflush(stdout);
	for (;;)
		if (pause() == 0)
			break;
	sink = 0;
}

// One call site for all, so that no return address tells one call from another.
OPAQUE void attempt(int (*function)(int), int how)
{
	if (setjmp(shelter))
		return;
	try {
		function(how);
	} catch (int) {
	}
}

static void break_off()
{
	for (int how : { THROWS, JUMPS }) {
		for (auto next : { forwards, risky }) {
			attempt(forwards, how);
			usleep(100000);
			attempt(next, RETURNS);
		}
	}
}

static void serve_in_threads()
{
	std::vector<std::thread> threads;

	threads.reserve(4);
	for (int i = 0; i < 4; i++)
		threads.emplace_back([] {
			for (int request = 0; request < 25; request++)
				serve(request, "thread", 500);
		});
	for (auto &thread : threads)
		thread.join();
}

// Prints each call's length by the program's own clock.
static void serve_unevenly()
{
	for (int request = 0; request < 100; request++) {
		long start = now_ns();

		serve(request, request == 42 ? "the slow one" : "plain",
		      request == 42 ? 300000 : 200);
		std::printf("%ld\n", now_ns() - start);
	}
}

OPAQUE void allocate_often()
{
	for (int i = 0; i < 1000; i++) {
		void *volatile block = std::malloc(16);

		std::free(block);
	}
}

OPAQUE void allocate_much()
{
	void *volatile block = std::malloc(1000000);

	std::free(block);
	block = std::calloc(1000, 2000);
	std::free(block);
	sink = 0;
}

int main(int, char **argv)
{
	auto is = [argv](const char *name) { return !std::strcmp(argv[1], name); };
	int (*volatile pointer)(unsigned) = nap;

	if (is("uneven"))
		serve_unevenly();
	if (is("threads"))
		serve_in_threads();
	if (is("recursion"))
		descend(10);
	if (is("broken"))
		break_off();
	if (is("tails"))
		sink = ping(4) + nap(2000) + doze(2000) + pointer(2000);
	for (int i = 0; is("flood") && i < std::atoi(argv[2]); i++)
		quick(i == 1000 ? -300000 : i);
	while (is("steady"))
		serve(0, "steady", 50);
	if (is("hang"))
		hang();
	if (is("allocate")) {
		allocate_often();
		allocate_much();
	}
	return 0;
}
