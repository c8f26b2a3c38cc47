#include "daemon/collect/timeline.h"

#include "libop/base/clock.h"

#define LEAST_STEP_NS (250 * OP_MILLISECOND)

void opd_timeline_init(struct opd_timeline *timeline, uint64_t window_ns, int64_t wall_offset_ns)
{
	*timeline = (struct opd_timeline){ .window_ns = window_ns,
					   .wall_offset_ns = wall_offset_ns,
					   .window = OP_NONE };
}

static uint64_t wall_ns(const struct opd_timeline *timeline, uint64_t time_ns)
{
	uint64_t wall = time_ns + (uint64_t)timeline->wall_offset_ns;

	return wall > INT64_MAX ? 0 : wall;
}

uint64_t opd_timeline_second(const struct opd_timeline *timeline, uint64_t time_ns,
			     uint64_t *ret_end_ns)
{
	uint64_t wall = wall_ns(timeline, time_ns);

	*ret_end_ns = time_ns + OP_SECOND - wall % OP_SECOND;
	return wall / OP_SECOND;
}

static void end_window(struct opd_timeline *timeline, struct op_pack *pack, uint64_t time_ns)
{
	if (timeline->window == OP_NONE)
		return;

	struct op_span *window = &pack->windows.items[timeline->window];
	uint64_t end_ns = OP_MAX(time_ns, timeline->latest_ns);
	uint64_t end_wall_ns = wall_ns(timeline, OP_MIN(end_ns, timeline->window_end_ns));

	window->end_wall_ns = OP_MAX(end_wall_ns, window->start_wall_ns + 1);
	timeline->window = OP_NONE;
}

uint32_t opd_timeline_open(struct opd_timeline *timeline, struct op_pack *pack, uint64_t time_ns)
{
	uint64_t start_ns = timeline->since_ns ? OP_MIN(timeline->since_ns, time_ns) : time_ns;

	end_window(timeline, pack, time_ns);
	timeline->window_end_ns = UINT64_MAX;
	if (timeline->window_ns) {
		uint64_t past_ns = wall_ns(timeline, time_ns) % timeline->window_ns;

		if (time_ns > past_ns)
			start_ns = OP_MAX(start_ns, time_ns - past_ns);
		if (time_ns < INT64_MAX)
			timeline->window_end_ns = time_ns + timeline->window_ns - past_ns;
	}
	timeline->latest_ns = time_ns;
	/* Its end is set in place, so it must not be taken for an earlier one. */
	struct op_span window = { wall_ns(timeline, start_ns), UINT64_MAX };

	timeline->window =
		op_table_append(&pack->windows.untyped, &window, sizeof(window), sizeof(window));
	return timeline->window;
}

void opd_timeline_close(struct opd_timeline *timeline, struct op_pack *pack, uint64_t time_ns)
{
	end_window(timeline, pack, time_ns);
	if (timeline->sampling && time_ns > timeline->since_ns)
		op_pack_cover(pack, (struct op_span){ wall_ns(timeline, timeline->since_ns),
						      wall_ns(timeline, time_ns) });
	timeline->since_ns = OP_MAX(timeline->since_ns, time_ns);
}

void opd_timeline_set_sampling(struct opd_timeline *timeline, struct op_pack *pack, bool on,
			       uint64_t time_ns)
{
	if (on == timeline->sampling)
		return;
	if (on) {
		opd_timeline_close(timeline, pack, timeline->latest_ns);
		timeline->since_ns = time_ns;
	} else if (time_ns > timeline->since_ns) {
		/* The window stays open, for the samples that are still in the rings. */
		op_pack_cover(pack, (struct op_span){ wall_ns(timeline, timeline->since_ns),
						      wall_ns(timeline, time_ns) });
	}
	timeline->sampling = on;
}

void opd_timeline_set_offset(struct opd_timeline *timeline, struct op_pack *pack,
			     int64_t wall_offset_ns, uint64_t time_ns)
{
	uint64_t step_ns = (uint64_t)wall_offset_ns - (uint64_t)timeline->wall_offset_ns;

	if (OP_MIN(step_ns, -step_ns) < LEAST_STEP_NS)
		return;
	opd_timeline_close(timeline, pack, time_ns);
	timeline->wall_offset_ns = wall_offset_ns;
}
