#include "libpp/page/slots.h"

#include "libop/store/span.h"

static int compare_windows(const void *left, const void *right, void *context)
{
	const struct op_span *windows = context;
	struct op_span a = windows[*(const uint32_t *)left], b = windows[*(const uint32_t *)right];

	return OP_COMPARE(a.start_wall_ns, b.start_wall_ns) ?:
		       OP_COMPARE(b.end_wall_ns, a.end_wall_ns);
}

static bool belongs(struct op_span slot, struct op_span window, uint64_t grain_ns)
{
	uint64_t middle_ns = op_span_middle(window);

	return middle_ns <= slot.end_wall_ns || middle_ns - slot.start_wall_ns < grain_ns;
}

struct pp_slots *pp_slots_create(const struct op_pack *pack, uint64_t grain_ns)
{
	struct pp_slots *slots = op_new(struct pp_slots);
	OP_AUTO_FREE struct op_u32_vec order = { 0 };

	slots->by_window = op_calloc(pack->windows.count, sizeof(*slots->by_window));
	for (uint32_t id = 0; id < pack->windows.count; id++)
		op_vec_push(&order, id);
	if (order.count)
		qsort_r(order.items, order.count, sizeof(*order.items), compare_windows,
			pack->windows.items);

	struct op_span open =
		order.count ? pack->windows.items[order.items[0]] : (struct op_span){ 0 };

	op_for_each (id, &order) {
		struct op_span window = pack->windows.items[*id];

		if (belongs(open, window, grain_ns)) {
			open = op_span_hull(open, window);
		} else {
			op_vec_push(&slots->spans, open);
			open.start_wall_ns = OP_MAX(window.start_wall_ns, open.end_wall_ns);
			open.end_wall_ns = window.end_wall_ns;
		}
		slots->by_window[*id] = (uint32_t)slots->spans.count;
	}
	op_vec_push(&slots->spans, open);
	return slots;
}

void pp_slots_destroy(struct pp_slots *slots)
{
	if (!slots)
		return;
	op_vec_deinit(&slots->spans);
	free(slots->by_window);
	free(slots);
}
