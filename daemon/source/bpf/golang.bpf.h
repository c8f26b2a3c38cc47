/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds Go's current goroutine, with no knowledge of the program or its version.
 *
 * Go calls a goroutine a g and a thread an m. Each m has a g0, which stands for the thread's own
 * stack, where C and parts of the runtime run. The current g is in a register while Go's code runs,
 * and in a thread-local variable if the program has C. A word is taken for a g only if it leads to
 * an m whose g0 leads back to that m. The offsets are from runtime/runtime2.go.
 */
#ifndef OPD_SOURCE_BPF_GOLANG_BPF_H
#define OPD_SOURCE_BPF_GOLANG_BPF_H

#include "daemon/source/bpf/capture.bpf.h"

/* The program's own thread-local variables lie next to the thread pointer. */
#ifdef __TARGET_ARCH_x86
enum { GO_G_REGISTER = OPD_R14, GO_FIRST_SLOT = -8, GO_SLOT_STEP = -8 };
#else
enum { GO_G_REGISTER = 28, GO_FIRST_SLOT = 16, GO_SLOT_STEP = 8 };
#endif

enum {
	GO_SLOTS = 32,
	GO_M_OF_G = 48,
	GO_CURG_OF_M = 192,
	GO_CURG_OF_M_1_25 = 184,
	/* A program is searched at each of its first samples, and then now and again. */
	GO_EAGER_SEARCHES = 16,
	GO_SEARCH_INTERVAL = 256,
};

struct go_g {
	uint64_t stack_low, stack_high, unread[4], m;
	/*
	 * Where it goes on. Go 1.25 dropped a field, always 0 here, from before the link register.
	 */
	uint64_t sp, pc, self, context, lr_1_25, lr;
};

/* What is remembered of an address space. */
struct go_search {
	uint32_t misses;
	int16_t slot; /* from the thread pointer; 0 if it is not known */
	bool is_go;
};

/* 0 unless that is a g. */
OPD_INLINE uint64_t go_m_of(uint64_t g)
{
	uint64_t m = g > 0xffff && !(g & 7) ? opd_peek(g + GO_M_OF_G) : 0;

	return m && opd_peek(opd_peek(m) + GO_M_OF_G) == m ? m : 0;
}

OPD_INLINE void go_search(const struct opd_state *state, struct go_search *search)
{
	uint32_t misses = search->misses++;

	if (misses >= GO_EAGER_SEARCHES && misses % GO_SEARCH_INTERVAL && (misses & (misses - 1)))
		return;
	if (go_m_of(state->regs[GO_G_REGISTER]))
		search->is_go = true;
	for (int i = 0; i < GO_SLOTS; i++) {
		int slot = GO_FIRST_SLOT + i * GO_SLOT_STEP;

		if (go_m_of(opd_peek(state->thread_pointer + slot))) {
			search->slot = (int16_t)slot;
			search->is_go = true;
			return;
		}
	}
}

/* The thread's m, or 0. C may keep another thread's g in the register, so the variable is first. */
OPD_INLINE uint64_t go_find_m(const struct opd_state *state, struct go_search *search)
{
	if (!search->slot)
		go_search(state, search);
	if (!search->is_go)
		return 0;
	return go_m_of(search->slot && state->thread_pointer ?
			       opd_peek(state->thread_pointer + search->slot) :
			       state->regs[GO_G_REGISTER]);
}

/* The goroutine that an m is running, or working for. False if it has none. */
OPD_INLINE bool go_read_goroutine(uint64_t m, struct go_g *ret)
{
	return (opd_read(ret, sizeof(*ret), opd_peek(m + GO_CURG_OF_M)) && ret->m == m) ||
	       (opd_read(ret, sizeof(*ret), opd_peek(m + GO_CURG_OF_M_1_25)) && ret->m == m);
}

#endif
