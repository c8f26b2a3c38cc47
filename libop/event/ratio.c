#include "libop/event/ratio.h"

#include <strings.h>

#include "libop/base/text.h"

/* Each list is of names for one event: the kernel's, OProfile's and the makers'. */
static const struct {
	const char *title, *parts, *wholes;
} ratios[] = {
	{ "IPC", "instructions,INST_RETIRED,INSTRUCTIONS_RETIRED,RETIRED_INSTRUCTIONS",
	  "cycles,cpu-cycles,CPU_CYCLES,CPU_CLK_UNHALTED,UNHALTED_CORE_CYCLES" },
	{ "cache miss", "cache-misses,LLC_MISSES", "cache-references,LLC_REFS,LLC_REFERENCES" },
	{ "branch miss",
	  "branch-misses,BR_MISS_PRED_RETIRED,BR_MISP_RETIRED,BR_MIS_PRED,RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS",
	  "branches,branch-instructions,BR_INST_RETIRED,BR_PRED,RETIRED_BRANCH_INSTRUCTIONS" },
	{ "L1D miss", "L1D_CACHE_REFILL", "L1D_CACHE" },
	{ "L1I miss", "L1I_CACHE_REFILL", "L1I_CACHE" },
	{ "L2 miss", "L2D_CACHE_REFILL", "L2D_CACHE" },
};

static bool is_among(const char *name, const char *list)
{
	OP_AUTO_STRINGS names = { 0 };

	op_split(list, ',', &names);
	op_for_each (known, &names)
		if (!strcasecmp(*known, name))
			return true;
	return false;
}

/* The kernel's cache events come as CACHE-loads and CACHE-load-misses, and so for stores. */
static size_t shared_stem(const char *part, const char *whole)
{
	size_t length = strlen(whole);

	if (!op_ends_with(whole, "-loads") && !op_ends_with(whole, "-stores"))
		return 0;
	return !strncasecmp(part, whole, length - 1) && !strcasecmp(part + length - 1, "-misses") ?
		       length - 1 :
		       0;
}

bool op_ratio_find(const struct op_event_info *part, const struct op_event_info *whole,
		   struct op_ratio *ret)
{
	size_t stem = shared_stem(part->name, whole->name);

	if ((part->flags ^ whole->flags) & (OP_EVENT_KERNEL | OP_EVENT_USER))
		return false;
	for (size_t i = 0; i < OP_ARRAY_SIZE(ratios); i++)
		if (is_among(part->name, ratios[i].parts) &&
		    is_among(whole->name, ratios[i].wholes)) {
			snprintf(ret->title, sizeof(ret->title), "%s", ratios[i].title);
			ret->is_percent = op_ends_with(ret->title, "miss");
			return true;
		}
	if (!stem || stem + sizeof(" miss") > sizeof(ret->title))
		return false;
	memcpy(mempcpy(ret->title, whole->name, stem), " miss", sizeof(" miss"));
	ret->is_percent = true;
	return true;
}
