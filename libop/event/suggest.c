#include "libop/event/suggest.h"

#include "libop/base/text.h"
#include "libop/event/names.h"

#define MOST_SUGGESTED 3
/* A name that holds the word ranks with those two edits away. */
#define PART_DISTANCE 2
#define MIN_PART_LENGTH 3

struct nearest {
	const char *word;
	unsigned distance; /* of those in `names`, or the most that will do */
	struct op_string_vec names;
};

static struct nearest nearest_to(const char *word)
{
	return (struct nearest){ word, (unsigned)OP_MIN((strlen(word) + 5) / 4, 5), { 0 } };
}

static void consider(struct nearest *nearest, const char *name)
{
	unsigned distance = op_edit_distance(nearest->word, name);

	if (strlen(nearest->word) >= MIN_PART_LENGTH && strcasestr(name, nearest->word))
		distance = OP_MIN(distance, PART_DISTANCE);
	if (distance > nearest->distance)
		return;
	if (distance < nearest->distance)
		op_string_vec_deinit(&nearest->names);
	nearest->distance = distance;
	op_for_each (known, &nearest->names)
		if (strcasecmp(*known, name) == 0)
			return;
	if (nearest->names.count < MOST_SUGGESTED)
		op_vec_push(&nearest->names, op_strdup(name));
}

static char *take_question(struct nearest *nearest)
{
	OP_AUTO_STRINGS names = nearest->names;
	struct op_buf text = { 0 };

	for (size_t i = 0; i < names.count; i++) {
		const char *joint = i + 1 < names.count ? ", " : " or ";

		op_buf_printf(&text, "%s%s", i ? joint : "did you mean ", names.items[i]);
	}
	if (names.count)
		op_buf_puts(&text, "? ");
	return op_buf_take_text(&text);
}

static void consider_pmu(struct nearest *nearest, const struct op_pmu *pmu)
{
	OP_AUTO_STRINGS events = { 0 };

	op_pmu_list_events(pmu, &events);
	op_for_each (event, &events) {
		OP_AUTO_FREE char *full = op_asprintf("%s/%s/", pmu->name, *event);

		consider(nearest, pmu->core ? *event : full);
	}
}

char *op_suggest_events(const struct op_pmus *pmus, const struct op_model *model, const char *name)
{
	struct nearest nearest = nearest_to(name);
	OP_AUTO_FREE struct op_model_event_vec events = { 0 };

	for (const struct op_generic_event *event = op_generic_events; event->name; event++)
		consider(&nearest, event->name);
	for (const struct op_event_alias *alias = op_event_aliases; alias->name; alias++)
		if (alias->meaning && !strchr(alias->name, '*'))
			consider(&nearest, alias->name);
	op_for_each (pmu, &pmus->all)
		consider_pmu(&nearest, pmu);
	if (model)
		op_model_list_events(model, &events);
	op_for_each (event, &events)
		consider(&nearest, event->name);
	return take_question(&nearest);
}

char *op_suggest_pmus(const struct op_pmus *pmus, const char *name)
{
	struct nearest nearest = nearest_to(name);

	op_for_each (pmu, &pmus->all)
		consider(&nearest, pmu->name);
	return take_question(&nearest);
}
