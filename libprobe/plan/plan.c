#include "libprobe/plan/plan.h"

void pr_channels_deinit(struct pr_channel_vec *channels)
{
	op_for_each (channel, channels) {
		op_for_each (probe, &channel->probes)
			pr_spec_destroy(*probe);
		op_vec_deinit(&channel->probes);
		op_string_vec_deinit(&channel->excluded);
		pr_filter_destroy(channel->filter);
		pr_value_specs_deinit(&channel->weight);
		free(channel->name);
	}
	op_vec_deinit(channels);
}

void pr_plan_deinit(struct pr_plan *plan)
{
	op_for_each (probe, &plan->probes) {
		op_vec_deinit(&probe->images);
		op_vec_deinit(&probe->sites);
		op_error_destroy(probe->lack);
	}
	op_for_each (each, &plan->sites) {
		struct pr_site *site = *each;

		op_for_each (fetch, &site->fetches)
			op_vec_deinit(&fetch->ops);
		op_for_each (binding, &site->bindings) {
			op_vec_deinit(&binding->columns);
			op_vec_deinit(&binding->operands);
		}
		op_vec_deinit(&site->fetches);
		op_vec_deinit(&site->bindings);
		free(site);
	}
	op_vec_deinit(&plan->probes);
	op_vec_deinit(&plan->sites);
	op_vec_deinit(&plan->planned);
	op_interner_deinit(&plan->strings);
}

static const struct pr_instance *copy_of(const struct pr_place *place)
{
	return place->instance && place->instance->inlined ? place->instance : NULL;
}

bool pr_same_event(const struct pr_place *a, const struct pr_place *b)
{
	return a->kind == b->kind && a->line == b->line && copy_of(a) == copy_of(b) &&
	       (a->kind != PR_PLACE_USDT || a->label == b->label);
}

static bool passes(const struct pr_plan *plan, const struct pr_binding *binding,
		   const struct pr_value *slots)
{
	const struct pr_filter *filter = plan->channels->items[binding->channel].filter;
	struct pr_value operands[PR_MAX_VALUES];

	for (size_t i = 0; i < binding->operands.count; i++)
		operands[i] = slots[binding->operands.items[i]];
	return !filter || (binding->operands.count == pr_filter_operands(filter)->count &&
			   pr_filter_passes(filter, operands));
}

bool pr_plan_takes(const struct pr_plan *plan, const struct pr_site *site,
		   const struct pr_binding *binding, const struct pr_value *slots)
{
	/* If any earlier channel passes the hit, then one of them has taken it. */
	if (plan->channels->items[binding->channel].takes_rest)
		op_for_each (other, &site->bindings)
			if (other->channel < binding->channel &&
			    pr_same_event(&other->place, &binding->place) &&
			    passes(plan, other, slots))
				return false;
	return passes(plan, binding, slots);
}
