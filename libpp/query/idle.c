/*
 * Which waits are those of threads that only ever idled. The recorder judges one window at a time,
 * so it also marks the middle of any wait that outlasts a window, and such a wait may be the very
 * thing that is sought. It is known by its ends: they lie in windows in which the thread worked,
 * and have the same stack.
 *
 * Threads are mostly stored only by name. The two busy threads of a pool must not bring back the 48
 * that are parked at the same place. So a stack's marked time is kept only if the threads of that
 * name that did work could have spent all of it.
 */
#include <math.h>

#include "libpp/query/internal.h"
#include "libpp/query/summary.h"

#define IDLE_LABEL "idle"
/* In threads: for the error of sampling, and for threads that start and end. */
#define SLACK 0.1
/* With less of one thread's time than this to show, the waiting is all that there is to tell. */
#define LEAST_WORK 0.5

/* The threads that a context stands for. A process has its pid only in windows where it is busy. */
struct crew {
	const char *application, *cgroup, *comm;
	int32_t tid;
	uint32_t zero;

	double working_ns;
};

struct spot {
	uint32_t crew;
	struct op_stack_node frame;

	bool has_worker;
	double marked_ns;
};

bool pp_is_marked_idle(const struct op_pack *pack, const struct op_count *count)
{
	const struct op_event_info *event = &pack->events.items[count->event];

	return pp_is_wait(event) &&
	       ((event->flags & PP_EVENT_IDLE) ||
		op_extra_label(pack->contexts.items[count->context].extra, IDLE_LABEL));
}

/* The kernel's frames may differ between a wait that goes on and one that has ended. */
static struct op_stack_node user_frame(const struct op_pack *pack, const struct op_count *count)
{
	struct op_stack_node frame = { count->callers, count->location };

	while (op_stack_is_node(frame.parent) &&
	       op_image_is_kernel(&pack->images.items[pack->locations.items[frame.location].image]))
		frame = op_pack_node(pack, frame.parent);
	return frame;
}

bool *pp_find_idle(const struct op_pack *pack, bool *ret_has_work)
{
	double on_ns = (double)OP_MAX(pp_coverage_of(pack).on_ns, 1), rest_ns = 0;
	OP_AUTO_FREE uint32_t *spot_ids = op_calloc(pack->counts.count, sizeof(*spot_ids));
	bool *is_idle = op_calloc(pack->counts.count, sizeof(*is_idle));
	OP_AUTO_TABLE(struct crew) crews = { 0 };
	OP_AUTO_TABLE(struct spot) spots = { 0 };

	for (uint32_t i = 0; i < pack->counts.count; i++) {
		const struct op_count *count = &pack->counts.items[i];
		const struct op_event_info *event = &pack->events.items[count->event];
		const struct op_context *who = &pack->contexts.items[count->context];
		uint32_t crew = op_table_id(&crews, working_ns,
					    { who->application, who->cgroup, who->comm, who->tid });

		is_idle[i] = pp_is_marked_idle(pack, count);
		if (!is_idle[i] && (event->flags & OP_EVENT_CLOCK))
			crews.items[crew].working_ns += (double)count->period;
		if (!pp_is_wait(event))
			continue;
		spot_ids[i] = op_table_id(&spots, has_worker, { crew, user_frame(pack, count) });
		if (is_idle[i])
			spots.items[spot_ids[i]].marked_ns += (double)count->period;
		else if (pp_state_of(event) != PP_RUNNABLE)
			spots.items[spot_ids[i]].has_worker = true;
	}
	for (uint32_t i = 0; i < pack->counts.count; i++) {
		const struct op_count *count = &pack->counts.items[i];
		const struct spot *spot = is_idle[i] ? &spots.items[spot_ids[i]] : NULL;

		if (spot && spot->has_worker)
			is_idle[i] = spot->marked_ns / on_ns >
				     ceil(crews.items[spot->crew].working_ns / on_ns) + SLACK;
		if (!is_idle[i] && (pack->events.items[count->event].flags & OP_EVENT_CLOCK))
			rest_ns += (double)count->period;
	}
	*ret_has_work = rest_ns >= LEAST_WORK * on_ns;
	return is_idle;
}
