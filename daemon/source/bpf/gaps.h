/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What skips.bpf.h counts on each CPU, and skips.c reads. */
#ifndef OPD_SOURCE_BPF_GAPS_H
#define OPD_SOURCE_BPF_GAPS_H

#include <stdint.h>

enum { OPD_BPF_PERIODS = 8, OPD_BPF_RUNS = 8 };

/* Stretches of two periods or more in which the program did not run. */
struct opd_bpf_gaps {
	uint64_t period; /* set by the recorder; the first that is 0 stands for any other */
	uint64_t even, uneven; /* how many were, and were not, a whole number of periods long */
	/* The samples due in the even ones, by how many of their two ends were in the target. */
	uint64_t samples[3];
};

/* The program's last run for an event. */
struct opd_bpf_run {
	uint64_t event, count;
	uint32_t idlings, was_wanted;
};

struct opd_bpf_cpu_gaps {
	struct opd_bpf_gaps gaps[OPD_BPF_PERIODS];
	struct opd_bpf_run runs[OPD_BPF_RUNS];
	uint32_t next_run;
	uint32_t idlings; /* changes whenever the CPU idles */
	uint8_t padding[56]; /* so that no two CPUs write to one cache line */
};

#endif
