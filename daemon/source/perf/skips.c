#include "daemon/source/perf/skips.h"

#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "daemon/source/bpf/gaps.h"

/* A quarter of all stalls are even by chance. */
enum { EVEN_BY_CHANCE = 4 };

struct opd_skips {
	struct opd_bpf_cpu_gaps *cpus; /* mapped */
	uint32_t cpu_count;
	uint32_t events[OPD_BPF_PERIODS]; /* a bit for each event that has that period */
	bool has_other_gaps[OPD_BPF_PERIODS];
};

struct opd_skips *opd_skips_create(const struct bpf_object *object)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(object, "gaps");
	struct opd_skips skips = { .cpu_count = bpf_map__max_entries(map) };

	skips.cpus = mmap(NULL, skips.cpu_count * sizeof(*skips.cpus), PROT_READ | PROT_WRITE,
			  MAP_SHARED, bpf_map__fd(map), 0);
	return skips.cpus == MAP_FAILED ? NULL : op_memdup(&skips, sizeof(skips));
}

void opd_skips_destroy(struct opd_skips *skips)
{
	if (skips)
		munmap(skips->cpus, skips->cpu_count * sizeof(*skips->cpus));
	free(skips);
}

/* The last stays 0, for periods that vary and for those that there is no room for. */
static size_t place_of(const uint64_t periods[OPD_BPF_PERIODS], uint64_t period)
{
	size_t place = 0;

	while (periods[place] && periods[place] != period)
		place++;
	return place;
}

void opd_skips_expect(struct opd_skips *skips, const struct opd_plan *plan, bool has_idle_gaps)
{
	uint64_t periods[OPD_BPF_PERIODS] = { 0 };

	op_for_each (spec, &plan->specs) {
		uint64_t period = opd_attr_fixed_period(&spec->attr);

		if (spec->event != OP_NONE && place_of(periods, period) < OPD_BPF_PERIODS - 1)
			periods[place_of(periods, period)] = period;
	}
	op_for_each (spec, &plan->specs) {
		const struct perf_event_attr *attr = &spec->attr;
		size_t place = place_of(periods, opd_attr_fixed_period(attr));

		if (spec->event == OP_NONE)
			continue;
		if (!attr->exclude_kernel)
			skips->events[place] |= 1U << spec->event;
		/* A clock counts on through what it is told not to sample. */
		skips->has_other_gaps[place] |=
			opd_attr_is_clock(attr) && (attr->exclude_kernel || attr->exclude_user ||
						    (attr->exclude_idle && has_idle_gaps));
	}
	for (uint32_t cpu = 0; cpu < skips->cpu_count; cpu++)
		for (size_t place = 0; place < OPD_BPF_PERIODS; place++)
			skips->cpus[cpu].gaps[place] = (struct opd_bpf_gaps){ periods[place] };
}

/* A few even gaps wait for more to come. */
static uint64_t take_skipped(struct opd_bpf_gaps *gaps)
{
	uint64_t even = __atomic_load_n(&gaps->even, __ATOMIC_RELAXED);
	uint64_t uneven = __atomic_load_n(&gaps->uneven, __ATOMIC_RELAXED);

	if (even > uneven && even <= uneven + EVEN_BY_CHANCE)
		return 0;
	__atomic_fetch_sub(&gaps->even, even, __ATOMIC_RELAXED);
	__atomic_fetch_sub(&gaps->uneven, uneven, __ATOMIC_RELAXED);

	uint64_t theirs = __atomic_exchange_n(&gaps->samples[0], 0, __ATOMIC_RELAXED);
	uint64_t mixed = __atomic_exchange_n(&gaps->samples[1], 0, __ATOMIC_RELAXED);
	uint64_t ours = __atomic_exchange_n(&gaps->samples[2], 0, __ATOMIC_RELAXED);

	if (even <= uneven)
		return 0;
	/* Gaps between the target and a stranger are shared out as the rest are. */
	return ours + (ours + theirs ? mixed * ours / (ours + theirs) : mixed / 2);
}

void opd_skips_take(struct opd_skips *skips, uint32_t cpu, uint64_t ret[OP_MAX_EVENTS])
{
	for (size_t place = 0; cpu < skips->cpu_count && place < OPD_BPF_PERIODS; place++) {
		uint32_t events = skips->has_other_gaps[place] ? 0 : skips->events[place];
		uint64_t skipped = take_skipped(&skips->cpus[cpu].gaps[place]);

		for (size_t event = 0; event < OP_MAX_EVENTS; event++)
			if (events >> event & 1)
				ret[event] = skipped / (uint64_t)__builtin_popcount(events);
	}
}
