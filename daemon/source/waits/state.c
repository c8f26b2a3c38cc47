#include "daemon/source/waits/state.h"

#include "daemon/frames/native/arch.h"
#include "daemon/frames/native/regs.h"

/* Places in the kernel's pt_regs. */
enum { X86_CS = 17, ARM64_PSTATE = 33 };
enum { X86_32_BIT_CODE = 0x23, ARM64_32_BIT_MODE = 0x10 };

/* By perf's number of a register, its place in pt_regs. On arm64 they are the same. */
static const uint8_t x86_places[] = {
	10, 5, 11, 12, 13, 14, 4, 19, 16, [16] = 9, 8, 7, 6, 3, 2, 1, 0
};

void opd_wait_state_find_scheduler(struct opd_wait_state *state, const struct opd_host *host)
{
	state->scheduler = opd_kernel_find_range(host, "__sched_text_start", "__sched_text_end");
}

static bool is_scheduler(const struct opd_wait_state *state, uint64_t addr)
{
	return addr >= state->scheduler.start && addr < state->scheduler.end;
}

/*
 * The kernel gives the sweep a stack without the scheduler's functions, as in /proc/PID/stack, so
 * that the leaf says what is waited for. A thread's own stack is made to match: it begins with our
 * program, which the scheduler called.
 */
static uint32_t add_kernel_chain(struct opd_wait_state *state, const struct opd_wait_sample *seen)
{
	bool is_past_hook = seen->wait.phase != OPD_WAIT_ENDED || !state->scheduler.end;
	uint32_t length = 0;

	state->chain[length++] = (uint64_t)PERF_CONTEXT_KERNEL;
	for (size_t i = 0; i < OPD_WAIT_KERNEL_CHAIN && seen->kernel_chain[i]; i++) {
		if (is_scheduler(state, seen->kernel_chain[i]))
			is_past_hook = true;
		else if (is_past_hook)
			state->chain[length++] = seen->kernel_chain[i];
	}
	return length;
}

static uint64_t perf_register(const struct opd_wait_sample *seen, unsigned number)
{
	return seen->regs[OPD_NATIVE_MACHINE == EM_X86_64 ? x86_places[number] : number];
}

static bool is_32_bit(const struct opd_wait_sample *seen)
{
	return OPD_NATIVE_MACHINE == EM_X86_64 ? (uint16_t)seen->regs[X86_CS] == X86_32_BIT_CODE :
						 seen->regs[ARM64_PSTATE] & ARM64_32_BIT_MODE;
}

static void add_registers(struct opd_wait_state *state, const struct opd_wait_sample *seen,
			  struct opd_sample *ret)
{
	size_t count = 0;

	ret->user_abi = is_32_bit(seen) ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
	ret->user_regs_mask = opd_unwind_regs_mask();
	ret->user_regs = state->regs;
	for (uint64_t left = ret->user_regs_mask; left; left &= left - 1)
		state->regs[count++] = perf_register(seen, (unsigned)__builtin_ctzll(left));
}

uint64_t opd_wait_state_decode(struct opd_wait_state *state, const struct opd_wait_sample *seen,
			       struct opd_record *ret)
{
	const struct opd_arch *arch = opd_arch_find(OPD_NATIVE_MACHINE, PERF_SAMPLE_REGS_ABI_64);
	struct opd_sample *sample = &ret->sample;
	uint32_t length = add_kernel_chain(state, seen), kernel_length = length - 1;
	bool has_regs = seen->has_regs && arch;

	sample->setup = (struct opd_stack_setup){
		.max_callchain = (uint16_t)(kernel_length + OPD_WAIT_USER_CHAIN),
		.wants_user_regs = true,
		.is_unsampled = !kernel_length && !has_regs,
	};
	state->chain[length++] = (uint64_t)PERF_CONTEXT_USER;
	for (size_t i = 0; has_regs && i < OPD_WAIT_USER_CHAIN && seen->user_chain[i]; i++)
		state->chain[length++] = seen->user_chain[i];
	sample->callchain = state->chain;
	sample->callchain_length = length;
	if (has_regs) {
		add_registers(state, seen, sample);
		sample->ip = perf_register(seen, arch->perf_numbers[arch->pc]);
	}
	if (kernel_length) {
		ret->misc = PERF_RECORD_MISC_KERNEL;
		sample->ip = state->chain[1] - 1;
	}
	return has_regs ? perf_register(seen, arch->perf_numbers[arch->sp]) : 0;
}
