/*
 * What the sampler opens on each CPU, worked out from its options with no system call: the
 * attributes, and the sizes of the rings.
 *
 * With stacks each event has a twin that takes none, and that writes to the flat ring. Only one of
 * the two is enabled at a time, so overload can cost stacks instead of samples.
 */
#ifndef OPD_SOURCE_PERF_PLAN_H
#define OPD_SOURCE_PERF_PLAN_H

#include "daemon/source/perf/options.h"
#include "daemon/source/perf/tracking.h"

enum opd_ring_kind { OPD_RING_TRACKING, OPD_RING_FLAT, OPD_RING_STACKS, OPD_RING_KINDS };

/* A header, then the counter's id, the address, the task, the time and the CPU. */
#define OPD_LEAST_SAMPLE_SIZE 48

/* One attribute, and so one stream of the pipeline. */
struct opd_spec {
	struct perf_event_attr attr;
	enum opd_ring_kind ring;
	uint32_t event; /* in the list; OP_NONE for tracking */
	const struct op_u32_vec *cpus; /* where it can be opened; NULL for anywhere */
	bool is_twin;
	/* A twin with stacks, which wakes a reader for each sample: see readers.h. */
	bool is_prompt;
	bool has_notes; /* the BPF source runs at its samples, and copies their stacks */
	uint32_t stream; /* these two once it has been declared */
	uint32_t pipeline_event;
};

/* What a plan depends on, beyond the options. */
struct opd_machine {
	struct opd_features features;
	size_t cpu_count;
	size_t page_size;
	uint16_t max_callchain;
	uint64_t regs_mask; /* 0 where stacks cannot be unwound from a copy */
	uint64_t extended_regs_mask; /* more, which the kernel refuses to its software events */
	bool knows_idle_routines; /* so the pipeline can tell idling from an idle CPU's work */
	bool has_bpf;
	bool has_priority; /* so the recorder waits less for a CPU */
	bool may_have_readers; /* where its events follow tasks */
	bool may_watch_cpus; /* for a command or a process too */
};

struct opd_plan {
	bool watches_cpus; /* or else its events follow tasks */
	bool has_prompt_twins;
	OP_VEC(struct opd_spec) specs; /* tracking comes first */
	size_t ring_sizes[OPD_RING_KINDS]; /* for each CPU; 0 for a ring that is not used */
	size_t least_sizes[OPD_RING_KINDS];
	uint64_t round_ns; /* between rounds, while there is reason to be brisk */
};

/*
 * Whether a family of tasks is better sampled by watching whole CPUs, whose periods run on from one
 * task to the next.
 */
bool opd_events_suit_cpus(const struct op_event_list *events);

void opd_plan_init(struct opd_plan *plan, const struct opd_sampler_options *options,
		   const struct opd_machine *machine);
void opd_plan_deinit(struct opd_plan *plan);

/* Halves the ring that can best spare it. False if none can. */
bool opd_plan_shrink(struct opd_plan *plan);

bool opd_attr_is_clock(const struct perf_event_attr *attr);
/* Events a sample, or 0 where the kernel keeps adjusting that. */
uint64_t opd_attr_fixed_period(const struct perf_event_attr *attr);

#endif
