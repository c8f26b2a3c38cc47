/* The kernel's own walk of frame pointers, which reaches where the copy of the stack does not. */
#include "daemon/frames/native/walk.h"
#include "libop/base/file.h"
#include "libop/base/text.h"

/* A frame pointer that is further from the copy than this is on another stack. */
#define MAX_STACK_SIZE (UINT64_C(64) << 20)

static bool keeps_frame_pointer(const struct opd_rule *rule)
{
	return rule->kind != OPD_RULE_STEP || rule->has_frame_record;
}

/*
 * On arm64, Go keeps a frame's record one word below its stack pointer, so the first is not in the
 * copy. But all of its frames have records, and the chain has the same return addresses in turn.
 */
static uint32_t find_join_by_address(const struct opd_walk *walk)
{
	size_t repeats = 0;

	if (!walk->at.site.is_go || !walk->at.in_call ||
	    walk->first_record + walk->arch->word_size != walk->stack.start)
		return 0;
	op_for_each (frame, walk->frames)
		repeats += frame->runtime_addr == walk->at.pc - 1;
	for (uint32_t i = 1; i < walk->request->chain_length; i++)
		if (walk->request->chain[i] == walk->at.pc && !--repeats)
			return i + 1;
	return 0;
}

/*
 * The place in the kernel's chain of the return address in this frame's record; 0 if it has none.
 */
static uint32_t find_join(const struct opd_walk *walk)
{
	uint64_t record = walk->first_record;
	uint32_t join = find_join_by_address(walk);

	if (!keeps_frame_pointer(walk->at.site.rule))
		return 0;
	if (join || !opd_regs_has(&walk->regs, walk->arch->fp))
		return join;
	for (uint32_t i = 1; i < walk->request->chain_length; i++) {
		if (record == walk->regs.values[walk->arch->fp])
			return i;
		if (!opd_stack_read(&walk->stack, walk->arch, record, &record))
			break;
	}
	return 0;
}

static enum op_counter why_not_copied(const struct opd_walk *walk)
{
	const struct opd_sample *sample = walk->request->sample;
	const struct opd_rule *rule = walk->at.site.rule;
	unsigned base = rule->cfa_ops ? walk->arch->sp : rule->cfa_reg;
	bool has_rule = rule->kind == OPD_RULE_STEP;

	if (!sample->user_stack_size)
		return OP_STACK_NO_USER_STATE;
	if (walk->is_in_goroutine && !walk->has_switched)
		return OP_STACK_COPY_END;
	if (walk->has_switched ||
	    (has_rule && walk->regs.values[base] - walk->stack.start > MAX_STACK_SIZE))
		return OP_STACK_SWITCHED;
	if (!has_rule && walk->regs.values[walk->arch->fp] - walk->stack.start > MAX_STACK_SIZE)
		return OP_STACK_NO_RULE;
	if (sample->user_stack_size == sample->user_stack_limit)
		return OP_STACK_COPY_END;
	/* The kernel copies with page faults off, so it stops at a page that is not in memory. */
	return has_rule ? OP_STACK_ABSENT_PAGE : OP_STACK_NO_RULE;
}

enum op_counter opd_walk_leave_copy(struct opd_walk *walk)
{
	const struct opd_walk_request *request = walk->request;
	enum op_counter end = why_not_copied(walk);

	for (uint32_t i = find_join(walk); i && i < request->chain_length; i++) {
		struct opd_place caller = opd_walk_locate(walk, request->chain[i], true);
		enum op_counter state = opd_walk_enter_from_record(walk, &caller, 0);

		if (state != OPD_GO_ON)
			return state == OP_STACK_NO_MAPPING ? end : state;
		if (opd_rule_breaks_chain(caller.site.rule))
			return OP_STACK_SWITCHED;
		if (!keeps_frame_pointer(caller.site.rule))
			break;
		if (i + 1 == request->chain_length && request->chain_is_full && walk->has_switched)
			return OP_STACK_DEPTH;
	}
	return end;
}

static bool is_c_library(const struct opd_mapping *mapping)
{
	const char *name = op_basename(mapping->image->known.name);

	return op_starts_with(name, "libc.") || op_starts_with(name, "libc-") ||
	       op_starts_with(name, "libpthread") || op_starts_with(name, "ld-");
}

/*
 * Nothing proves a bare chain whole. It counts as whole where it comes to a function that has no
 * caller, or ends in the C library, whose start-up code keeps no frame pointer.
 */
enum op_counter opd_walk_take_chain(struct opd_walk *walk)
{
	const struct opd_walk_request *request = walk->request;
	const struct opd_space *space = &request->space;
	bool ends_in_library = false;

	for (uint32_t i = 0; i < request->chain_length; i++) {
		uint64_t addr = request->chain[i] - (i > 0);
		const struct opd_mapping *mapping = space->find(space->context, addr);

		if (!mapping)
			break;
		if (i == request->max_frames ||
		    (request->chain_is_full && i + 1 == request->chain_length))
			return OP_STACK_DEPTH;
		op_vec_push(walk->frames, { addr });
		ends_in_library = i > 0 && is_c_library(mapping);
	}
	if (!walk->frames->count)
		return request->chain_length ? OP_STACK_NO_MAPPING : OP_STACK_NO_USER_STATE;
	if (ends_in_library)
		return OP_STACK_WHOLE;
	if (!walk->arch)
		return OP_STACK_NO_RULE;

	size_t last = walk->frames->count - 1;
	struct opd_place place = opd_walk_locate(walk, request->chain[last], last > 0), end;

	return (place.site.rule && place.site.rule->kind == OPD_RULE_ROOT) ||
			       opd_walk_find_stack_end(walk, &place, &end) ?
		       OP_STACK_WHOLE :
		       OP_STACK_NO_RULE;
}
