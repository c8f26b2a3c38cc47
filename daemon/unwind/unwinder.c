#include "daemon/unwind/unwinder.h"

#include "daemon/unwind/step.h"
#include "libop/base/file.h"
#include "libop/base/text.h"

/* Not a counter: the walk goes on. */
#define GO_ON OP_RECEIVED
#define USUAL_STACK_SIZE 3072

struct walk {
	struct opd_rules *rules;
	const struct opd_walk_request *request;
	const struct opd_arch *arch;
	struct opd_stack_copy stack;
	uint64_t first_record; /* where the kernel's chain began */
	struct op_u64_vec *frames;

	/* The frame that it has come to. */
	struct opd_regs regs;
	bool in_call;
	const struct opd_mapping *mapping;
	const struct opd_rule *rule;
};

static const struct opd_rule no_rule = { .kind = OPD_RULE_FRAME_POINTER };

static bool is_anonymous(const struct opd_mapping *mapping)
{
	return mapping->image->known.kind == OP_IMAGE_ANON;
}

/* Adds the frame at the PC, and finds its rule. */
static enum op_counter enter(struct walk *walk, uint64_t pc)
{
	const struct opd_space *space = &walk->request->space;
	uint64_t addr = pc - walk->in_call;

	if (walk->frames->count >= walk->request->max_frames)
		return OP_STACK_DEPTH;
	if (!walk->mapping || addr < walk->mapping->start || addr >= walk->mapping->end)
		walk->mapping = space->find(space->context, addr);
	if (!walk->mapping)
		return OP_STACK_NO_MAPPING;
	/* A return probe has put the kernel's trampoline in the place of a return address. */
	if (is_anonymous(walk->mapping) && !strcmp(walk->mapping->image->known.name, "[uprobes]"))
		return OP_STACK_NO_RULE;
	walk->rule = is_anonymous(walk->mapping) ?
			     &no_rule :
			     opd_rules_find(walk->rules, space, walk->arch, walk->mapping, addr,
					    walk->in_call);
	/* A handler returns to the first instruction of the code that ends the signal. */
	op_vec_push(walk->frames, walk->rule && walk->rule->is_signal_frame ? pc : addr);
	if (!walk->rule)
		return OP_STACK_NO_FILE;
	if (walk->rule->kind == OPD_RULE_ROOT)
		return OP_STACK_WHOLE;
	return walk->rule->kind == OPD_RULE_DEAD_END ? OP_STACK_NO_RULE : GO_ON;
}

static bool keeps_frame_pointer(const struct opd_rule *rule)
{
	return rule->kind == OPD_RULE_FRAME_POINTER || rule->has_frame_record;
}

/* The place in the kernel's chain of the return address in this frame's record; 0 if it has none.
 */
static uint32_t find_join(const struct walk *walk)
{
	uint64_t record = walk->first_record;

	if (!opd_regs_has(&walk->regs, walk->arch->fp) || !keeps_frame_pointer(walk->rule))
		return 0;
	for (uint32_t i = 1; i < walk->request->chain_length; i++) {
		if (record == walk->regs.values[walk->arch->fp])
			return i;
		if (!opd_stack_read(&walk->stack, walk->arch, record, &record))
			break;
	}
	return 0;
}

/* For a walk that needs a word that was not copied. */
static enum op_counter leave_copy(struct walk *walk)
{
	const struct opd_walk_request *request = walk->request;
	const struct opd_sample *sample = request->sample;
	enum op_counter end =
		walk->rule->kind == OPD_RULE_STEP ? OP_STACK_BAD_FRAME : OP_STACK_NO_RULE;

	if (!sample->user_stack_size)
		end = OP_STACK_NO_USER_STATE;
	else if (sample->user_stack_size == sample->user_stack_limit)
		end = OP_STACK_COPY_END;
	for (uint32_t i = find_join(walk); i && i < request->chain_length; i++) {
		walk->in_call = true;

		enum op_counter state = enter(walk, request->chain[i] & walk->arch->code_mask);

		if (state != GO_ON)
			return state == OP_STACK_NO_MAPPING ? end : state;
		if (!keeps_frame_pointer(walk->rule))
			break;
	}
	return end;
}

static enum op_counter follow(struct walk *walk);

static bool leads_to_root(struct walk trial)
{
	const struct opd_space *space = &trial.request->space;
	uint64_t pc = trial.regs.values[trial.arch->pc];
	size_t frame_count = trial.frames->count;
	struct opd_code code;

	trial.in_call = true;
	if (enter(&trial, pc) == GO_ON && trial.rule->kind == OPD_RULE_STEP &&
	    opd_rules_read_code(trial.rules, space, trial.mapping, pc, &code) &&
	    opd_follows_indirect_call(trial.arch, &code) && follow(&trial) == OP_STACK_WHOLE)
		return true;
	trial.frames->count = frame_count;
	return false;
}

/*
 * A leaf with no rule, as in generated code and arm64's vDSO, may have made no frame record, and
 * then the frame pointer is some caller's. That is accepted only if the return address is just
 * after an indirect call in a file, and the rules lead from there to the root.
 */
static bool follow_as_frameless(const struct walk *walk)
{
	const struct opd_arch *arch = walk->arch;
	struct walk trial = *walk;
	struct opd_rule_draft draft;
	uint64_t recorded = 0;

	opd_draft_frameless(&draft, arch, 0);
	if (opd_step_by_rule(arch, &walk->stack, &draft.rule, &trial.regs) != OPD_STEPPED)
		return false;
	if (leads_to_root(trial))
		return true;
	/* With a link register it may still have moved the stack pointer. */
	opd_stack_read(&walk->stack, arch, walk->regs.values[arch->fp] + arch->word_size,
		       &recorded);
	trial.regs.known &= ~(UINT64_C(1) << arch->sp);
	return arch->return_column != arch->pc &&
	       (recorded & arch->code_mask) != trial.regs.values[arch->pc] && leads_to_root(trial);
}

/* Whether anonymous code that was interrupted was making or leaving its frame. */
static bool is_at_frame_edge(const struct walk *walk, struct opd_rule_draft *ret)
{
	const struct opd_space *space = &walk->request->space;
	uint64_t pc = walk->regs.values[walk->arch->pc];
	size_t before = (size_t)OP_MIN(pc - walk->mapping->start, OPD_CODE_BEFORE);
	size_t after = (size_t)OP_MIN(walk->mapping->end - pc, OPD_CODE_AFTER);
	struct opd_code code = { 0 };

	return space->read(space->context, pc - before, code.bytes + OPD_CODE_BEFORE - before,
			   before + after) &&
	       opd_match_frame_edge(walk->arch, &code, ret);
}

/*
 * Past a frame pointer on arm64 the stack pointer is lost. Runtimes put the record at the top of
 * the frame, as x86 does, and that is accepted if the rules then lead to the root.
 */
static bool follow_from_record(const struct walk *walk)
{
	struct walk trial = *walk;
	size_t frame_count = walk->frames->count;

	trial.regs.known |= UINT64_C(1) << walk->arch->sp;
	if (follow(&trial) == OP_STACK_WHOLE)
		return true;
	walk->frames->count = frame_count;
	return false;
}

static enum op_counter step(struct walk *walk)
{
	const struct opd_rule *rule = walk->rule;
	struct opd_rule_draft draft;

	if (rule == &no_rule && !walk->in_call && is_at_frame_edge(walk, &draft))
		rule = &draft.rule;
	if (rule->kind == OPD_RULE_FRAME_POINTER && walk->frames->count == 1 &&
	    follow_as_frameless(walk))
		return OP_STACK_WHOLE;

	bool has_rule = rule->kind == OPD_RULE_STEP;
	enum opd_step_result result =
		has_rule ? opd_step_by_rule(walk->arch, &walk->stack, rule, &walk->regs) :
			   opd_step_by_frame_pointer(walk->arch, &walk->stack, &walk->regs);
	uint64_t pc = walk->regs.values[walk->arch->pc];

	if (result == OPD_STEP_OUTSIDE_COPY)
		return leave_copy(walk);
	if (result != OPD_STEPPED && has_rule && !opd_regs_has(&walk->regs, walk->arch->sp) &&
	    follow_from_record(walk))
		return OP_STACK_WHOLE;
	if (result != OPD_STEPPED)
		return has_rule ? OP_STACK_BAD_FRAME : OP_STACK_NO_RULE;
	/* Some runtimes end their stacks with a return address of 0. */
	if (!pc && has_rule)
		return OP_STACK_WHOLE;
	walk->in_call = !rule->is_signal_frame;

	enum op_counter state = enter(walk, pc);

	return state == OP_STACK_NO_MAPPING && !has_rule ? OP_STACK_NO_RULE : state;
}

static enum op_counter follow(struct walk *walk)
{
	enum op_counter state;

	while ((state = step(walk)) == GO_ON)
		continue;
	return state;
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
static enum op_counter take_chain(struct walk *walk)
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
		op_vec_push(walk->frames, addr);
		walk->mapping = mapping;
		ends_in_library = i > 0 && is_c_library(mapping);
	}
	if (!walk->frames->count)
		return request->chain_length ? OP_STACK_NO_MAPPING : OP_STACK_NO_USER_STATE;
	if (ends_in_library)
		return OP_STACK_WHOLE;
	if (!walk->arch)
		return OP_STACK_NO_RULE;
	walk->in_call = --walk->frames->count > 0;
	return enter(walk, request->chain[walk->frames->count]) == OP_STACK_WHOLE ?
		       OP_STACK_WHOLE :
		       OP_STACK_NO_RULE;
}

static void read_registers(struct walk *walk)
{
	const struct opd_sample *sample = walk->request->sample;
	uint64_t by_number[64];
	size_t count = 0;

	for (uint64_t left = sample->user_regs_mask; left; left &= left - 1)
		by_number[__builtin_ctzll(left)] = sample->user_regs[count++];
	for (unsigned reg = 0; reg < walk->arch->reg_count; reg++) {
		unsigned number = walk->arch->perf_numbers[reg];

		if (!(sample->user_regs_mask >> number & 1))
			continue;
		walk->regs.values[reg] = walk->arch->word_size == 8 ? by_number[number] :
								      (uint32_t)by_number[number];
		walk->regs.known |= UINT64_C(1) << reg;
	}
}

enum op_counter opd_unwind(struct opd_rules *rules, const struct opd_walk_request *request,
			   struct op_u64_vec *ret)
{
	const struct opd_sample *sample = request->sample;
	uint32_t abi = sample->user_abi ? sample->user_abi : PERF_SAMPLE_REGS_ABI_64;
	const struct opd_arch *arch = opd_arch_find(request->machine, abi);
	struct walk walk = { .rules = rules, .request = request, .arch = arch, .frames = ret };

	ret->count = 0;
	opd_rules_trim(rules);
	if (arch && sample->user_regs && sample->user_stack_limit)
		read_registers(&walk);
	if (!walk.regs.known || !opd_regs_has(&walk.regs, arch->pc) ||
	    !opd_regs_has(&walk.regs, arch->sp))
		return take_chain(&walk);
	walk.stack = (struct opd_stack_copy){ sample->user_stack, walk.regs.values[arch->sp],
					      sample->user_stack_size };
	/* Another CPU wrote it, and each step would wait for its own part. */
	for (uint32_t at = 0; at < OP_MIN(sample->user_stack_size, USUAL_STACK_SIZE); at += 64)
		__builtin_prefetch((const char *)sample->user_stack + at);
	walk.first_record = walk.regs.values[arch->fp];

	enum op_counter state = enter(&walk, walk.regs.values[arch->pc]);

	return state == GO_ON ? follow(&walk) : state;
}
