/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Copies the part of a user's stack that is in use. It goes a page at a time, because a page that
 * was never touched cannot be read from an interrupt. Each run of pages is sent as one piece.
 */
#ifndef OPD_SOURCE_BPF_STACK_BPF_H
#define OPD_SOURCE_BPF_STACK_BPF_H

#include "daemon/source/bpf/golang.bpf.h"
#include "daemon/source/bpf/kernel.bpf.h"
#include "daemon/source/bpf/members.bpf.h"
#include "daemon/source/bpf/signal.bpf.h"

enum {
	STEP_SIZE = 4096,
	/* A record of perf's has at most 64 KiB. */
	MAX_PIECE_SIZE = 15 * STEP_SIZE,
	/* Enough to get past an untouched array of 1 MiB. */
	MAX_STEPS = 272,
	MAX_SECOND_STEPS = 66,
	/* _start reads nothing above the count of arguments. */
	ABOVE_START_STACK = 16,
#ifdef __TARGET_ARCH_x86
	BELOW_SP = 0,
#else
	BELOW_SP = 16, /* Go keeps a frame's record there */
#endif
};

/* Its progress is kept here, where the verifier does not follow each value that it could have. */
struct copy {
	uint64_t addr, end, budget, used;
	uint64_t second_sp, second_top; /* of the stack that the thread came from; or 0 */
	bool passes_gaps, has_goroutine;
	struct opd_bpf_note note;
	uint8_t bytes[MAX_PIECE_SIZE];
};

/* By CPU. It is too large for a per-CPU map. */
OPD_MAP(copies, BPF_MAP_TYPE_ARRAY, uint32_t, struct copy, 1);

/* Once a note is lost no more are sent: those before it will be thrown away. */
OPD_INLINE void send_piece(void *context, struct copy *copy)
{
	uint64_t used = copy->used;

	barrier_var(used);
	if (used > MAX_PIECE_SIZE || !opd_send(context, &copy->note, used))
		copy->budget = 0;
	if (++copy->note.index >= OPD_BPF_MAX_PIECES - 3)
		copy->budget = 0;
	copy->note.addr = copy->addr;
	copy->used = 0;
}

/* False when it has finished. */
OPD_INLINE bool copy_step(void *context, struct copy *copy)
{
	uint64_t addr = copy->addr, used = copy->used, size = STEP_SIZE - addr % STEP_SIZE;

	if (size > copy->end - addr)
		size = copy->end - addr;
	if (size > copy->budget)
		size = copy->budget;
	barrier_var(size);
	barrier_var(used);
	if (!size || size > STEP_SIZE || used > MAX_PIECE_SIZE - STEP_SIZE)
		return false;
	copy->addr += size;
	if (opd_read(copy->bytes + used, size, addr)) {
		copy->budget -= size;
		copy->used += size;
		if (copy->used <= MAX_PIECE_SIZE - STEP_SIZE)
			return true;
	} else if (!copy->passes_gaps) {
		copy->end = copy->addr;
		return false;
	} else if (!copy->used) {
		copy->note.addr = copy->addr;
		return true;
	}
	send_piece(context, copy);
	return true;
}

/* `top` is 0 if it is not known. The first page that cannot be read is then taken for the end. */
OPD_INLINE void copy_stack(void *context, struct copy *copy, uint64_t sp, uint64_t top,
			   const int max_steps)
{
	uint64_t below = sp % STEP_SIZE >= BELOW_SP || top ? BELOW_SP : 0;

	copy->note.kind = OPD_BPF_NOTE_STACK;
	copy->note.is_cut = false;
	copy->note.sp = sp;
	copy->note.addr = copy->addr = sp - below;
	copy->end = top ?: ~0ULL;
	copy->passes_gaps = top;
	copy->used = 0;
	copy->budget = below +
		       (top - sp <= settings.whole_size ? settings.whole_size : settings.part_size);
	asm volatile("" ::: "memory");
#pragma nounroll
	for (int i = 0; i < max_steps && copy_step(context, copy); i++)
		asm volatile("" ::: "memory");
	copy->note.is_cut = copy->addr != copy->end;
	send_piece(context, copy);
}

/* C libraries put a thread's own variables at the top of its stack; but not the first thread's. */
OPD_INLINE uint64_t find_top(const struct task_struct *task, uint64_t sp, uint64_t thread_pointer)
{
	uint64_t start = task->mm->start_stack + ABOVE_START_STACK;
	bool is_first = task->pid == task->tgid && !(task->flags & PF_FORKNOEXEC);

	if (start - sp <= MAX_STEPS * STEP_SIZE)
		return start;
	return !is_first && thread_pointer - sp <= MAX_STEPS * STEP_SIZE ? thread_pointer : 0;
}

OPD_INLINE bool is_on_stack(const struct go_g *g, uint64_t addr)
{
	return addr >= g->stack_low && addr < g->stack_high;
}

OPD_INLINE uint64_t top_of(const struct task_struct *task, const struct opd_state *state,
			   const struct go_g *g, uint64_t sp)
{
	return is_on_stack(g, sp) ? g->stack_high : find_top(task, sp, state->thread_pointer);
}

/* For a thread of Go's that is on its own stack. `g` is zeroed if it has no goroutine. */
OPD_INLINE void send_goroutine(void *context, struct copy *copy, const struct go_g *g)
{
	struct opd_goroutine *goroutine = (void *)copy->bytes;
	uint64_t sp = is_on_stack(g, g->sp) ? g->sp : 0;

	*goroutine = (struct opd_goroutine){ g->pc, sp, g->lr_1_25 ?: g->lr, !g->m };
	copy->note.kind = OPD_BPF_NOTE_GOROUTINE;
	opd_send(context, &copy->note, sizeof(*goroutine));
	copy->note.index++;
	copy->second_sp = sp;
	copy->second_top = g->stack_high;
}

/* Returns how many notes it sent. */
OPD_INLINE uint8_t send_stacks(void *context, const struct task_struct *task,
			       const struct opd_state *state, struct go_search *search)
{
	struct copy *copy = bpf_map_lookup_elem(&copies, &(uint32_t){ bpf_get_smp_processor_id() });
	struct go_g *g = (void *)state->saved;
	uint64_t sp = state->regs[OPD_SP];

	if (!copy)
		return 0;

	uint64_t m = go_find_m(state, search);

	if (!m || !go_read_goroutine(m, g))
		*g = (struct go_g){ 0 };
	copy->note.index = 0;
	copy->second_sp = find_interrupted_sp(task, sp);
	if (copy->second_sp) {
		copy->end = task->sas_ss_sp + task->sas_ss_size;
		copy->second_top = top_of(task, state, g, copy->second_sp);
	} else {
		copy->end = top_of(task, state, g, sp);
	}
	copy->has_goroutine = m && !is_on_stack(g, sp) && !copy->second_sp;
	asm volatile("" ::: "memory");
	copy_stack(context, copy, sp, copy->end, MAX_STEPS);
	if (copy->has_goroutine)
		send_goroutine(context, copy, g);
	asm volatile("" ::: "memory");
	if (copy->second_sp)
		copy_stack(context, copy, copy->second_sp, copy->second_top, MAX_SECOND_STEPS);
	return copy->note.index;
}

#endif
