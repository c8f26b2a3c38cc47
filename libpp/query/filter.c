/* Drops from a profile's pack the counts that only the whole pack, or its names, can rule out. */
#include "libpp/query/internal.h"
#include "libpp/query/pattern.h"

enum mark { INCLUDED = PP_INCLUDED, EXCLUDED = 2, FOCUSED = PP_FOCUSED, IGNORED = 8 };

/* Keeps the rows of a pack's table for which `condition`, on `row`, holds. */
#define KEEP_ROWS(table, row, condition)                                 \
	do {                                                             \
		uint32_t kept_ = 0;                                      \
		op_for_each (row, table)                                 \
			if (condition)                                   \
				(table)->items[kept_++] = *(row);        \
		if (kept_ == (table)->count)                             \
			break;                                           \
		(table)->count = kept_;                                  \
		op_table_reindex(table, sizeof(OP_ROW_TYPE(table)),      \
				 offsetof(OP_ROW_TYPE(table), samples)); \
	} while (0)

struct verdict {
	uint32_t context, image;
	bool known, wanted;
};

struct image_filter {
	const struct pp_profile *profile;
	const struct pp_spec *spec;
	const struct pp_listing *listing;
	OP_TABLE(struct verdict) verdicts;
};

static bool is_wanted(struct image_filter *filter, uint32_t context, uint32_t location)
{
	const struct pp_profile *profile = filter->profile;
	struct verdict *verdict =
		op_table_row(&filter->verdicts, known,
			     { .context = context, .image = pp_profile_image(profile, location) });
	const struct op_context *who = &profile->pack->contexts.items[context];
	const struct op_image *image = &profile->pack->images.items[verdict->image];

	if (!verdict->known)
		verdict->wanted =
			(!profile->exclude_dependent || image->name == who->application) &&
			pp_spec_wants_count(filter->spec, filter->listing, who, image);
	verdict->known = true;
	return verdict->wanted;
}

void pp_filter_images(struct pp_profile *profile, const struct pp_spec *spec,
		      const struct pp_listing *listing)
{
	struct image_filter filter = { .profile = profile, .spec = spec, .listing = listing };
	struct op_pack *pack = profile->pack;

	KEEP_ROWS(&pack->counts, count, count->samples);
	if (profile->exclude_dependent || pp_spec_names_images(spec)) {
		KEEP_ROWS(&pack->counts, count,
			  is_wanted(&filter, count->context,
				    pp_profile_own_location(profile, count)));
		KEEP_ROWS(&pack->arcs, arc, is_wanted(&filter, arc->context, arc->callee));
	}
	op_table_deinit(&filter.verdicts);
	op_for_each (count, &pack->counts) {
		profile->has_stacks |= count->callers != OP_STACK_UNRECORDED;
		/* Some recordings give no periods, and shares need one. */
		if (!count->period)
			count->period =
				count->samples * OP_MAX(pack->events.items[count->event].count, 1);
	}
}

struct marks {
	uint8_t *functions; /* by function */
	uint8_t truncated;
};

static struct op_error *mark_functions(const struct pp_profile *profile,
				       const struct op_string_vec *patterns, enum mark mark,
				       struct op_notifier notifier, struct marks *marks)
{
	const struct pp_function cut = { .name = PP_TRUNCATED_NAME };
	bool wild = mark == FOCUSED || mark == IGNORED;
	const char *option = mark == INCLUDED ? "--include-symbols" :
			     mark == EXCLUDED ? "--exclude-symbols" :
			     mark == FOCUSED  ? "--focus" :
						"--ignore";

	op_for_each (text, patterns) {
		OP_CLEANUP(pp_pattern_deinit) struct pp_pattern pattern = { 0 };
		bool matched = false;

		OP_TRY(op_error_prefix(
			pp_pattern_init(&pattern, *text, wild ? PP_PATTERN_WILD : PP_PATTERN_EXACT),
			"%s", option));
		for (size_t i = 0; i < profile->names->functions.count; i++)
			if (pp_pattern_matches(&pattern, &profile->names->functions.items[i])) {
				marks->functions[i] |= (uint8_t)mark;
				matched = true;
			}
		if (wild && !strcmp(*text, cut.name))
			marks->truncated |= (uint8_t)mark;
		else if (!matched)
			op_notify(notifier, OP_WARNING, "%s: no sampled function %s \"%s\"%s",
				  option, wild ? "matches" : "is called", *text,
				  wild ? "; for part of a name, write '*PART*'" : "");
	}
	return NULL;
}

static uint8_t marks_at(const struct pp_profile *profile, const struct marks *marks,
			uint32_t location)
{
	const struct pp_place *place = &profile->names->places.items[location];
	uint8_t found = marks->functions[place->function];

	for (uint32_t i = 0; profile->inlined && i < place->frame_count; i++)
		found |= marks->functions[profile->names->frames.items[place->first_frame + i]
						  .function];
	return found;
}

static bool passes(unsigned found, enum mark needed, bool is_needed, enum mark forbidden)
{
	return (!is_needed || (found & needed)) && !(found & forbidden);
}

static uint8_t marks_above(const struct marks *marks, const uint8_t *nodes, uint32_t stack)
{
	return op_stack_is_node(stack) ? nodes[stack] :
	       stack == OP_STACK_CUT   ? marks->truncated :
					 0;
}

static void filter_stacks(struct pp_profile *profile, const struct marks *marks, bool focused)
{
	struct op_pack *pack = profile->pack;
	OP_AUTO_FREE uint8_t *nodes = op_calloc(pack->stacks.count, 1);

	for (uint32_t i = 0; i < pack->stacks.count; i++)
		nodes[i] = marks_at(profile, marks, op_pack_node(pack, i).location) |
			   marks_above(marks, nodes, op_pack_node(pack, i).parent);
	KEEP_ROWS(&pack->counts, count,
		  passes(marks_at(profile, marks, count->location) |
				 marks_above(marks, nodes, count->callers),
			 FOCUSED, focused, IGNORED));
	KEEP_ROWS(&pack->arcs, arc,
		  passes(marks_at(profile, marks, arc->caller) |
				 marks_at(profile, marks, arc->callee),
			 FOCUSED, focused, IGNORED));
}

static void filter_symbols(struct pp_profile *profile, const struct marks *marks,
			   const struct pp_options *options)
{
	size_t function_count = profile->names->functions.count;
	OP_AUTO_FREE bool *hidden = op_calloc(function_count, sizeof(bool));

	for (size_t i = 0; i < function_count; i++)
		hidden[i] = !passes(marks->functions[i], INCLUDED, options->include_symbols.count,
				    EXCLUDED);
	if (options->symbols_only_hide) {
		profile->hidden_functions = op_steal(hidden);
		return;
	}
	KEEP_ROWS(&profile->pack->counts, count,
		  !hidden[pp_profile_function(profile, pp_profile_own_location(profile, count))]);
	KEEP_ROWS(&profile->pack->arcs, arc, !hidden[pp_profile_function(profile, arc->callee)]);
}

struct op_error *pp_filter_functions(struct pp_profile *profile, const struct pp_options *options)
{
	OP_AUTO_FREE uint8_t *functions = op_calloc(profile->names->functions.count, 1);
	struct op_notifier notifier = options->names.notifier;
	struct marks marks = { .functions = functions };

	OP_TRY(mark_functions(profile, &options->include_symbols, INCLUDED, notifier, &marks));
	OP_TRY(mark_functions(profile, &options->exclude_symbols, EXCLUDED, notifier, &marks));
	OP_TRY(mark_functions(profile, &options->focus, FOCUSED, notifier, &marks));
	OP_TRY(mark_functions(profile, &options->ignore, IGNORED, notifier, &marks));
	if (options->focus.count || options->ignore.count)
		filter_stacks(profile, &marks, options->focus.count);
	if (options->include_symbols.count || options->exclude_symbols.count)
		filter_symbols(profile, &marks, options);
	if (!options->include_symbols.count && !options->focus.count)
		return NULL;
	for (size_t i = 0; i < profile->names->functions.count; i++)
		functions[i] = functions[i] & EXCLUDED ? 0 : functions[i] & (INCLUDED | FOCUSED);
	profile->chosen_functions = op_steal(functions);
	return NULL;
}
