/*
 * Frames in code that was generated at run time. It has no tables, and keeps a frame pointer only
 * if its compiler chose to, so its instructions are followed until a frame is seen to have a
 * record.
 */
#include "daemon/frames/native/walk.h"

enum { MAX_WORDS_SEARCHED = 64 };

static bool match_frame_edge(const struct opd_walk *walk, struct opd_rule_draft *ret)
{
	const struct opd_space *space = &walk->request->space;
	uint64_t pc = walk->at.pc;
	size_t before = (size_t)OP_MIN(pc - walk->at.mapping->start, OPD_CODE_BEFORE);
	size_t after = (size_t)OP_MIN(walk->at.mapping->end - pc, OPD_CODE_AFTER);
	struct opd_code code = { 0 };

	return space->read(space->context, pc - before, code.bytes + OPD_CODE_BEFORE - before,
			   before + after) &&
	       opd_match_frame_edge(walk->arch, &code, ret);
}

static const struct opd_rule *read_rule(const struct opd_walk *walk)
{
	struct opd_rule_draft draft;
	struct opd_text text;
	uint64_t pc;

	opd_walk_open_text(walk, &walk->at, &text, &pc);
	if (opd_flow_to_return(&text, pc, walk->at.in_call, &draft) != OPD_FLOW_FOUND &&
	    (walk->at.in_call || !match_frame_edge(walk, &draft)))
		return NULL;
	return opd_draft_intern(&draft, &walk->rules->pool);
}

const struct opd_rule *opd_walk_generated_rule(const struct opd_walk *walk)
{
	struct opd_generated_rule entry = { (uintptr_t)walk->at.mapping,
					    walk->at.pc * 2 + walk->at.in_call };
	uint32_t id = op_table_find(&walk->rules->generated, rule, entry);

	if (id != OP_NONE)
		return walk->rules->generated.items[id].rule;
	entry.rule = read_rule(walk);
	op_table_id(&walk->rules->generated, rule, entry);
	return entry.rule;
}

static struct opd_generated_region *region_of(const struct opd_walk *walk)
{
	struct opd_generated_region region = { (uintptr_t)walk->at.mapping,
					       walk->at.mapping->time_ns };
	uint32_t id = op_table_id(&walk->rules->regions, recordless_lead, region);

	return &walk->rules->regions.items[id];
}

void opd_walk_note_record(struct opd_walk *walk, bool has_record)
{
	walk->trusts_records = has_record;
	if (has_record || walk->at.in_call)
		region_of(walk)->recordless_lead += has_record ? -1 : 1;
}

/*
 * Old return addresses lie in most frames, so each kind counts only where there is cause to doubt.
 */
bool opd_walk_may_hide_caller(const struct opd_walk *walk)
{
	int64_t recordless_lead = region_of(walk)->recordless_lead;
	const struct opd_space *space = &walk->request->space;
	const struct opd_arch *arch = walk->arch;
	uint64_t sp = walk->regs.values[arch->sp], word;
	uint64_t end = OP_MIN(walk->regs.values[arch->fp],
			      sp + (uint64_t)MAX_WORDS_SEARCHED * arch->word_size);

	if (recordless_lead < 0 || (!recordless_lead && walk->at.in_call))
		return false;
	for (; sp < end && opd_stack_read(&walk->stack, arch, sp, &word); sp += arch->word_size) {
		struct opd_place place = opd_walk_locate(walk, word, true);
		struct opd_code code = { 0 };

		if (place.site.has_table && place.site.follows_indirect_call)
			return true;
		if (recordless_lead && place.mapping && opd_is_anonymous(place.mapping) &&
		    (!space->read(space->context, place.pc - OPD_CODE_BEFORE, code.bytes,
				  OPD_CODE_BEFORE) ||
		     opd_follows_call(arch, &code, &(int32_t){ 0 })))
			return true;
	}
	return false;
}
