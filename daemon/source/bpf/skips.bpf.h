/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Notices the samples for which the kernel did not run the program: see skips.h. */
#ifndef OPD_SOURCE_BPF_SKIPS_BPF_H
#define OPD_SOURCE_BPF_SKIPS_BPF_H

#include "daemon/source/bpf/base.bpf.h"
#include "daemon/source/bpf/gaps.h"

enum {
	/* An interrupt may come later than a shorter period is long. */
	LEAST_PERIOD = 50000,
#ifdef __TARGET_ARCH_x86
	CONTEXT_PERIOD = 21, /* in struct bpf_perf_event_data, it follows so many registers */
#else
	CONTEXT_PERIOD = 34,
#endif
};

/* The loader makes it one for each CPU. */
OPD_SHARED_ARRAY(gaps, struct opd_bpf_cpu_gaps);

OPD_INLINE struct opd_bpf_cpu_gaps *own_gaps(void)
{
	return bpf_map_lookup_elem(&gaps, &(uint32_t){ bpf_get_smp_processor_id() });
}

/* The context is really a struct bpf_perf_event_data_kern, whose third word is the event. */
OPD_INLINE struct opd_bpf_run *last_run(void *context, struct opd_bpf_cpu_gaps *cpu)
{
	uint64_t words[3];

	bpf_probe_read_kernel(words, sizeof(words), context);
#pragma unroll
	for (int i = 0; i < OPD_BPF_RUNS; i++)
		if (cpu->runs[i].event == words[2])
			return &cpu->runs[i];

	struct opd_bpf_run *run = &cpu->runs[cpu->next_run++ % OPD_BPF_RUNS];

	*run = (struct opd_bpf_run){ .event = words[2], .count = ~0ULL };
	return run;
}

OPD_INLINE void count_gap(struct opd_bpf_cpu_gaps *cpu, uint64_t length, uint64_t period,
			  uint64_t wanted_ends)
{
	for (int i = 0; i < OPD_BPF_PERIODS; i++) {
		struct opd_bpf_gaps *found = &cpu->gaps[i];

		if (found->period && found->period != period)
			continue;
		opd_bpf_count_gap(found, length, period, wanted_ends);
		return;
	}
}

/* To be called at each run. `is_wanted` says that the running task is one of the target's. */
OPD_INLINE void count_skips(void *context, bool is_wanted)
{
	uint64_t period = ((const volatile uint64_t *)context)[CONTEXT_PERIOD];
	struct opd_bpf_cpu_gaps *cpu = own_gaps();
	struct bpf_perf_event_value now;

	if (!cpu || period < LEAST_PERIOD || bpf_perf_prog_read_value(context, &now, sizeof(now)))
		return;

	struct opd_bpf_run *run = last_run(context, cpu);

	if (now.counter > run->count && now.counter - run->count >= period + period / 2 &&
	    run->idlings == cpu->idlings)
		count_gap(cpu, now.counter - run->count, period,
			  (uint64_t)run->was_wanted + is_wanted);
	/* The timer of an idle CPU may be throttled from here on. */
	run->count = (uint32_t)bpf_get_current_pid_tgid() ? now.counter : ~0ULL;
	run->idlings = cpu->idlings;
	run->was_wanted = is_wanted;
}

#endif
