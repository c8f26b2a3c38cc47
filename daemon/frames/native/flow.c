#include "daemon/frames/native/flow.h"

#include <dwarf.h>
#include <elf.h>

#include "daemon/frames/native/insn.h"

enum {
	MAX_PATHS = 48,
	SEEN_BITS = 14,
	MAX_FRAME_SIZE = 1 << 28,
	/* How far back a function's start is sought, and how many places are tried. */
	MAX_SWEEP = 8192,
	MAX_STARTS = 64,
	MAX_STEPS_TO_TRAP = 8,
	MAX_FUNCTION_SIZE = 1 << 16,
};

struct value {
	enum { UNKNOWN, SUM, LOADED, CONSTANT } kind : 8;
	uint8_t base; /* the register to whose first value `offset` is added */
	int32_t offset;
};

/* One way through the code. */
struct path {
	uint64_t pc;
	struct value regs[OPD_MAX_REGS];
	/* For each register: where it was saved, and what it then held. */
	struct value slots[OPD_MAX_REGS], saved[OPD_MAX_REGS];
	uint32_t calls;
	struct value sp_at_call; /* the last one */
	bool has_just_called;
	/* After a call it has met padding or made a frame, as if it ran into the next function. */
	bool may_have_strayed;
	struct value sp_at_straying; /* the highest */
	bool has_just_popped;
};

struct search {
	struct opd_text *text;
	bool is_incomplete; /* a path was given up */
	size_t path_count;
	struct path paths[MAX_PATHS];
	uint8_t seen[1 << SEEN_BITS >> 3]; /* by the low bits of the address */
};

static bool decode(struct opd_text *text, uint64_t pc, struct opd_insn *ret)
{
	uint64_t at = pc - text->window_start;

	if (at >= text->window_size || (at + OPD_MAX_INSN_SIZE > text->window_size &&
					text->window_size == sizeof(text->window))) {
		text->window_start = pc;
		text->window_size =
			text->read(text->context, pc, text->window, sizeof(text->window));
		at = 0;
	}

	struct op_cursor code = op_cursor_over(text->window + at, text->window_size - at);

	if (text->arch->machine == EM_AARCH64)
		return opd_insn_decode_arm64(code, ret);
	return text->arch->machine == EM_X86_64 && opd_insn_decode_x86_64(code, ret);
}

static bool has_link_register(const struct opd_arch *arch)
{
	return arch->return_column != arch->pc;
}

static bool must_be_saved(const struct opd_arch *arch, unsigned reg)
{
	return arch->preserved >> reg & 1 || (reg == arch->return_column && reg != arch->pc);
}

static struct value plus(struct value value, int64_t offset)
{
	offset += value.offset;
	if (value.kind != SUM || offset > MAX_FRAME_SIZE || offset < -MAX_FRAME_SIZE)
		return (struct value){ UNKNOWN };
	return (struct value){ SUM, value.base, (int32_t)offset };
}

static bool are_comparable(struct value a, struct value b)
{
	return a.kind == SUM && b.kind == SUM && a.base == b.base;
}

static bool is_same(struct value a, struct value b)
{
	return are_comparable(a, b) && a.offset == b.offset;
}

static bool is_below(struct value a, struct value b)
{
	return are_comparable(a, b) && a.offset < b.offset;
}

static bool is_unchanged(struct value value, unsigned reg)
{
	return is_same(value, (struct value){ SUM, (uint8_t)reg, 0 });
}

static struct value result_of(const struct path *path, const struct opd_effect *effect)
{
	struct value base = path->regs[effect->base], place = plus(base, effect->offset);

	if (effect->kind == OPD_SETS)
		return place;
	if (effect->kind == OPD_LOADS && is_same(place, path->slots[effect->reg]))
		return path->saved[effect->reg];
	if (effect->kind == OPD_LOADS && place.kind == SUM)
		return (struct value){ LOADED, place.base, place.offset };
	if (effect->kind == OPD_SETS_CONSTANT)
		return (struct value){ CONSTANT, 0, effect->offset };
	if (effect->kind == OPD_ADDS && base.kind == CONSTANT)
		return plus(path->regs[effect->reg], (int64_t)base.offset * effect->offset);
	return (struct value){ UNKNOWN };
}

static void note_straying(struct path *path)
{
	if (!path->may_have_strayed || is_below(path->sp_at_straying, path->sp_at_call))
		path->sp_at_straying = path->sp_at_call;
	path->may_have_strayed = true;
}

static void move_sp(const struct opd_arch *arch, struct path *path, struct value sp)
{
	path->has_just_popped = !is_below(sp, path->regs[arch->sp]);
	if (is_below(sp, path->sp_at_call))
		note_straying(path);
	for (unsigned reg = 0; path->has_just_popped && reg < arch->reg_count; reg++)
		if (is_below(path->slots[reg], sp))
			path->slots[reg].kind = UNKNOWN;
}

/*
 * Other writes to registers are not followed. They need not be: a function saves a register before
 * it changes it, and restores it last of all.
 */
static void apply(const struct opd_arch *arch, struct path *path, const struct opd_effect *effect)
{
	unsigned reg = effect->reg;

	if (effect->kind != OPD_STORES) {
		struct value result = result_of(path, effect);

		if (reg == arch->sp)
			move_sp(arch, path, result);
		path->regs[reg] = result;
	} else if (must_be_saved(arch, reg) && path->slots[reg].kind == UNKNOWN) {
		path->slots[reg] = plus(path->regs[effect->base], effect->offset);
		path->saved[reg] = path->regs[reg];
	}
}

static void note_call(const struct opd_arch *arch, struct path *path)
{
	path->calls++;
	path->sp_at_call = path->regs[arch->sp];
	path->has_just_called = true;
	path->has_just_popped = false;
	path->regs[arch->return_column].kind = UNKNOWN;
}

static void begin(struct search *search, struct opd_text *text, uint64_t pc)
{
	search->text = text;
	search->is_incomplete = false;
	search->path_count = 1;
	search->paths[0] = (struct path){ .pc = pc };
	for (unsigned reg = 0; reg < OPD_MAX_REGS; reg++)
		search->paths[0].regs[reg] = (struct value){ SUM, (uint8_t)reg, 0 };
	memset(search->seen, 0, sizeof(search->seen));
}

static void give_up(struct search *search, const struct path *path)
{
	search->is_incomplete |= !path->may_have_strayed;
}

static void put_off(struct search *search, const struct path *path, uint64_t pc)
{
	if (search->path_count == MAX_PATHS) {
		give_up(search, path);
		return;
	}
	search->paths[search->path_count] = *path;
	search->paths[search->path_count++].pc = pc;
}

/* Takes the path that has passed the fewest calls, since any of those may not return. */
static bool take_path(struct search *search, struct path *ret)
{
	size_t best = 0;

	if (!search->path_count)
		return false;
	for (size_t i = 1; i < search->path_count; i++)
		if (search->paths[i].calls <= search->paths[best].calls)
			best = i;
	*ret = search->paths[best];
	search->paths[best] = search->paths[--search->path_count];
	return true;
}

/* False if the path ends here. */
static bool fetch(struct search *search, const struct path *path, struct opd_insn *ret)
{
	uint8_t *seen = &search->seen[(path->pc >> 3) % sizeof(search->seen)];
	uint8_t bit = (uint8_t)(1U << (path->pc & 7));

	if (*seen & bit)
		return false;
	*seen |= bit;
	if (search->text->steps++ < search->text->max_steps && decode(search->text, path->pc, ret))
		return true;
	give_up(search, path);
	return false;
}

/* Runs an instruction. False if the path has ended, or has been put off. */
static bool run(struct search *search, struct path *path, const struct opd_insn *insn)
{
	const struct opd_arch *arch = search->text->arch;
	uint64_t target = path->pc + (uint64_t)(int64_t)insn->distance;

	if (path->has_just_called && insn->control == OPD_PADDING)
		note_straying(path);
	path->has_just_called = false;
	for (size_t i = 0; i < insn->effect_count; i++)
		apply(arch, path, &insn->effects[i]);
	path->pc = insn->control == OPD_JUMPS ? target : path->pc + insn->size;
	if (insn->control == OPD_BRANCHES) {
		path->has_just_popped = false;
		put_off(search, path, target);
	} else if (insn->control == OPD_CALLS) {
		note_call(arch, path);
		put_off(search, path, path->pc);
		return false;
	}
	return insn->control != OPD_RETURNS && insn->control != OPD_TRAPS;
}

static void save_nowhere(struct opd_rule_draft *draft, unsigned reg)
{
	static const struct opd_op no_value = { DW_OP_nop };

	draft->saves[draft->rule.save_count++] =
		(struct opd_save){ .ops = &no_value, .op_count = 1, .reg = (uint16_t)reg };
}

/* The caller's frame pointer is where this one points, whatever the rule counts from. */
static void save_in_record(struct opd_rule_draft *draft, const struct opd_arch *arch)
{
	static const struct opd_op in_x86_64 = { DW_OP_bregx, 6 }, in_arm64 = { DW_OP_bregx, 29 };

	draft->saves[draft->rule.save_count++] =
		(struct opd_save){ .ops = arch->machine == EM_AARCH64 ? &in_arm64 : &in_x86_64,
				   .op_count = 1,
				   .reg = arch->fp };
}

/* For a path that is at a return. */
static bool draft_from_return(const struct opd_arch *arch, const struct path *path,
			      struct opd_rule_draft *ret)
{
	struct value sp = path->regs[arch->sp], link = path->regs[arch->return_column];
	struct value cfa = plus(sp, has_link_register(arch) ? 0 : arch->word_size);

	if (cfa.kind != SUM || (cfa.base != arch->sp && cfa.base != arch->fp) || sp.offset < 0)
		return false;
	if (!has_link_register(arch)) {
		/* Having no frame at a call is rare, and is what straying looks like. */
		if (is_same(sp, path->sp_at_straying))
			return false;
	} else if (!is_unchanged(link, arch->return_column) &&
		   (link.kind != LOADED || link.base != cfa.base)) {
		return false;
	}
	opd_draft_init(ret, cfa.base, cfa.offset);
	if (!has_link_register(arch))
		opd_draft_save(ret, arch->pc, -arch->word_size);
	for (unsigned reg = 0; reg < arch->reg_count; reg++) {
		struct value value = path->regs[reg];

		if (!must_be_saved(arch, reg) || is_unchanged(value, reg))
			continue;
		if (value.kind == LOADED && value.base == cfa.base)
			opd_draft_save(ret, reg, value.offset - cfa.offset);
		else if (reg == arch->fp && value.kind == LOADED && value.base == reg &&
			 !value.offset)
			save_in_record(ret, arch);
		else
			save_nowhere(ret, reg);
	}
	ret->rule.has_frame_record = opd_rule_finds_record(&ret->rule, arch);
	return true;
}

/*
 * Whether it has just left a frame by its frame pointer, after which some runtimes do odd things.
 */
static bool has_left_record(const struct opd_arch *arch, const struct path *path)
{
	struct value fp = path->regs[arch->fp];

	return arch->record_ends_frame && fp.kind == LOADED && fp.base == arch->fp && !fp.offset &&
	       is_same(path->regs[arch->sp], (struct value){ SUM, arch->fp, arch->word_size });
}

enum opd_flow_result opd_flow_to_return(struct opd_text *text, uint64_t pc, bool in_call,
					struct opd_rule_draft *ret)
{
	struct search search;
	struct opd_insn insn;
	struct path path;

	text->steps = 0;
	begin(&search, text, pc);
	if (in_call)
		note_call(text->arch, &search.paths[0]);
	while (take_path(&search, &path)) {
		while (fetch(&search, &path, &insn)) {
			bool is_indirect = insn.control == OPD_JUMPS_INDIRECTLY;

			if (insn.control == OPD_RETURNS || (is_indirect && path.has_just_popped) ||
			    has_left_record(text->arch, &path)) {
				if (draft_from_return(text->arch, &path, ret))
					return OPD_FLOW_FOUND;
			} else if (!is_indirect) {
				if (run(&search, &path, &insn))
					continue;
				break;
			}
			give_up(&search, &path);
			break;
		}
	}
	return search.is_incomplete ? OPD_FLOW_UNKNOWN : OPD_FLOW_NEVER_RETURNS;
}

/* Whether a path that began at a function's start could be making a call now. */
static bool can_call(const struct opd_arch *arch, const struct path *path)
{
	struct value sp = path->regs[arch->sp];

	if (has_link_register(arch))
		return path->slots[arch->return_column].kind == SUM;
	/* The stack is aligned to 16 bytes at each call, so it is not at the entry. */
	return sp.kind != SUM || (sp.offset & 15) == 8;
}

/*
 * Finds a path to `pc`. If `is_guess`, it fails unless `start` behaves as a function's start. An
 * indirect jump is taken for a switch, one of whose cases comes next.
 */
static bool reach(struct opd_text *text, uint64_t start, uint64_t pc, bool is_guess,
		  struct path *ret)
{
	const struct opd_arch *arch = text->arch;
	const struct value first_sp = { SUM, arch->sp, 0 };
	struct search search;
	struct opd_insn insn;

	begin(&search, text, start);
	while (take_path(&search, ret)) {
		while (ret->pc != pc && fetch(&search, ret, &insn)) {
			bool is_wrong =
				is_guess && ((insn.control == OPD_CALLS && !can_call(arch, ret)) ||
					     is_below(first_sp, ret->regs[arch->sp]));

			if (is_wrong && !ret->may_have_strayed)
				return false;
			if (is_wrong ||
			    (insn.control == OPD_JUMPS_INDIRECTLY && ret->has_just_popped) ||
			    !run(&search, ret, &insn))
				break;
		}
		if (ret->pc == pc)
			return true;
	}
	return false;
}

/* For a path from a function's start. */
static bool draft_from_start(const struct opd_arch *arch, const struct path *path,
			     struct opd_rule_draft *ret)
{
	int32_t entry_cfa = has_link_register(arch) ? 0 : arch->word_size;
	bool has_record = is_same(path->regs[arch->fp], path->slots[arch->fp]);
	unsigned base = has_record ? arch->fp : arch->sp;

	if (path->regs[base].kind != SUM || path->regs[base].base != arch->sp)
		return false;
	opd_draft_init(ret, base, entry_cfa - path->regs[base].offset);
	if (!has_link_register(arch))
		opd_draft_save(ret, arch->pc, -arch->word_size);
	for (unsigned reg = 0; reg < arch->reg_count; reg++) {
		struct value slot = path->slots[reg];

		if (slot.kind == SUM && slot.base == arch->sp &&
		    is_unchanged(path->saved[reg], reg))
			opd_draft_save(ret, reg, slot.offset - entry_cfa);
	}
	ret->rule.has_frame_record = has_record && opd_rule_finds_record(&ret->rule, arch);
	return true;
}

/*
 * Lists the last places before `pc` at which a function could start, in a ring: those after a jump,
 * a return or a call, and any padding. Decoding x86 from anywhere soon falls into step.
 */
static size_t list_starts(struct opd_text *text, uint64_t pc, bool in_call,
			  uint64_t ret[MAX_STARTS])
{
	size_t count = 0;
	bool may_start = false;
	struct opd_insn insn;

	for (uint64_t at = pc - OP_MIN(pc, MAX_SWEEP); at + in_call <= pc; at += insn.size) {
		if (!decode(text, at, &insn))
			insn = (struct opd_insn){ .control = OPD_TRAPS, .size = 1 };
		if (!text->window_size)
			return 0;
		if (insn.control == OPD_PADDING)
			continue;
		if (may_start && insn.control != OPD_TRAPS)
			ret[count++ % MAX_STARTS] = at;
		may_start = insn.control != OPD_GOES_ON && insn.control != OPD_BRANCHES;
	}
	return count;
}

bool opd_flow_from_start(struct opd_text *text, uint64_t function, uint64_t pc, bool in_call,
			 struct opd_rule_draft *ret)
{
	uint64_t starts[MAX_STARTS];
	struct path path;

	text->steps = 0;
	if (function && reach(text, function, pc, false, &path))
		return draft_from_start(text->arch, &path, ret);

	size_t count = list_starts(text, pc, in_call, starts);
	bool is_found = false;

	text->steps = 0;
	/* The nearest that makes a frame; a leaf may have none. */
	for (size_t back = 1; back <= OP_MIN(count, MAX_STARTS); back++) {
		if (!reach(text, starts[(count - back) % MAX_STARTS], pc, true, &path))
			continue;
		if (!is_unchanged(path.regs[text->arch->sp], text->arch->sp))
			return draft_from_start(text->arch, &path, ret);
		if (!in_call)
			is_found = draft_from_start(text->arch, &path, ret);
	}
	return is_found;
}

bool opd_flow_leads_to(struct opd_text *text, uint64_t from, uint64_t to)
{
	struct path path;

	text->steps = 0;
	return reach(text, from, to, false, &path) && !(path.calls && path.may_have_strayed);
}

static bool runs_straight_on(const struct opd_insn *insn)
{
	return insn->control == OPD_GOES_ON || insn->control == OPD_PADDING ||
	       insn->control == OPD_BRANCHES || insn->control == OPD_CALLS;
}

bool opd_flow_runs_into(struct opd_text *text, uint64_t from, uint64_t to)
{
	struct opd_insn insn;

	for (bool has_called = false; decode(text, from, &insn); from += insn.size) {
		/* Padding after a call ends the function. */
		if (has_called && insn.control == OPD_PADDING && from + insn.size <= to)
			return false;
		if (to - from < insn.size)
			return true;
		if (!runs_straight_on(&insn))
			return false;
		has_called = insn.control == OPD_CALLS;
	}
	return false;
}

bool opd_flow_frame_size(struct opd_text *text, uint64_t function, uint64_t *ret)
{
	enum { MAX_PROLOGUE_STEPS = 48 };
	const struct opd_arch *arch = text->arch;
	bool has_frame = false;
	struct opd_insn insn;
	int64_t size = 0;

	for (int i = 0; i < MAX_PROLOGUE_STEPS && decode(text, function, &insn); i++) {
		if (has_frame && insn.control != OPD_GOES_ON)
			break;
		for (const struct opd_effect *effect = insn.effects;
		     effect < insn.effects + insn.effect_count; effect++) {
			if (effect->kind != OPD_SETS || effect->base != arch->sp)
				continue;
			if (effect->reg == arch->sp) {
				size -= effect->offset;
			} else if (effect->reg == arch->fp) {
				size = effect->offset;
				has_frame = true;
			}
		}
		function += insn.size;
	}
	*ret = (uint64_t)size;
	return has_frame;
}

bool opd_flow_traps(struct opd_text *text, uint64_t pc)
{
	struct opd_insn insn;

	for (int i = 0; i < MAX_STEPS_TO_TRAP && decode(text, pc, &insn); i++, pc += insn.size)
		if (!runs_straight_on(&insn))
			return insn.control == OPD_TRAPS ||
			       (insn.control == OPD_JUMPS && !insn.distance);
	return false;
}

uint64_t opd_flow_find_call(struct opd_text *text, uint64_t start, uint64_t end, uint64_t callee)
{
	uint64_t found = 0;
	struct opd_insn insn;

	if (end - start > MAX_FUNCTION_SIZE)
		return 0;
	for (uint64_t at = start; at < end && decode(text, at, &insn); at += insn.size)
		if (insn.control == OPD_CALLS && insn.distance &&
		    at + (uint64_t)(int64_t)insn.distance == callee)
			found = at + insn.size;
	return found;
}
