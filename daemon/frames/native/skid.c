/*
 * With PEBS and IBS, the CPU records a sample's address, and interrupts some instructions later.
 * The kernel's chain and the copy of the stack are the interrupt's (arch/x86/events/intel/ds.c and
 * amd/ibs.c), and by then the program may have called or returned. So the interrupt's stack is
 * walked, and the recorded address is put in where it can be shown to belong.
 */
#include "daemon/frames/native/walk.h"

/* How many calls deeper the program may have gone. */
#define MAX_CALLS_SINCE 4

static struct opd_place place_of_frame(const struct opd_walk *walk, size_t index)
{
	bool in_call = index > 0;

	return opd_walk_locate(walk, walk->frames->items[index].runtime_addr + in_call, in_call);
}

static bool leads_to(const struct opd_walk *walk, const struct opd_place *from, uint64_t to)
{
	struct opd_text text;
	uint64_t pc;

	return opd_walk_open_text(walk, from, &text, &pc) &&
	       opd_flow_leads_to(&text, pc, pc + (to - from->pc));
}

bool opd_walk_share_function(const struct opd_walk *walk, const struct opd_place *a,
			     const struct opd_place *b)
{
	if (!a->mapping || a->mapping != b->mapping)
		return false;
	if (a->site.has_table && b->site.has_table)
		return opd_place_function(a) == opd_place_function(b);
	return leads_to(walk, a, b->pc);
}

/* The return address of a direct call of `callee`'s function, earlier in `caller`'s; or 0. */
static uint64_t find_call(const struct opd_walk *walk, const struct opd_place *caller,
			  const struct opd_place *callee)
{
	uint64_t start = opd_place_function(caller), target = opd_place_function(callee), pc;
	struct opd_text text;

	if (!start || !target || caller->mapping != callee->mapping ||
	    !opd_walk_open_text(walk, caller, &text, &pc))
		return 0;

	uint64_t shift = caller->pc - pc;
	uint64_t found = opd_flow_find_call(&text, start - shift, pc, target - shift);

	return found ? found + shift : 0;
}

static enum op_counter keep_leaf_alone(struct opd_walk *walk)
{
	walk->frames->count = 0;
	op_vec_push(walk->frames, { walk->request->sample->ip });
	return OP_STACK_SKID;
}

enum op_counter opd_walk_undo_skid(struct opd_walk *walk, enum op_counter end)
{
	struct opd_native_stack *frames = walk->frames;

	if (!walk->arch || !frames->count)
		return keep_leaf_alone(walk);

	struct opd_place recorded = opd_walk_locate(walk, walk->request->sample->ip, false);
	size_t count = OP_MIN(frames->count, MAX_CALLS_SINCE + 1);

	/* It is still in that function, or in what that has called. */
	for (size_t i = 0; i < count; i++) {
		struct opd_place place = place_of_frame(walk, i);

		if (opd_walk_share_function(walk, &recorded, &place)) {
			op_vec_splice(frames, 0, i, 0);
			frames->items[0].runtime_addr = recorded.pc;
			return end;
		}
	}
	/* It has returned, and perhaps called another. */
	for (size_t i = 0; i < OP_MIN(count, 2); i++) {
		struct opd_place place = place_of_frame(walk, i);
		uint64_t return_addr = find_call(walk, &place, &recorded);

		if (return_addr) {
			op_vec_splice(frames, 0, i, 1);
			frames->items[0] = (struct opd_native_frame){ recorded.pc };
			frames->items[1].runtime_addr = return_addr - 1;
			return end;
		}
	}
	return keep_leaf_alone(walk);
}

enum op_counter opd_walk_check_skid(struct opd_walk *walk, enum op_counter end)
{
	if (walk->frames->count < 2)
		return end;

	struct opd_place recorded = place_of_frame(walk, 0), caller = place_of_frame(walk, 1);
	uint64_t callee_addr = opd_place_callee(&caller);

	if (!callee_addr)
		return end;

	/* The first caller must have called the function that holds the address. */
	struct opd_place callee = opd_walk_locate(walk, callee_addr, false);

	if (callee.site.is_stub || !callee.site.has_table || !recorded.site.has_table ||
	    opd_walk_share_function(walk, &callee, &recorded) ||
	    (callee.mapping == recorded.mapping && leads_to(walk, &callee, recorded.pc)))
		return end;
	walk->frames->items[0].runtime_addr = callee_addr;
	return opd_walk_undo_skid(walk, end);
}
