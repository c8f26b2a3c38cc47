/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the stack that a signal interrupted, for a handler that runs on one from sigaltstack().
 *
 * The kernel saved the registers in a ucontext near the top of the handler's stack. How near
 * depends on the CPU's vector registers, so it is recognised by its uc_stack, which describes that
 * very stack. This decides only what is copied: the unwinder finds the ucontext by its own rules.
 */
#ifndef OPD_SOURCE_BPF_SIGNAL_BPF_H
#define OPD_SOURCE_BPF_SIGNAL_BPF_H

#include "daemon/source/bpf/capture.bpf.h"
#include "daemon/source/bpf/kernel.bpf.h"

/* uc_stack lies NEAREST bytes below the aligned top, or a multiple of ALIGNMENT further. */
enum {
#ifdef __TARGET_ARCH_x86
	SIGNAL_ALIGNMENT = 64,
	SIGNAL_NEAREST = 512 + 432,
	SP_AFTER_UC_STACK = 144,
#else
	SIGNAL_ALIGNMENT = 16,
	SIGNAL_NEAREST = 4560,
	SP_AFTER_UC_STACK = 416,
#endif
	SIGNAL_PLACES = 192,
};

/* 0 if the thread is on no such stack. */
OPD_INLINE uint64_t find_interrupted_sp(const struct task_struct *task, uint64_t sp)
{
	uint64_t low = task->sas_ss_sp, size = task->sas_ss_size;
	uint64_t place = (low + size) / SIGNAL_ALIGNMENT * SIGNAL_ALIGNMENT - SIGNAL_NEAREST;
	uint64_t uc_stack[3];

	if (sp - low >= size)
		return 0;
#pragma nounroll
	for (int i = 0; i < SIGNAL_PLACES; i++, place -= SIGNAL_ALIGNMENT) {
		bpf_probe_read_user(uc_stack, sizeof(uc_stack), (const void *)place);
		if (!((uc_stack[0] ^ low) | (uc_stack[2] ^ size)))
			return opd_peek(place + SP_AFTER_UC_STACK);
	}
	return 0;
}

#endif
