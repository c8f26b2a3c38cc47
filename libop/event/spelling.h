/* OProfile's names for a CPU model's events and unit masks, as libpfm4 spells them. */
#ifndef OP_EVENT_SPELLING_H
#define OP_EVENT_SPELLING_H

/* These ignore letter case, and give NULL where events/spellings.def has no row. */
const char *op_spell_event(const char *name);
/* EVENT or EVENT.MASK. `model` is libpfm4's name for the CPU, and `mask` a name or a number. */
const char *op_spell_mask(const char *model, const char *event, const char *mask);
/* A name or a number; or "", for libpfm4's own default or else the lowest mask. */
const char *op_spell_default(const char *model, const char *event);

#endif
