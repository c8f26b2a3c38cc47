/*
 * The kernel walks its own stack, from the interrupt. A precise sample's address is from a little
 * before that (see skid.c), and belongs in the chain only where a frame is in the same function.
 */
#ifndef OPD_FRAMES_NATIVE_KERNEL_H
#define OPD_FRAMES_NATIVE_KERNEL_H

#include "daemon/host/host.h"

/* It starts zeroed, and is filled for the first sample that needs it. */
struct opd_kernel_functions {
	struct op_u64_vec starts; /* in order; empty if the host does not know them */
	bool is_read;
};

struct opd_kernel_callers {
	uint32_t first; /* in the chain; its length if none of it is of use */
	bool is_proved;
};

struct opd_kernel_callers opd_kernel_callers_of(struct opd_kernel_functions *functions,
						const struct opd_host *host, uint64_t recorded_addr,
						const uint64_t *chain, uint32_t chain_length);

#endif
