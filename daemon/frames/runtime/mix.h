/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hash of the stamps that tell apart functions at one address. BPF includes this too. */
#ifndef OPD_FRAMES_RUNTIME_MIX_H
#define OPD_FRAMES_RUNTIME_MIX_H

#include <stdint.h>

static inline __attribute__((always_inline)) uint64_t opd_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
	return hash ^ hash >> 29;
}

#endif
