/* Looks up the code of a frame, and adds the frame to the stack. */
#include "daemon/frames/native/walk.h"

/* Generated code is followed again and again, since it changes. */
#define MAX_GENERATED_STEPS 1500

static const struct opd_rule no_rule = { .kind = OPD_RULE_FRAME_POINTER };
static const struct opd_rule dead_end = { .kind = OPD_RULE_DEAD_END };

static const struct opd_mapping *find(const struct opd_walk *walk, uint64_t runtime_addr)
{
	const struct opd_mapping *last = walk->at.mapping;
	const struct opd_space *space = &walk->request->space;

	if (last && runtime_addr >= last->start && runtime_addr < last->end)
		return last;
	return space->find(space->context, runtime_addr);
}

/*
 * A signature fills the bits from the width of the kernel's addresses up to bit 54
 * (ptrauth_user_pac_mask), and no record gives that width. But nothing is mapped beyond it, so
 * the widest that leads to a mapping is right.
 */
static void find_signed(const struct opd_walk *walk, struct opd_place *place)
{
	static const uint8_t widths[] = { 52, 48, 47, 42, 39, 36 };

	for (size_t i = 0; i < OP_ARRAY_SIZE(widths) && !place->mapping; i++) {
		uint64_t pc = place->pc & ((UINT64_C(1) << widths[i]) - 1);

		place->mapping = pc == place->pc ? NULL : find(walk, pc - 1);
		if (place->mapping)
			place->pc = pc;
	}
}

static struct opd_query query_of(const struct opd_walk *walk, const struct opd_place *place)
{
	return (struct opd_query){ OPD_ASK_RULE, walk->arch, place->mapping,
				   place->pc - place->in_call, place->in_call };
}

struct opd_place opd_walk_locate(const struct opd_walk *walk, uint64_t pc, bool in_call)
{
	struct opd_place place = { pc, in_call, find(walk, pc - in_call) };

	if (in_call && walk->arch->signs_addresses)
		find_signed(walk, &place);
	if (!place.mapping)
		return place;

	struct opd_query query = query_of(walk, &place);

	if (opd_is_anonymous(place.mapping))
		place.site.rule = &no_rule;
	else
		place.site = opd_rules_ask(walk->rules, &walk->request->space, &query);
	return place;
}

struct opd_site opd_walk_ask(const struct opd_walk *walk, const struct opd_place *place,
			     enum opd_question question, uint64_t other)
{
	struct opd_query query = query_of(walk, place);
	struct opd_site site = { 0 };

	query.question = question;
	query.other = other;
	if (place->mapping && !opd_is_anonymous(place->mapping))
		site = opd_rules_ask(walk->rules, &walk->request->space, &query);
	return site.rule ? site : (struct opd_site){ &dead_end };
}

static size_t read_generated(const void *context, uint64_t runtime_addr, void *ret, size_t size)
{
	const struct opd_space *space = context;
	const struct opd_mapping *mapping = space->find(space->context, runtime_addr);

	if (!mapping)
		return 0;
	size = (size_t)OP_MIN(size, mapping->end - runtime_addr);
	return space->read(space->context, runtime_addr, ret, size) ? size : 0;
}

bool opd_walk_open_text(const struct opd_walk *walk, const struct opd_place *place,
			struct opd_text *ret, uint64_t *ret_pc)
{
	const struct opd_space *space = &walk->request->space;
	struct opd_query query = query_of(walk, place);

	if (!place->mapping)
		return false;
	if (!opd_is_anonymous(place->mapping)) {
		*ret_pc = opd_mapping_offset(place->mapping, place->pc);
		return opd_rules_open_text(walk->rules, space, &query, ret);
	}
	*ret = (struct opd_text){ walk->arch, read_generated, space, MAX_GENERATED_STEPS };
	*ret_pc = place->pc;
	return true;
}

uint64_t opd_place_callee(const struct opd_place *place)
{
	int64_t distance = place->site.callee_distance;

	return distance ? place->pc + (uint64_t)distance : 0;
}

enum op_counter opd_walk_enter(struct opd_walk *walk, const struct opd_place *place, uint64_t sp)
{
	const struct opd_rule *rule = place->site.rule;

	if (walk->frames->count >= walk->request->max_frames)
		return OP_STACK_DEPTH;
	if (!place->mapping)
		return OP_STACK_NO_MAPPING;
	/* A return probe has put the kernel's trampoline in the place of a return address. */
	if (opd_is_anonymous(place->mapping) &&
	    !strcmp(place->mapping->image->known.name, "[uprobes]"))
		return OP_STACK_NO_RULE;
	walk->at = *place;

	/* A handler returns to the first instruction of the code that ends the signal. */
	bool was_calling =
		place->in_call && !(rule && rule->is_signal_frame) && !place->site.follows_no_call;

	op_vec_push(walk->frames, { place->pc - was_calling, sp, opd_place_function(place) });
	if (!rule)
		return OP_STACK_NO_FILE;
	switch (rule->kind) {
	case OPD_RULE_ROOT:
		return OP_STACK_WHOLE;
	case OPD_RULE_DEAD_END:
		return OP_STACK_NO_RULE;
	default:
		walk->has_switched |= opd_rule_is_switch(rule);
		return OPD_GO_ON;
	}
}

bool opd_walk_find_stack_end(const struct opd_walk *walk, const struct opd_place *place,
			     struct opd_place *ret)
{
	if (!place->site.follows_no_call || place->site.rule->is_signal_frame)
		return false;
	*ret = *place;
	ret->site.rule = opd_walk_ask(walk, place, OPD_ASK_IF_STACK_END, 0).rule;
	return ret->site.rule->kind == OPD_RULE_ROOT;
}

/*
 * A switch of Go's that has no frame is left by its caller's record, which would hide that caller.
 * It is what the record's return address had called; or, after an indirect call, the function that
 * wrote the literal that the switch is running. Returns its return address, or 0.
 */
static uint64_t find_hidden_caller(const struct opd_walk *walk, const struct opd_place *place)
{
	uint64_t function = opd_place_function(&walk->at);
	struct opd_place asked = *place;

	asked.site = opd_walk_ask(walk, &asked, OPD_ASK_FOR_CALL_BETWEEN, function);
	if (asked.site.callee_distance || walk->frames->count < 2)
		return opd_place_callee(&asked);
	asked = opd_walk_locate(walk, walk->frames->items[walk->frames->count - 2].runtime_addr + 1,
				true);
	asked.site = opd_walk_ask(walk, &asked, OPD_ASK_FOR_CALL_IN_PARENT, function);
	return opd_place_callee(&asked);
}

enum op_counter opd_walk_enter_from_record(struct opd_walk *walk, const struct opd_place *place,
					   uint64_t sp)
{
	bool is_frameless = walk->at.site.rule->kind == OPD_RULE_FRAMELESS_SWITCH;
	uint64_t callee = opd_place_callee(place);
	struct opd_place end;

	if (opd_walk_find_stack_end(walk, place, &end))
		return opd_walk_enter(walk, &end, sp);
	if (is_frameless && place->mapping && callee != opd_place_function(&walk->at)) {
		uint64_t hidden = find_hidden_caller(walk, place);

		if (!hidden)
			return OP_STACK_SWITCHED;
		if (walk->frames->count < walk->request->max_frames)
			op_vec_push(walk->frames, { hidden - 1 });
	}
	return opd_walk_enter(walk, place, sp);
}
