/* From what the BPF programs saw of a waiting thread to the fields of a sample. */
#ifndef OPD_SOURCE_WAITS_STATE_H
#define OPD_SOURCE_WAITS_STATE_H

#include "daemon/source/bpf/waits.h"
#include "daemon/track/kernel.h"

struct opd_wait_state {
	/* The kernel's functions that do the waiting, such as schedule(); 0 if not known. */
	struct opd_kernel_range scheduler;
	/* Of the last sample. */
	uint64_t regs[OPD_WAIT_REGS];
	uint64_t chain[OPD_WAIT_KERNEL_CHAIN + OPD_WAIT_USER_CHAIN + 2];
};

void opd_wait_state_find_scheduler(struct opd_wait_state *state, const struct opd_host *host);

/*
 * Fills in the address, chain and registers of a sample, which then points into `state`. Returns
 * the user's stack pointer, or 0.
 */
uint64_t opd_wait_state_decode(struct opd_wait_state *state, const struct opd_wait_sample *seen,
			       struct opd_record *ret);

#endif
