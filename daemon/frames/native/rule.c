#include "daemon/frames/native/rule.h"

#include <dwarf.h>

void opd_draft_init(struct opd_rule_draft *draft, unsigned cfa_reg, int32_t cfa_offset)
{
	draft->rule = (struct opd_rule){ .saves = draft->saves,
					 .cfa_reg = (uint16_t)cfa_reg,
					 .cfa_offset = cfa_offset };
}

void opd_draft_copy(struct opd_rule_draft *draft, const struct opd_rule *rule)
{
	draft->rule = *rule;
	draft->rule.saves =
		memcpy(draft->saves, rule->saves, rule->save_count * sizeof(*rule->saves));
}

void opd_draft_save(struct opd_rule_draft *draft, unsigned reg, int32_t cfa_offset)
{
	draft->saves[draft->rule.save_count++] =
		(struct opd_save){ .cfa_offset = cfa_offset, .reg = (uint16_t)reg };
}

void opd_draft_frameless(struct opd_rule_draft *draft, const struct opd_arch *arch, int32_t pushed)
{
	bool is_on_stack = arch->return_column == arch->pc;

	opd_draft_init(draft, arch->sp, pushed + (is_on_stack ? arch->word_size : 0));
	if (is_on_stack)
		opd_draft_save(draft, arch->pc, -arch->word_size);
}

void opd_draft_note_if_plain(struct opd_rule_draft *draft, const struct opd_arch *arch)
{
	struct opd_rule *rule = &draft->rule;
	const struct opd_save *link = opd_rule_save(rule, arch->return_column);
	const struct opd_save *fp = opd_rule_save(rule, arch->fp);
	int32_t lowest_offset = 0;

	if (rule->kind != OPD_RULE_STEP || rule->cfa_ops || rule->is_signal_frame || !link ||
	    arch->word_size != sizeof(uint64_t) ||
	    (rule->cfa_reg != arch->sp && rule->cfa_reg != arch->fp))
		return;
	for (const struct opd_save *save = draft->saves; save < draft->saves + rule->save_count;
	     save++) {
		if (save->ops || save->cfa_offset > -arch->word_size ||
		    save->cfa_offset < INT16_MIN ||
		    (save != link && !(arch->preserved >> save->reg & 1)))
			return;
		lowest_offset = OP_MIN(lowest_offset, save->cfa_offset);
	}
	rule->return_offset = (int16_t)link->cfa_offset;
	rule->fp_offset = (int16_t)(fp ? fp->cfa_offset : 0);
	rule->lowest_offset = lowest_offset;
}

const struct opd_rule *opd_draft_intern(struct opd_rule_draft *draft, struct op_interner *pool)
{
	struct opd_rule rule = draft->rule;

	rule.saves = op_intern_bytes(pool, draft->saves, rule.save_count * sizeof(*rule.saves));
	return op_intern_bytes(pool, &rule, sizeof(rule));
}

const struct opd_save *opd_rule_save(const struct opd_rule *rule, unsigned reg)
{
	for (size_t i = 0; i < rule->save_count; i++)
		if (rule->saves[i].reg == reg)
			return &rule->saves[i];
	return NULL;
}

bool opd_rule_finds_record(const struct opd_rule *rule, const struct opd_arch *arch)
{
	const struct opd_save *fp = opd_rule_save(rule, arch->fp);
	const struct opd_save *link = opd_rule_save(rule, arch->return_column);

	if (!fp || !link || fp->ops || link->ops || rule->cfa_ops ||
	    (int64_t)link->cfa_offset - fp->cfa_offset != arch->word_size)
		return false;
	return !arch->record_ends_frame || rule->cfa_reg == arch->fp;
}

static bool ops_read(const struct opd_op *ops, size_t count, unsigned reg)
{
	for (size_t i = 0; i < count; i++)
		if (ops[i].atom == DW_OP_bregx && ops[i].reg == reg)
			return true;
	return false;
}

bool opd_rule_reads(const struct opd_rule *rule, unsigned reg)
{
	for (size_t i = 0; i < rule->save_count; i++)
		if (ops_read(rule->saves[i].ops, rule->saves[i].op_count, reg))
			return true;
	return rule->cfa_ops ? ops_read(rule->cfa_ops, rule->cfa_op_count, reg) :
			       rule->cfa_reg == reg;
}
