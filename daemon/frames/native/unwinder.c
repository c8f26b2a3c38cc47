/*
 * The walk through the copy of the stack. A caller is believed if its address follows a call. If a
 * rule gives one that does not, the code is asked for a second opinion; and a stack ends at an
 * address that is no code only if both agree that this is the return address.
 */
#include "daemon/frames/native/unwinder.h"

#include "daemon/frames/native/walk.h"

enum {
	MAX_TRIALS = 40, /* in one walk */
	MAX_VECTOR_WORDS = 32,
	FIRST_MAPPABLE_ADDR = 4096,
};

/* A step that has not yet been taken. */
struct caller {
	enum opd_step_result result;
	struct opd_regs regs;
	struct opd_place place;
};

static enum op_counter follow(struct opd_walk *walk);

/* By the frame pointer if there is no rule. */
static void propose(const struct opd_walk *walk, const struct opd_rule *rule, struct caller *ret)
{
	ret->regs = walk->regs;
	if (!rule)
		ret->result = opd_step_by_frame_pointer(walk->arch, &walk->stack, &ret->regs);
	else if (rule->kind == OPD_RULE_STEP)
		ret->result = opd_step_by_rule(walk->arch, &walk->stack, rule, &ret->regs);
	else
		ret->result = OPD_STEP_IMPOSSIBLE;
	ret->place = ret->result != OPD_STEPPED ?
			     (struct opd_place){ 0 } :
			     opd_walk_locate(walk, ret->regs.values[walk->arch->pc],
					     !rule || !rule->is_signal_frame);
}

static bool is_believable(const struct caller *caller)
{
	const struct opd_site *site = &caller->place.site;

	return caller->place.mapping && (!site->follows_no_call || site->rule->is_signal_frame);
}

static uint64_t known_sp(const struct opd_walk *walk)
{
	return opd_regs_has(&walk->regs, walk->arch->sp) ? walk->regs.values[walk->arch->sp] : 0;
}

static enum op_counter take(struct opd_walk *walk, const struct caller *caller)
{
	walk->regs = caller->regs;
	/* A signal's handler may run on a stack of its own. */
	if (!caller->place.in_call && known_sp(walk) - walk->stack.start > walk->stack.size)
		walk->has_switched = true;
	return opd_walk_enter(walk, &caller->place, known_sp(walk));
}

/* Takes a step that rests on an assumption, if the walk then comes to the root. */
static bool leads_to_root(const struct opd_walk *walk, const struct caller *caller)
{
	struct opd_walk trial = *walk;
	size_t frame_count = walk->frames->count;

	if (!is_believable(caller) || !*walk->trials_left)
		return false;
	--*walk->trials_left;

	enum op_counter state = take(&trial, caller);

	if ((state == OPD_GO_ON ? follow(&trial) : state) == OP_STACK_WHOLE)
		return true;
	walk->frames->count = frame_count;
	return false;
}

/* Only hardware counters give arm64's VG, so SVE's frames are tried with each length of vector. */
static bool finish_with_any_vector_length(const struct opd_walk *walk, const struct opd_rule *rule)
{
	struct opd_walk trial = *walk;
	struct caller caller;

	if (opd_regs_has(&walk->regs, OPD_REG_VG) || !opd_rule_reads(rule, OPD_REG_VG))
		return false;
	trial.regs.known |= OPD_BIT(OPD_REG_VG);
	for (unsigned words = 2; words <= MAX_VECTOR_WORDS; words += 2) {
		trial.regs.values[OPD_REG_VG] = words;
		propose(&trial, rule, &caller);
		if (leads_to_root(&trial, &caller))
			return true;
	}
	return false;
}

/*
 * Past a frame pointer on arm64 the stack pointer is lost. Runtimes put the record at the top of
 * the frame, as x86 does, and that is accepted if the rules then lead to the root.
 */
static bool finish_from_record(const struct opd_walk *walk, const struct opd_rule *rule)
{
	struct opd_walk trial = *walk;
	struct caller caller;

	if (opd_regs_has(&walk->regs, walk->arch->sp))
		return false;
	trial.regs.known |= OPD_BIT(walk->arch->sp);
	propose(&trial, rule, &caller);
	return leads_to_root(&trial, &caller);
}

/*
 * /proc gives only the stack pointer and the PC of a blocked thread. Its frame pointer is where
 * the prologue put it, unless the frame has grown since; so the walk must then come to the root.
 */
static bool finish_from_prologue(const struct opd_walk *walk, const struct opd_rule *rule)
{
	uint64_t function = opd_place_function(&walk->at), pc, size;
	struct opd_walk trial = *walk;
	struct caller caller;
	struct opd_text text;

	if (opd_regs_has(&walk->regs, walk->arch->fp) || !function ||
	    !opd_walk_open_text(walk, &walk->at, &text, &pc) ||
	    !opd_flow_frame_size(&text, pc - (walk->at.pc - function), &size))
		return false;
	trial.regs.values[walk->arch->fp] = known_sp(walk) + size;
	trial.regs.known |= OPD_BIT(walk->arch->fp);
	propose(&trial, rule, &caller);
	return leads_to_root(&trial, &caller);
}

/*
 * Assembly may find its frame from a register that calls need not preserve, as OpenSSL's AES-GCM
 * does from rax. Its author then knows that the callees leave that register alone.
 */
static bool propose_with_scratch(const struct opd_walk *walk, const struct opd_rule *rule,
				 struct caller *ret)
{
	const struct opd_arch *arch = walk->arch;
	struct opd_walk trial = *walk;

	trial.regs.known |= (OPD_BIT(arch->reg_count) - 1) & ~arch->preserved &
			    ~(OPD_BIT(arch->sp) | OPD_BIT(arch->return_column));
	propose(&trial, rule, ret);
	return is_believable(ret) && !opd_is_anonymous(ret->place.mapping);
}

static bool finish_over_red_zone(const struct opd_walk *walk)
{
	struct caller caller = { OPD_STEPPED };

	if (!opd_walk_step_over_red_zone(walk, &caller.regs))
		return false;
	caller.place = opd_walk_locate(walk, caller.regs.values[walk->arch->pc], true);
	return leads_to_root(walk, &caller);
}

/* Those who make a stack end it with zero, or with a pattern that no address can have. */
static bool is_no_address(const struct opd_walk *walk, uint64_t word)
{
	return word < FIRST_MAPPABLE_ADDR ||
	       (walk->arch->signs_addresses ? word >> 55 != 0 : word >> 56 != 0);
}

/* For code that traps if its call returns: whether anything else shows that it began the stack. */
static bool is_outermost(const struct opd_walk *walk)
{
	const struct opd_arch *arch = walk->arch;
	uint64_t sp = walk->regs.values[arch->sp], word;

	if (opd_regs_has(&walk->regs, arch->fp) && !walk->regs.values[arch->fp])
		return true;
	if (opd_stack_read(&walk->stack, arch, sp, &word))
		return !word;
	return sp == walk->stack.start + walk->stack.size &&
	       walk->stack.size < walk->request->sample->user_stack_limit;
}

/* A return address in a file, just after a call. */
static bool is_surely_caller(const struct caller *caller)
{
	return is_believable(caller) && !opd_is_anonymous(caller->place.mapping) &&
	       caller->place.site.rule;
}

/* Steps by what generated code does on its way to its return. */
static bool propose_from_generated(struct opd_walk *walk, struct caller *ret)
{
	const struct opd_arch *arch = walk->arch;
	const struct opd_rule *rule = opd_walk_generated_rule(walk);

	if (!rule)
		return false;
	propose(walk, rule, ret);
	if (!is_believable(ret))
		return false;

	const struct opd_save *fp = opd_rule_save(rule, arch->fp);
	uint64_t saved_at = fp ? ret->regs.values[arch->sp] + (uint64_t)(int64_t)fp->cfa_offset : 0;

	opd_walk_note_record(walk, fp && saved_at == walk->regs.values[arch->fp]);
	return true;
}

/*
 * A leaf whose code tells nothing may have made no frame. Returns OP_STACK_WHOLE if the stack was
 * finished so, OP_STACK_NO_RULE if it looks so but cannot be proved, and otherwise OPD_GO_ON.
 */
static enum op_counter finish_as_frameless(const struct opd_walk *walk,
					   const struct caller *by_record)
{
	struct opd_rule_draft draft;
	struct caller caller;

	opd_draft_frameless(&draft, walk->arch, 0);
	propose(walk, &draft.rule, &caller);
	if (!is_surely_caller(&caller))
		return OPD_GO_ON;

	bool has_link_register = walk->arch->return_column != walk->arch->pc;
	bool is_recorded = caller.place.pc == by_record->place.pc;

	/* Generated code can have been entered only by an indirect call. */
	if (caller.place.site.follows_indirect_call || !opd_is_anonymous(walk->at.mapping)) {
		if (leads_to_root(walk, &caller))
			return OP_STACK_WHOLE;
		/* With a link register it may still have moved the stack pointer. */
		caller.regs.known &= ~OPD_BIT(walk->arch->sp);
		if (has_link_register && !is_recorded && leads_to_root(walk, &caller))
			return OP_STACK_WHOLE;
	}
	/* A link register may also be left over from a call that the leaf itself made. */
	if (is_recorded || (has_link_register && caller.place.mapping == walk->at.mapping))
		return OPD_GO_ON;
	return OP_STACK_NO_RULE;
}

/* Whether the record is that of another function: the one that its return address had called. */
static bool is_anothers_record(const struct opd_walk *walk, const struct caller *by_record)
{
	uint64_t callee_addr = opd_place_callee(&by_record->place);

	if (!callee_addr)
		return false;

	struct opd_place callee = opd_walk_locate(walk, callee_addr, false);

	return callee.site.has_table && !callee.site.is_stub;
}

static enum op_counter step_by_frame_pointer(struct opd_walk *walk)
{
	bool is_switch = walk->at.site.is_go, is_generated = opd_is_anonymous(walk->at.mapping);
	bool is_in_doubt = is_generated && !walk->trusts_records;
	enum op_counter state = OPD_GO_ON;
	enum op_counter failure = walk->has_switched ? OP_STACK_SWITCHED : OP_STACK_NO_RULE;
	struct caller caller, by_code;

	if (is_in_doubt && propose_from_generated(walk, &by_code))
		return take(walk, &by_code);
	propose(walk, NULL, &caller);
	if (!walk->at.in_call && !is_switch)
		state = finish_as_frameless(walk, &caller);
	if (state != OPD_GO_ON)
		return state;
	if (is_in_doubt && opd_walk_may_hide_caller(walk))
		return failure;
	if (caller.result == OPD_STEP_OUTSIDE_COPY)
		return opd_walk_leave_copy(walk);
	if (!is_switch && is_anothers_record(walk, &caller))
		return is_generated && propose_from_generated(walk, &by_code) ?
			       take(walk, &by_code) :
			       failure;
	if (!caller.place.mapping)
		return failure;
	walk->regs = caller.regs;
	return opd_walk_enter_from_record(walk, &caller.place, known_sp(walk));
}

/* For a rule that gave no believable caller. */
static enum op_counter step_in_doubt(struct opd_walk *walk, const struct caller *first)
{
	const struct opd_site *site = &walk->at.site;
	const struct opd_arch *arch = walk->arch;
	struct caller second;
	struct opd_place end;

	if (first->result == OPD_STEP_IMPOSSIBLE) {
		if (propose_with_scratch(walk, site->rule, &second))
			return take(walk, &second);
		if (finish_with_any_vector_length(walk, site->rule) ||
		    finish_from_record(walk, site->rule) || finish_from_prologue(walk, site->rule))
			return OP_STACK_WHOLE;
	}
	if (first->result == OPD_STEP_OUTSIDE_COPY && finish_over_red_zone(walk))
		return OP_STACK_WHOLE;

	const struct opd_rule *opinion =
		opd_walk_ask(walk, &walk->at, OPD_ASK_SECOND_OPINION, 0).rule;

	propose(walk, opinion, &second);
	/* A table that only leads out of the copy has not been shown wrong. */
	if (site->has_table && first->result == OPD_STEP_OUTSIDE_COPY) {
		if (leads_to_root(walk, &second))
			return OP_STACK_WHOLE;
	} else if (is_believable(&second)) {
		return take(walk, &second);
	}
	if (opinion->kind == OPD_RULE_TRAMPOLINE && is_outermost(walk))
		return OP_STACK_WHOLE;
	if (opd_walk_find_stack_end(walk, &first->place, &end))
		return opd_walk_enter(walk, &end, first->regs.values[arch->sp]);
	if (first->result == OPD_STEP_OUTSIDE_COPY)
		return opd_walk_leave_copy(walk);

	bool is_confirmed = first->result == OPD_STEPPED && second.result == OPD_STEPPED &&
			    first->regs.values[arch->sp] == second.regs.values[arch->sp] &&
			    first->place.pc == second.place.pc;

	if (is_confirmed && is_no_address(walk, first->place.pc))
		return OP_STACK_WHOLE;
	if (!site->has_table)
		return step_by_frame_pointer(walk);
	if (first->result != OPD_STEPPED || is_no_address(walk, first->place.pc))
		return OP_STACK_BAD_FRAME;
	/* Some assembly pushes a return address and jumps. */
	return is_confirmed || !first->place.mapping ? take(walk, first) : OP_STACK_BAD_FRAME;
}

/* A runtime that knows its own frames has the last word on them. */
static bool step_by_runtime(struct opd_walk *walk, enum op_counter *ret)
{
	const struct opd_walk_request *request = walk->request;
	const struct opd_sample *sample = request->sample;
	const struct opd_arch *arch = walk->arch;
	struct caller caller = { OPD_STEPPED, walk->regs };

	if (!request->step || !opd_is_anonymous(walk->at.mapping))
		return false;
	if (opd_regs_has(&walk->regs, arch->fp))
		walk->frames->items[walk->frames->count - 1].fp = walk->regs.values[arch->fp];
	*ret = request->step(request->step_context, arch, &walk->stack, walk->at.in_call,
			     &caller.regs);
	if (*ret == OP_STACK_COPY_END && sample->user_stack_size < sample->user_stack_limit)
		*ret = sample->user_stack_size ? OP_STACK_ABSENT_PAGE : OP_STACK_NO_USER_STATE;
	if (*ret != OPD_VM_STEPPED)
		return *ret != OPD_VM_NOT_MINE;
	caller.place = opd_walk_locate(walk, caller.regs.values[arch->pc], true);
	*ret = take(walk, &caller);
	return true;
}

static enum op_counter step(struct opd_walk *walk)
{
	const struct opd_rule *rule = walk->at.site.rule;
	struct caller caller;
	enum op_counter state;

	if (step_by_runtime(walk, &state))
		return state;
	if (rule->kind == OPD_RULE_TRAMPOLINE && is_outermost(walk))
		return OP_STACK_WHOLE;
	if (opd_rule_is_switch(rule) && opd_walk_enter_goroutine(walk, &state))
		return state;
	if (opd_rule_breaks_chain(rule))
		return OP_STACK_SWITCHED;
	if (rule->kind != OPD_RULE_STEP)
		return step_by_frame_pointer(walk);
	propose(walk, rule, &caller);
	return is_believable(&caller) ? take(walk, &caller) : step_in_doubt(walk, &caller);
}

static enum op_counter follow(struct opd_walk *walk)
{
	enum op_counter state;

	while ((state = opd_walk_plain_frames(walk)) == OPD_GO_ON &&
	       (state = step(walk)) == OPD_GO_ON)
		continue;
	return state;
}

static void read_registers(struct opd_walk *walk)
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
		walk->regs.known |= OPD_BIT(reg);
	}
	if (walk->arch->machine == EM_AARCH64 && sample->user_regs_mask & OPD_BIT(OPD_ARM64_VG)) {
		walk->regs.values[OPD_REG_VG] = by_number[OPD_ARM64_VG];
		walk->regs.known |= OPD_BIT(OPD_REG_VG);
	}
}

static enum op_counter walk_from(struct opd_walk *walk, uint64_t pc)
{
	struct opd_place leaf = opd_walk_locate(walk, pc, false);

	walk->frames->count = 0;

	enum op_counter state = opd_walk_enter(walk, &leaf, walk->stack.start);

	return state == OPD_GO_ON ? follow(walk) : state;
}

/* Leaves `start` as it was, but for its frames. */
static enum op_counter try_from(const struct opd_walk *start, uint64_t pc)
{
	struct opd_walk walk = *start;

	return walk_from(&walk, pc);
}

/*
 * The registers have the recorded address as their PC. The rest are the interrupt's; but with PEBS
 * since Linux 6.15 and its backports they are the record's too, and nothing says which.
 */
static enum op_counter walk_precise(struct opd_walk *walk)
{
	const struct opd_walk_request *request = walk->request;
	uint64_t recorded_pc = request->sample->ip;

	if (!request->chain_length)
		return opd_walk_check_skid(walk, try_from(walk, recorded_pc));

	enum op_counter end = try_from(walk, request->chain[0]);
	struct opd_place recorded = opd_walk_locate(walk, recorded_pc, false);
	struct opd_place interrupted = opd_walk_locate(walk, request->chain[0], false);

	if (end != OP_STACK_WHOLE && opd_walk_share_function(walk, &recorded, &interrupted)) {
		if (try_from(walk, recorded_pc) == OP_STACK_WHOLE)
			return OP_STACK_WHOLE;
		try_from(walk, request->chain[0]);
	}
	return opd_walk_undo_skid(walk, end);
}

enum op_counter opd_unwind(struct opd_rules *rules, const struct opd_walk_request *request,
			   struct opd_native_stack *ret)
{
	const struct opd_sample *sample = request->sample;
	uint32_t abi = sample->user_abi ? sample->user_abi : PERF_SAMPLE_REGS_ABI_64;
	const struct opd_arch *arch = opd_arch_find(request->machine, abi);
	unsigned trials_left = MAX_TRIALS;
	struct opd_walk walk = { rules, request, arch, .frames = ret, .trials_left = &trials_left };
	bool has_skid =
		request->is_precise && (!request->chain_length || request->chain[0] != sample->ip);

	ret->count = 0;
	opd_rules_trim(rules);
	if (arch && sample->user_regs && sample->user_stack_limit)
		read_registers(&walk);
	if (!walk.regs.known || !opd_regs_has(&walk.regs, arch->pc) ||
	    !opd_regs_has(&walk.regs, arch->sp)) {
		enum op_counter end = opd_walk_take_chain(&walk);

		return has_skid && ret->count ? opd_walk_undo_skid(&walk, end) : end;
	}
	walk.stack = (struct opd_stack_copy){ sample->user_stack, walk.regs.values[arch->sp],
					      sample->user_stack_size, sample->stack_pieces,
					      sample->stack_piece_count };
	walk.first_record = walk.regs.values[arch->fp];
	return has_skid ? walk_precise(&walk) : walk_from(&walk, walk.regs.values[arch->pc]);
}
