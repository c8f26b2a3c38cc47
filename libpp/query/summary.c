#include "libpp/query/summary.h"

#include "libop/base/bisect.h"

struct pp_losses pp_losses_of(const struct op_pack *pack, uint32_t event)
{
	struct pp_losses losses = { .due = op_pack_total(pack, event, OP_STORED) };

	op_for_each (tally, &pack->account) {
		enum op_counter_class class = op_counter_class(tally->counter);

		if ((event == OP_NONE || tally->event == event) &&
		    (class == OP_CLASS_DROPPED || class == OP_CLASS_KERNEL))
			losses.lost += tally->value;
	}
	losses.due += losses.lost;
	losses.percent = losses.due ? 100.0 * (double)losses.lost / (double)losses.due : 0;
	return losses;
}

double pp_running_percent(const struct op_pack *pack, uint32_t event)
{
	uint64_t enabled_ns = op_pack_total(pack, event, OP_TIME_ENABLED_NS);
	uint64_t running_ns = op_pack_total(pack, event, OP_TIME_RUNNING_NS);

	return running_ns < enabled_ns ? 100.0 * (double)running_ns / (double)enabled_ns : 100;
}

size_t pp_coverage_after(const struct op_pack *pack, uint64_t wall_ns)
{
	return op_bisect(i, pack->coverage.count, pack->coverage.items[i].end_wall_ns <= wall_ns);
}

struct pp_coverage pp_coverage_within(const struct op_pack *pack, struct op_span span)
{
	struct pp_coverage coverage = { 0 };

	for (size_t i = pp_coverage_after(pack, span.start_wall_ns);
	     i < pack->coverage.count && pack->coverage.items[i].start_wall_ns < span.end_wall_ns;
	     i++) {
		const struct op_span *on = &pack->coverage.items[i];
		uint64_t start = OP_MAX(on->start_wall_ns, span.start_wall_ns);
		uint64_t end = OP_MIN(on->end_wall_ns, span.end_wall_ns);

		if (start >= end)
			continue;
		if (!coverage.on_ns)
			coverage.span.start_wall_ns = start;
		coverage.span.end_wall_ns = end;
		coverage.on_ns += end - start;
	}
	return coverage;
}

struct pp_coverage pp_coverage_of(const struct op_pack *pack)
{
	return pp_coverage_within(pack, (struct op_span){ 0, UINT64_MAX });
}
