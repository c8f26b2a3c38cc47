#include "libpp/query/stack.h"

/* A location's frames as the profile shows them: the innermost first. */
static const struct pp_frame *frames_at(const struct pp_profile *profile, uint32_t location,
					uint32_t *ret_count)
{
	const struct pp_place *place = &profile->names->places.items[location];

	*ret_count = profile->inlined ? place->frame_count : 1;
	return &profile->names->frames.items[place->first_frame + place->frame_count - *ret_count];
}

static void push_steps(struct pp_stack *stack, const struct pp_profile *profile, uint32_t location)
{
	uint32_t count;
	const struct pp_frame *frames = frames_at(profile, location, &count);

	for (uint32_t i = 0; i < count; i++)
		op_vec_push(&stack->steps, { location, frames[i].function, &frames[i] });
}

void pp_stack_fill(struct pp_stack *stack, const struct pp_profile *profile,
		   const struct op_count *count)
{
	uint32_t node = count->callers;

	stack->steps.count = 0;
	push_steps(stack, profile, count->location);
	for (; op_stack_is_node(node); node = profile->pack->stacks.items[node].parent)
		push_steps(stack, profile, profile->pack->stacks.items[node].location);
	stack->truncated = node == OP_STACK_CUT;
}

/* `known` holds the path node of each stack node so far. */
static uint32_t extend(struct pp_paths *paths, const struct pp_profile *profile,
		       const uint32_t *known, struct op_stack_node call)
{
	uint32_t node = op_stack_is_node(call.parent) ? known[call.parent] : OP_NONE, count;
	const struct pp_frame *frames = frames_at(profile, call.location, &count);

	if (call.parent == OP_STACK_CUT)
		node = op_set_id(&paths->nodes, { OP_NONE, PP_TRUNCATED });
	while (count--)
		node = op_set_id(
			&paths->nodes,
			{ node, profile->identity.functions.items[frames[count].function] });
	return node;
}

#define LOOKAHEAD 8L

/* Fetches what extend() will need for a later call: first its place, then its slot. */
static void prefetch(const struct pp_paths *paths, const struct pp_profile *profile,
		     const uint32_t *known, struct op_stack_node near, struct op_stack_node far)
{
	uint32_t function = profile->names->places.items[near.location].function;
	struct pp_path_node key = { op_stack_is_node(near.parent) ? known[near.parent] : OP_NONE,
				    profile->identity.functions.items[function] };

	__builtin_prefetch(&profile->names->places.items[far.location]);
	if (op_stack_is_node(far.parent))
		__builtin_prefetch(&known[far.parent]);
	op_table_prefetch_slot(&paths->nodes.untyped, &key, sizeof(key));
}

static struct op_stack_node call_of(const struct op_count *count)
{
	return (struct op_stack_node){ count->callers, count->location };
}

struct pp_paths *pp_paths_create(const struct pp_profile *profile)
{
	const struct op_pack *pack = profile->pack;
	struct pp_paths *paths = op_new(struct pp_paths);
	OP_AUTO_FREE uint32_t *known = op_calloc(pack->stacks.count, sizeof(*known));

	for (uint32_t id = 0; id < pack->stacks.count; id++)
		known[id] = extend(paths, profile, known, pack->stacks.items[id]);
	op_table_expect(&paths->paths, pack->counts.count / 2);
	op_for_each (count, &pack->counts) {
		if (pack->counts.items + pack->counts.count - count > 2 * LOOKAHEAD)
			prefetch(paths, profile, known, call_of(count + LOOKAHEAD),
				 call_of(count + 2 * LOOKAHEAD));

		uint32_t node = extend(paths, profile, known, call_of(count));
		struct pp_path *path = op_table_row(
			&paths->paths, amount,
			{ count->window, count->event, count->context, node, { 0, 0 } });

		pp_amount_add(&path->amount, pp_amount_of(count));
	}
	return paths;
}

void pp_paths_destroy(struct pp_paths *paths)
{
	if (!paths)
		return;
	op_table_deinit(&paths->nodes);
	op_table_deinit(&paths->paths);
	free(paths);
}

void pp_paths_functions(const struct pp_paths *paths, uint32_t node, struct op_u32_vec *ret)
{
	ret->count = 0;
	for (; node != OP_NONE; node = paths->nodes.items[node].parent)
		op_vec_push(ret, paths->nodes.items[node].function);
}

const char *pp_function_name(const struct pp_profile *profile, uint32_t function)
{
	return function == PP_TRUNCATED ? PP_TRUNCATED_NAME :
					  profile->names->functions.items[function].name;
}

uint32_t pp_function_image(const struct pp_profile *profile, uint32_t function)
{
	return function == PP_TRUNCATED ? OP_NONE : profile->names->functions.items[function].image;
}
