#include "libop/event/spelling.h"

#include "libop/base/text.h"

struct spelling {
	const char *models; /* NULL in the row of an event */
	const char *event, *mask, *meaning;
};

static const struct spelling spellings[] = {
#define EVENT(name, meaning) { NULL, name, NULL, meaning },
#define MASK(models, event, mask, meaning) { models, event, mask, meaning },
#include "events/spellings.def"
};

const char *op_spell_event(const char *name)
{
	for (size_t i = 0; i < OP_ARRAY_SIZE(spellings); i++)
		if (!spellings[i].models && !strcasecmp(spellings[i].event, name))
			return spellings[i].meaning;
	return NULL;
}

static bool is_same_mask(const char *a, const char *b)
{
	uint64_t first, second;

	return op_parse_u64(a, &first) && op_parse_u64(b, &second) ? first == second :
								     !strcasecmp(a, b);
}

const char *op_spell_mask(const char *model, const char *event, const char *mask)
{
	for (const struct spelling *row = spellings; row < spellings + OP_ARRAY_SIZE(spellings);
	     row++) {
		OP_AUTO_STRINGS models = { 0 };

		if (!row->models || strcasecmp(row->event, event) != 0 ||
		    !is_same_mask(row->mask, mask))
			continue;
		op_split(row->models, ' ', &models);
		if (op_glob_matches_any(&models, model))
			return row->meaning;
	}
	return NULL;
}
