/*
 * Which waits are those of threads that only ever idled. The recorder judges one window at a time,
 * so it also marks some waits that may be the very thing that is sought. Three kinds are taken
 * back:
 *
 *  - A wait for a lock, however long it lasts.
 *  - Those at a stack where most of the sleep was of threads at work. The marked rest is of the
 *    same threads, from before they got going.
 *  - A long wait of a thread that computed at another time. Threads are mostly stored only by name,
 *    and two busy ones in a pool must not bring back the 48 that are parked beside them. So this
 *    holds only if no more threads had that name than did work.
 */
#include <math.h>

#include "libpp/query/internal.h"
#include "libpp/query/summary.h"

#define IDLE_LABEL "idle"
/* In threads: for the error of sampling, and for threads that start and end. */
#define SLACK 0.1
/* The part of one thread's time from which running is more than housekeeping. */
#define LEAST_RUNNING 0.01
/* With less of one thread's time than this to show, the waiting is all that there is to tell. */
#define LEAST_WORK 0.5

/* The threads that a context stands for. A process has its pid only in windows where it is busy. */
struct crew {
	const char *application, *cgroup, *comm;
	int32_t tid;
	uint32_t zero;

	double running, unmarked, marked; /* in threads: time as a part of the whole recording */
};

struct spot {
	uint32_t crew;
	struct op_stack_node frame;

	double unmarked, marked; /* likewise, of its sleep */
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

struct census {
	const struct op_pack *pack;
	double on_ns;
	OP_TABLE(struct crew) crews;
	OP_TABLE(struct spot) spots;
};

static uint32_t crew_of(struct census *census, const struct op_count *count)
{
	const struct op_context *who = &census->pack->contexts.items[count->context];

	return op_table_id(&census->crews, running,
			   { who->application, who->cgroup, who->comm, who->tid });
}

static struct spot *spot_of(struct census *census, const struct op_count *count)
{
	struct spot key = { crew_of(census, count), user_frame(census->pack, count) };

	return op_table_row(&census->spots, unmarked, key);
}

static void add_count(struct census *census, const struct op_count *count)
{
	enum pp_state state = pp_state_of(&census->pack->events.items[count->event]);
	bool is_marked = pp_is_marked_idle(census->pack, count);
	double threads = (double)count->period / census->on_ns;
	uint32_t id = crew_of(census, count);
	struct crew *crew = &census->crews.items[id];

	*(is_marked ? &crew->marked : &crew->unmarked) += threads;
	if (state == PP_ON_CPU)
		crew->running += threads;
	if (state == PP_ASLEEP || is_marked) {
		struct spot *spot = spot_of(census, count);

		*(is_marked ? &spot->marked : &spot->unmarked) += threads;
	}
}

static bool is_taken_back(struct census *census, const struct op_count *count)
{
	const struct spot *spot = spot_of(census, count);
	const struct crew *crew = &census->crews.items[spot->crew];

	return spot->unmarked >= spot->marked ||
	       (crew->running >= LEAST_RUNNING &&
		crew->unmarked + crew->marked <= fmax(ceil(crew->unmarked - SLACK), 1) + SLACK);
}

bool *pp_find_idle(const struct pp_profile *profile, bool *ret_has_work)
{
	const struct op_pack *pack = profile->pack;
	struct census census = { pack, (double)OP_MAX(pp_coverage_of(pack).on_ns, 1) };
	bool *is_idle = op_calloc(pack->counts.count, sizeof(*is_idle));
	double rest_ns = 0;

	op_for_each (count, &pack->counts)
		if (pack->events.items[count->event].flags & OP_EVENT_CLOCK)
			add_count(&census, count);
	for (uint32_t i = 0; i < pack->counts.count; i++) {
		const struct op_count *count = &pack->counts.items[i];

		is_idle[i] = pp_is_marked_idle(pack, count) &&
			     !pp_profile_waiter(profile, count)->is_for_lock &&
			     !is_taken_back(&census, count);
		if (!is_idle[i] && (pack->events.items[count->event].flags & OP_EVENT_CLOCK))
			rest_ns += (double)count->period;
	}
	*ret_has_work = rest_ns >= LEAST_WORK * census.on_ns;
	op_table_deinit(&census.crews);
	op_table_deinit(&census.spots);
	return is_idle;
}
