#include "libop/event/spelling.h"

#include <fnmatch.h>

#include "libop/base/text.h"

struct spelling {
	const char *models; /* NULL in the row of an event */
	const char *event;
	const char *mask; /* NULL but in the row of a mask */
	const char *meaning;
};

static const struct spelling spellings[] = {
#define EVENT(name, meaning) { NULL, name, NULL, meaning },
#define MASK(models, event, mask, meaning) { models, event, mask, meaning },
#define DEFAULT(models, event, meaning) { models, event, NULL, meaning },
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

static bool is_for_model(const struct spelling *row, const char *model)
{
	OP_AUTO_STRINGS models = { 0 };

	op_split(row->models, ' ', &models);
	return op_glob_matches_any(&models, model);
}

const char *op_spell_mask(const char *model, const char *event, const char *mask)
{
	for (const struct spelling *row = spellings; row < spellings + OP_ARRAY_SIZE(spellings);
	     row++)
		if (row->mask && !strcasecmp(row->event, event) && is_same_mask(row->mask, mask) &&
		    is_for_model(row, model))
			return row->meaning;
	return NULL;
}

const char *op_spell_default(const char *model, const char *event)
{
	for (const struct spelling *row = spellings; row < spellings + OP_ARRAY_SIZE(spellings);
	     row++)
		if (row->models && !row->mask && !fnmatch(row->event, event, 0) &&
		    is_for_model(row, model))
			return row->meaning;
	return NULL;
}
