#include "opcontrol/optop/measure.h"

#include "libpp/query/waits.h"

struct measures OP_VEC_BODY(struct optop_measure);

static void list_measures(const struct op_pack *pack, struct measures *ret)
{
	struct optop_measure wall = { .name = PP_OFF_CPU_NAME };

	op_for_each (event, &pack->events) {
		wall.has_waits |= pp_is_wait(event);
		if (pp_is_cpu_clock(event) && !wall.event) {
			wall.name = PP_WALL_NAME;
			wall.event = event;
		}
	}
	if (wall.has_waits)
		op_vec_push(ret, wall);
	op_for_each (event, &pack->events)
		if (!pp_is_wait(event))
			op_vec_push(ret, { event->name, event });
	wall.shows_idle = true;
	if (wall.has_waits)
		op_vec_push(ret, wall);
}

uint32_t optop_measure_count(const struct op_pack *pack)
{
	OP_AUTO_FREE struct measures measures = { 0 };

	list_measures(pack, &measures);
	return (uint32_t)measures.count;
}

struct optop_measure optop_measure_at(const struct op_pack *pack, uint32_t index)
{
	OP_AUTO_FREE struct measures measures = { 0 };

	list_measures(pack, &measures);
	return measures.count ? measures.items[index % measures.count] :
				(struct optop_measure){ 0 };
}

bool optop_measure_takes(const struct optop_measure *measure, const struct op_event_info *event)
{
	const struct op_event_info *own = measure->event;

	if (pp_is_wait(event))
		return measure->has_waits;
	return own && !strcmp(event->name, own->name) && event->unit_mask == own->unit_mask &&
	       event->flags == own->flags;
}
