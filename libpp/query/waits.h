/*
 * Time off the CPU, as a report shows it. Waits are stored as three events, one for each kind. A
 * profile leaves them out unless they are asked for. It then gives them one column, alone or
 * with the CPU's clock, which is led by an event that is made for it and has no counts of its own.
 * Each count keeps its event, and so still says what the thread was doing.
 */
#ifndef PP_QUERY_WAITS_H
#define PP_QUERY_WAITS_H

#include "libop/store/pack.h"

#define PP_WALL_NAME "wall"
#define PP_OFF_CPU_NAME "off-cpu"

enum pp_time {
	PP_TIME_CPU, /* no waits, unless event: names them */
	PP_TIME_WALL,
	PP_TIME_STORED, /* every event as it is, for a copy or an account */
};

/* What becomes of the waits of threads that do nothing else. */
enum pp_idle {
	PP_IDLE_DEFAULT, /* as the next, unless a format knows better */
	PP_IDLE_AUTO, /* left out, unless there is little else */
	PP_IDLE_SHOW,
	PP_IDLE_HIDE,
};

/* As --idle takes them, from PP_IDLE_AUTO on. It ends with NULL. */
extern const char *const pp_idle_names[];

/* web/data.js lists these in the same order. */
enum pp_state { PP_ON_CPU, PP_ASLEEP, PP_UNINTERRUPTIBLE, PP_RUNNABLE, PP_STATE_COUNT };

/* Flags of the events that a profile makes. They are never stored. */
#define PP_EVENT_SUM (1U << 28) /* it leads a column of waits */
#define PP_EVENT_COPY (1U << 29) /* it repeats counts that another column has */
#define PP_EVENT_WITH_IDLE (1U << 30) /* its column is the one that keeps the idle threads */

/* A fleet has no labels on its contexts, and gives idle threads an event with this flag instead. */
#define PP_EVENT_IDLE (1U << 16)

/* Whose wait a stack is; see waiter.c. */
struct pp_waiter {
	struct op_stack_node end; /* a count's callers and location */

	struct op_stack_node own; /* the frame that the wait counts for */
	uint32_t call; /* the function that it waited in, or OP_NONE */
	bool is_for_lock; /* as their names say */
};

struct pp_waits {
	bool are_shown;
	struct op_u32_vec leaders; /* by event: the sum that it is part of, or OP_NONE */
	uint64_t idle_ns; /* of threads that only idled */
	uint64_t other_ns; /* all the rest of the column */
	bool hides_idle;
	OP_TABLE(struct pp_waiter) waiters;
};

static inline bool pp_is_wait(const struct op_event_info *event)
{
	return event->flags & OP_EVENT_WAIT;
}

static inline bool pp_is_cpu_clock(const struct op_event_info *event)
{
	return (event->flags & (OP_EVENT_CLOCK | OP_EVENT_WAIT | PP_EVENT_SUM)) == OP_EVENT_CLOCK;
}

static inline enum pp_state pp_state_of(const struct op_event_info *event)
{
	return !pp_is_wait(event)			   ? PP_ON_CPU :
	       event->unit_mask == OP_WAIT_RUNNABLE	   ? PP_RUNNABLE :
	       event->unit_mask == OP_WAIT_UNINTERRUPTIBLE ? PP_UNINTERRUPTIBLE :
							     PP_ASLEEP;
}

static inline uint64_t pp_state_unit_mask(enum pp_state state)
{
	return (1U << state) >> 1;
}

/* The word that event: takes, such as "runnable"; and what a report says, "waiting for a CPU". */
const char *pp_state_name(enum pp_state state);
const char *pp_state_description(enum pp_state state);

/*
 * Whether it is a wait of a thread that, as the recorder found, did next to nothing in that window.
 */
bool pp_is_marked_idle(const struct op_pack *pack, const struct op_count *count);

#endif
