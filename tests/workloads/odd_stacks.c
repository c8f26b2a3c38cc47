/*
 * odd_stacks MODE MILLISECONDS: spends that much CPU time where unwind rules are wrong, missing, or
 * at the end of a stack that the program made itself.
 *
 *   shared      in a helper that lies under its caller's rule, which then finds a zero
 *   scratch     under a function that finds its frame from a register that calls may change
 *   bare        in a leaf that has no rule and pushes a register, called from a frame record
 *   generated   the same in anonymous memory
 *   nested      three deep in such code
 *   context     on a stack from makecontext()
 *   zero        on a stack whose first function was given 0 as its return address
 *   trampoline  on a stack whose first function is called by code with no rule
 *   untouched   under a large frame of which only the start has been used
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#define KEEP __attribute__((noinline, used))
/* After a call, so that it is no tail call. */
#define STAY() __asm__ volatile("" ::: "memory")
#define FUNCTION(name, body)                                                              \
	__asm__(".text; .p2align 4; .globl " #name "; .type " #name ", %function; " #name \
		": " body "; .size " #name ", . - " #name)

enum { TURNS = 1000000, STACK_SIZE = 1 << 16 };

void shares_rule(long turns), uses_scratch(long turns), bare(long turns), nested(long turns);
void enter_with_zero(void *top, void (*function)(void));
void enter_by_call(void *top, void (*function)(void));

#ifdef __aarch64__
FUNCTION(shares_rule,
	 ".cfi_startproc; stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32;"
	 ".cfi_offset 29, -32; .cfi_offset 30, -24; bl 1f; ldp x29, x30, [sp], #32; ret;"
	 "1: stp xzr, xzr, [sp, #-16]!; 2: subs x0, x0, #1; b.ne 2b; add sp, sp, #16; ret;"
	 ".cfi_endproc");
FUNCTION(counts, ".cfi_startproc; 1: subs x0, x0, #1; b.ne 1b; ret; .cfi_endproc");
FUNCTION(uses_scratch, ".cfi_startproc; str x30, [sp, #-16]!; mov x9, sp; .cfi_def_cfa 9, 16;"
		       ".cfi_offset 30, -16; sub x10, sp, #64; and sp, x10, #-64; bl counts;"
		       "mov sp, x9; ldr x30, [sp], #16; ret; .cfi_endproc");
FUNCTION(bare, "str x19, [sp, #-16]!; 1: subs x0, x0, #1; b.ne 1b; ldr x19, [sp], #16; ret");
FUNCTION(
	nested,
	"str x30, [sp, #-16]!; bl 1f; ldr x30, [sp], #16; ret;"
	"1: str x30, [sp, #-16]!; bl 2f; ldr x30, [sp], #16; ret; 2: subs x0, x0, #1; b.ne 2b; ret");
FUNCTION(enter_with_zero, "mov sp, x0; mov x30, #0; br x1");
FUNCTION(enter_by_call, "mov sp, x0; mov x29, #0; blr x1; brk #0");
#else
FUNCTION(shares_rule, ".cfi_startproc; push $0; .cfi_def_cfa_offset 16; call 1f; pop %rcx; ret;"
		      "1: dec %rdi; jnz 1b; ret; .cfi_endproc");
FUNCTION(counts, ".cfi_startproc; 1: dec %rdi; jnz 1b; ret; .cfi_endproc");
FUNCTION(uses_scratch, ".cfi_startproc; lea 8(%rsp), %r11; .cfi_def_cfa %r11, 0; sub $64, %rsp;"
		       "and $-64, %rsp; call counts; lea -8(%r11), %rsp; ret; .cfi_endproc");
FUNCTION(bare, "push %rbx; 1: dec %rdi; jnz 1b; pop %rbx; ret");
FUNCTION(nested, "push %rbx; call 1f; pop %rbx; ret; 1: push %rbx; call 2f; pop %rbx; ret;"
		 "2: dec %rdi; jnz 2b; ret");
FUNCTION(enter_with_zero, "mov %rdi, %rsp; push $0; jmp *%rsi");
FUNCTION(enter_by_call, "mov %rdi, %rsp; xor %ebp, %ebp; call *%rsi; ud2");
#endif

static long budget_ms;

static int has_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000 < budget_ms;
}

KEEP void hot(long turns)
{
	for (long i = 0; i < turns; i++)
		STAY();
}

KEEP void repeats(void (*function)(long))
{
	while (has_time())
		function(TURNS);
}

KEEP void fiber(void)
{
	repeats(hot);
	exit(0);
}

KEEP void leaves_untouched(void)
{
	char frame[24 * 1024];

	frame[0] = 0;
	repeats(hot);
	__asm__ volatile("" : : "r"(frame) : "memory");
}

static void *new_memory(int protection)
{
	return mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE | protection,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void run_in_context(void (*function)(void))
{
	static ucontext_t context;

	getcontext(&context);
	/* When arm64's kernel meets a fault, it loses the last bytes that it had read. */
	context.uc_stack = (stack_t){ .ss_sp = new_memory(0), .ss_size = STACK_SIZE - 512 };
	makecontext(&context, function, 0);
	setcontext(&context);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	const char *mode = argv[1];
	char *code = new_memory(PROT_EXEC), *top = (char *)new_memory(0) + STACK_SIZE;

	budget_ms = strtol(argv[2], NULL, 10);
	memcpy(code, (const void *)(strcmp(mode, "nested") ? bare : nested), 64);
	__builtin___clear_cache(code, code + 64);
	if (!strcmp(mode, "shared"))
		repeats(shares_rule);
	else if (!strcmp(mode, "scratch"))
		repeats(uses_scratch);
	else if (!strcmp(mode, "bare"))
		repeats(bare);
	else if (!strcmp(mode, "generated") || !strcmp(mode, "nested"))
		repeats((void (*)(long))code);
	else if (!strcmp(mode, "context"))
		run_in_context(fiber);
	else if (!strcmp(mode, "zero"))
		enter_with_zero(top, fiber);
	else if (!strcmp(mode, "trampoline"))
		enter_by_call(top, fiber);
	else
		run_in_context(leaves_untouched);
	return 0;
}
