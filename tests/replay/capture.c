#include "tests/replay/capture.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>

#include "daemon/frames/native/regs.h"
#include "tests/replay/records.h"

enum { STACK_SIZE = 32768, MAX_REGS = 64 };

#define KEEP __attribute__((noinline))
#define STAY() __asm__ volatile("" ::: "memory")

/* A signal handler can be given nothing but globals. */
static struct {
	volatile sig_atomic_t is_full;
	uint64_t regs[MAX_REGS], ip;
	const uint64_t *stack_end;
	uint64_t stack[STACK_SIZE / 8];
	size_t stack_words;
} slot;

struct perf_event_attr capture_attr(void)
{
	struct perf_event_attr attr = replay_attr;

	attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = opd_unwind_regs_mask();
	return attr;
}

/* In perf's order. Returns the stack pointer. */
static uint64_t take_registers(const mcontext_t *machine)
{
#if defined(__x86_64__)
	static const int order[] = { REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
				     REG_RBP, REG_RSP, REG_RIP, REG_R8,	 REG_R9,  REG_R10,
				     REG_R11, REG_R12, REG_R13, REG_R14, REG_R15 };

	for (size_t i = 0; i < OP_ARRAY_SIZE(order); i++)
		slot.regs[i] = (uint64_t)machine->gregs[order[i]];
	slot.ip = (uint64_t)machine->gregs[REG_RIP];
	return (uint64_t)machine->gregs[REG_RSP];
#else
	for (size_t i = 0; i < 31; i++)
		slot.regs[i] = machine->regs[i];
	slot.regs[32] = slot.ip = machine->pc;
	return slot.regs[31] = machine->sp;
#endif
}

__attribute__((no_sanitize("address"))) static void take(int number OP_UNUSED,
							 siginfo_t *info OP_UNUSED, void *context)
{
	if (slot.is_full)
		return;

	uint64_t sp = take_registers(&((ucontext_t *)context)->uc_mcontext);
	const volatile uint64_t *word = (const uint64_t *)(uintptr_t)sp;

	for (slot.stack_words = 0; word < slot.stack_end && slot.stack_words < STACK_SIZE / 8;)
		slot.stack[slot.stack_words++] = *word++;
	slot.is_full = true;
}

static void find_stack_end(void)
{
	pthread_attr_t attributes;
	size_t size;
	void *start;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &start, &size);
	pthread_attr_destroy(&attributes);
	slot.stack_end = (const uint64_t *)((char *)start + size);
}

void capture_samples(void (*work)(void), size_t count, struct op_buf *ret)
{
	struct sigaction action = { .sa_sigaction = take, .sa_flags = SA_SIGINFO | SA_RESTART };
	struct perf_event_attr attr = capture_attr();

	find_stack_end();
	sigaction(SIGALRM, &action, NULL);
	for (size_t i = 0; i < count; i++) {
		slot.is_full = false;
		setitimer(ITIMER_REAL,
			  &(struct itimerval){ .it_value.tv_usec = 20 + (long)(i * 37 % 400) },
			  NULL);
		while (!slot.is_full)
			work();

		struct opd_record record = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
					     .pid = getpid(), .tid = getpid() };

		record.sample =
			(struct opd_sample){ .ip = slot.ip,
					     .weight = 1,
					     .user_abi = PERF_SAMPLE_REGS_ABI_64,
					     .user_regs_mask = attr.sample_regs_user,
					     .user_regs = slot.regs,
					     .user_stack = (const uint8_t *)slot.stack,
					     .user_stack_size = (uint32_t)slot.stack_words * 8 };
		replay_encode(&attr, &record, ret);
	}
}

KEEP static void spin(int turns)
{
	for (int i = 0; i < turns; i++)
		STAY();
}

KEEP static void recurse(int levels)
{
	if (levels)
		recurse(levels - 1);
	else
		spin(40000);
	STAY();
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void handle(int number)
{
	recurse(number);
	STAY();
}

void capture_hard_work(void)
{
	struct timespec now;
	char text[64];
	int numbers[300];

	for (int i = 0; i < 300; i++)
		numbers[i] = i * 7919 % 307;
	qsort(numbers, OP_ARRAY_SIZE(numbers), sizeof(*numbers), compare);
	signal(SIGUSR1, handle);
	raise(SIGUSR1);
	for (int i = 0; i < 100; i++) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		snprintf(text, sizeof(text), "%g", (double)now.tv_nsec);
	}
	recurse(60);
}
