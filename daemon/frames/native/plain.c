/*
 * Most of a walk is runs of plain frames (rule.h) whose callers have been met before. This does for
 * them what the unwinder's own step would, several times faster. It follows only the stack pointer
 * and the frame pointer. The other registers matter only when the run ends, and are then taken from
 * the last frames that saved them.
 */
#include "daemon/frames/native/walk.h"

enum { MAX_RUN = 128 };

/* A frame that has been left. */
struct left_frame {
	const struct opd_rule *rule;
	const uint8_t *cfa; /* in the copy */
};

struct run {
	uint64_t sp, fp;
	bool has_fp;
	size_t count;
	struct left_frame frames[MAX_RUN];
};

static uint64_t word_at(const uint8_t *cfa, int32_t offset)
{
	uint64_t word;

	memcpy(&word, cfa + offset, sizeof(word));
	return word;
}

/* Where the CFA is in the copy. NULL if the rule is not plain, or the frame is not all there. */
static inline const uint8_t *find_cfa(const struct run *run, const struct opd_stack_copy *stack,
				      const struct opd_rule *rule, unsigned sp_reg)
{
	bool is_from_sp = rule->cfa_reg == sp_reg;
	uint64_t cfa = (is_from_sp ? run->sp : run->fp) + (uint64_t)(int64_t)rule->cfa_offset;
	uint64_t at = cfa - stack->start;

	if (!rule->return_offset || !(is_from_sp || run->has_fp) || cfa < run->sp ||
	    at > stack->size || (int64_t)at + rule->lowest_offset < 0)
		return NULL;
	return stack->bytes + at;
}

/* Moves `at` to a caller, if that is known to follow a call in a file. */
static inline bool enter_known_caller(const struct opd_walk *walk, uint64_t pc,
				      struct opd_place *at)
{
	const struct opd_space *space = &walk->request->space;
	const struct opd_mapping *mapping = at->mapping;

	if (pc == at->pc && at->in_call)
		return !at->site.follows_no_call;
	if (pc - 1 < mapping->start || pc - 1 >= mapping->end)
		mapping = space->find(space->context, pc - 1);

	const struct opd_site *site =
		mapping ? opd_rules_known_call(walk->rules, mapping, pc - 1) : NULL;

	if (!site || site->follows_no_call)
		return false;
	*at = (struct opd_place){ pc, true, mapping, *site };
	return true;
}

static void restore_registers(struct opd_walk *walk, const struct run *run)
{
	const struct opd_arch *arch = walk->arch;
	struct opd_regs *regs = &walk->regs;
	uint64_t restored = 0, wanted = arch->preserved | OPD_BIT(arch->return_column);

	for (const struct left_frame *frame = run->frames + run->count;
	     restored != wanted && frame-- > run->frames;) {
		for (size_t i = 0; i < frame->rule->save_count; i++) {
			const struct opd_save *save = &frame->rule->saves[i];

			if (!(restored & OPD_BIT(save->reg)))
				regs->values[save->reg] = word_at(frame->cfa, save->cfa_offset);
			restored |= OPD_BIT(save->reg);
		}
		/* A recursion has nothing more to give. */
		while (frame > run->frames && frame[-1].rule == frame->rule)
			frame--;
	}
	regs->values[arch->sp] = run->sp;
	regs->values[arch->pc] = regs->values[arch->return_column];
	regs->known = ((regs->known | restored) & (arch->preserved | OPD_BIT(OPD_REG_VG))) |
		      OPD_BIT(arch->sp) | OPD_BIT(arch->pc);
}

/* Returns how many frames it left. It has added all that it came to, but for the last. */
static size_t take_run(struct opd_walk *walk, struct run *run, size_t room)
{
	const struct opd_stack_copy stack = walk->stack;
	struct opd_native_frame *added = walk->frames->items + walk->frames->count;
	struct opd_place at = walk->at;
	const unsigned sp_reg = walk->arch->sp;
	size_t count = 0;

	for (const uint8_t *cfa;
	     count < room && (cfa = find_cfa(run, &stack, at.site.rule, sp_reg)); count++) {
		const struct opd_rule *rule = at.site.rule;

		if (!enter_known_caller(walk, word_at(cfa, rule->return_offset), &at))
			break;
		run->frames[count] = (struct left_frame){ rule, cfa };
		run->sp = stack.start + (uint64_t)(cfa - stack.bytes);
		if (rule->fp_offset) {
			run->fp = word_at(cfa, rule->fp_offset);
			run->has_fp = true;
		}
		added[count] =
			(struct opd_native_frame){ at.pc - 1, run->sp, opd_place_function(&at) };
	}
	walk->frames->count += count - (count > 0);
	walk->at = at;
	return count;
}

enum op_counter opd_walk_plain_frames(struct opd_walk *walk)
{
	const struct opd_arch *arch = walk->arch;
	enum op_counter state = OPD_GO_ON;
	struct run run; /* too large to clear */

	if (!walk->at.site.rule->return_offset || !opd_regs_has(&walk->regs, arch->sp))
		return state;
	run.sp = walk->regs.values[arch->sp];
	run.fp = walk->regs.values[arch->fp];
	run.has_fp = opd_regs_has(&walk->regs, arch->fp);
	do {
		size_t room = OP_MIN(walk->request->max_frames - walk->frames->count, MAX_RUN);

		op_vec_reserve(walk->frames, walk->frames->count + room);
		run.count = take_run(walk, &run, room);
		if (!run.count)
			break;
		restore_registers(walk, &run);
		/* The last may be a root, or any other kind of frame. */
		state = opd_walk_enter(walk, &walk->at, run.sp);
	} while (run.count == MAX_RUN && state == OPD_GO_ON);
	return state;
}
