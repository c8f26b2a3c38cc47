/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What skips.bpf.h counts on each CPU, and skips.c reads. */
#ifndef OPD_SOURCE_BPF_GAPS_H
#define OPD_SOURCE_BPF_GAPS_H

#include <stdint.h>

enum {
	OPD_BPF_PERIODS = 8,
	OPD_BPF_RUNS = 8,
	OPD_GAP_JITTER_SHARE = 8, /* of a period */
	OPD_GAP_MAX_SKIPPED = 4096,
	/* Where samples are skipped at random, one gap in 3,000 is so many times the mean. */
	OPD_GAP_OUTLIER_FACTOR = 8,
	OPD_GAP_NEVER_OUTLIER = 16, /* samples */
};

/* Stretches of two periods or more in which the program did not run. */
struct opd_bpf_gaps {
	uint64_t period; /* set by the recorder; the first that is 0 stands for any other */
	uint64_t even, uneven; /* how many were, and were not, a whole number of periods long */
	/* The samples due in the even ones, by how many of their two ends were in the target. */
	uint64_t samples[3];
	/* The even ones since the start, and the samples due in them. */
	uint64_t all_even, all_samples;
};

/*
 * A quarter of all stalls are even by chance, and one may be as long as hundreds of skips. So a gap
 * that is far longer than the earlier ones is left out. It still raises their mean, and gaps that
 * keep being so long are believed.
 */
static inline __attribute__((always_inline)) void opd_bpf_count_gap(struct opd_bpf_gaps *gaps,
								    uint64_t length,
								    uint64_t period,
								    uint64_t wanted_ends)
{
	uint64_t jitter = period / OPD_GAP_JITTER_SHARE, skipped = (length + jitter) / period - 1;

	if ((length + jitter) % period > 2 * jitter || skipped > OPD_GAP_MAX_SKIPPED) {
		__sync_fetch_and_add(&gaps->uneven, 1);
		return;
	}

	uint64_t mean = gaps->all_even ? gaps->all_samples / gaps->all_even : 0;

	gaps->all_even++;
	gaps->all_samples += skipped;
	if (skipped > OPD_GAP_NEVER_OUTLIER + OPD_GAP_OUTLIER_FACTOR * mean)
		return;
	__sync_fetch_and_add(&gaps->even, 1);
	if (wanted_ends <= 2)
		__sync_fetch_and_add(&gaps->samples[wanted_ends], skipped);
}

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
