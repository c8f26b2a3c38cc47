#include "libpp/annotate/annotator.h"

#include "libop/base/sort.h"
#include "libpp/query/stack.h"
#include "libpp/query/sweep.h"

#define PAGE 4096

uint32_t pp_annotator_leader(const struct pp_annotator *annotator, uint32_t function)
{
	const struct pp_profile *profile = annotator->profile;
	uint32_t leader = profile->identity.functions.items[function];
	const struct pp_function *own = &profile->names->functions.items[function];
	const struct pp_function *first = &profile->names->functions.items[leader];
	/*
	 * Reports also join what a JIT compiled anew, but that is other code under the same name.
	 */
	bool is_other_boot = op_image_is_kernel(&profile->pack->images.items[own->image]) &&
			     profile->pack->images.items[own->image].build_id.size &&
			     own->image != first->image;

	return is_other_boot && own->kind == PP_FUNCTION_SYMBOL && own->size == first->size ?
		       leader :
		       profile->same_code.items[function];
}

/* An address of a function, as the function's leader has it. */
struct site {
	uint64_t offset, vma;
	uint32_t function, zero;
};

static struct site site_at(const struct pp_annotator *annotator, uint32_t location,
			   uint32_t function)
{
	const struct pp_profile *profile = annotator->profile;
	uint32_t leader = pp_annotator_leader(annotator, function);
	const struct pp_function *own = &profile->names->functions.items[function];
	const struct pp_function *first = &profile->names->functions.items[leader];

	return (struct site){
		.offset = profile->pack->locations.items[location].offset - own->offset +
			  first->offset,
		.vma = profile->names->places.items[location].vma - own->vma + first->vma,
		.function = leader,
	};
}

static struct pp_sample *sample_at(struct pp_annotator *annotator, struct site site,
				   uint32_t column)
{
	return op_table_row(&annotator->samples, amount,
			    { site.offset, site.vma, site.function, column });
}

static struct pp_sample *find_sample(struct pp_annotator *annotator, uint32_t location,
				     uint32_t function, uint32_t column)
{
	return sample_at(annotator, site_at(annotator, location, function), column);
}

static void add_own(struct pp_annotator *annotator, const struct op_count *count)
{
	const struct pp_profile *profile = annotator->profile;
	uint32_t column = pp_profile_column(profile, count->event, count->context);
	uint32_t location = pp_profile_own_location(profile, count);
	const uint32_t functions[] = { profile->names->places.items[location].function,
				       pp_profile_function(profile, location) };

	for (size_t i = 0; i < (functions[0] == functions[1] ? 1 : 2); i++) {
		struct pp_sample *sample = find_sample(annotator, location, functions[i], column);

		pp_amount_add(&sample->amount, pp_amount_of(count));
		sample->is_of_call |= location != count->location;
	}
}

/* The keys of a sweep are sites, and either functions or lists of offsets. */
enum key_kind { SITE_KEY, OTHER_KEY, KEY_KINDS };

/* A sample counts once for each address and function on its stack, however often it recurses. */
struct passer {
	struct pp_annotator *annotator;
	uint32_t column;
	OP_TABLE(struct site) sites;
	uint32_t *innermost; /* by location: the site of its innermost frame, plus one; or 0 */
	/* NULL unless it finds passes. By function: the list that it had last, plus one; or 0. */
	uint32_t *lists;
};

static uint64_t lane_of(void *context, const struct op_count *count)
{
	const struct passer *passer = context;

	return pp_profile_column(passer->annotator->profile, count->event, count->context);
}

static void begin_lane(void *context, const struct op_count *count)
{
	((struct passer *)context)->column = (uint32_t)lane_of(context, count);
}

static void extend_list(struct passer *passer, struct pp_sweep *sweep, struct site site)
{
	struct pp_annotator *annotator = passer->annotator;
	uint32_t list = passer->lists[site.function] - 1;

	/* Frames may have been left since, and their offsets with them. */
	while (list != OP_NONE && !pp_sweep_holds(sweep, list * KEY_KINDS + OTHER_KEY))
		list = annotator->offset_lists.items[list].rest;
	list = op_set_id(&annotator->offset_lists, { site.offset, list, site.function });
	pp_sweep_hold(sweep, list * KEY_KINDS + OTHER_KEY);
	passer->lists[site.function] = list + 1;
}

static uint32_t enter(void *context, struct pp_sweep *sweep, uint32_t location,
		      uint32_t above OP_UNUSED)
{
	struct passer *passer = context;
	struct pp_annotator *annotator = passer->annotator;
	const struct pp_profile *profile = annotator->profile;
	uint32_t count;

	if (location == OP_STACK_CUT)
		return OP_NONE;
	for (const struct pp_frame *frames = pp_frames_at(profile, location, &count); count--;) {
		uint32_t id = count ? OP_NONE : passer->innermost[location] - 1;

		if (id == OP_NONE)
			id = op_set_id(&passer->sites,
				       site_at(annotator, location, frames[count].function));
		passer->innermost[location] = count ? passer->innermost[location] : id + 1;
		if (!pp_sweep_hold(sweep, id * KEY_KINDS + SITE_KEY))
			continue;
		if (passer->lists)
			extend_list(passer, sweep, passer->sites.items[id]);
		else
			pp_sweep_hold(sweep,
				      passer->sites.items[id].function * KEY_KINDS + OTHER_KEY);
	}
	return OP_NONE;
}

static void take_total(void *context, uint32_t key, struct pp_amount amount)
{
	struct passer *passer = context;
	struct pp_annotator *annotator = passer->annotator;
	uint32_t id = key / KEY_KINDS, place = annotator->profile->columns.count + passer->column;

	if (key % KEY_KINDS == SITE_KEY)
		sample_at(annotator, passer->sites.items[id], place)->amount = amount;
	else
		op_table_id(&annotator->totals, amount, { id, passer->column, amount });
}

static void take_pass(void *context, uint32_t key, struct pp_amount amount)
{
	struct passer *passer = context;
	struct pp_annotator *annotator = passer->annotator;
	uint32_t id = key / KEY_KINDS;

	if (key % KEY_KINDS == OTHER_KEY)
		op_vec_push(&annotator->passes, { annotator->offset_lists.items[id].function,
						  passer->column, id, amount });
}

static void run_passer(struct passer passer)
{
	const struct op_pack *pack = passer.annotator->profile->pack;
	OP_AUTO_FREE uint32_t *innermost = op_calloc(pack->locations.count, sizeof(*innermost));

	passer.innermost = innermost;
	pp_sweep_run(pack, &(struct pp_sweeper){ lane_of, begin_lane, enter,
						 passer.lists ? take_pass : take_total, &passer });
	op_table_deinit(&passer.sites);
}

static uint64_t function_key(const void *pass)
{
	return ((const struct pp_pass *)pass)->function;
}

void pp_annotator_find_passes(struct pp_annotator *annotator)
{
	size_t function_count = annotator->profile->names->functions.count;

	if (annotator->first_passes)
		return;

	OP_AUTO_FREE uint32_t *lists = op_calloc(function_count, sizeof(*lists));

	if (!annotator->options.only_marks_calls)
		run_passer((struct passer){ .annotator = annotator, .lists = lists });
	op_vec_sort_by(&annotator->passes, function_key);
	annotator->first_passes = op_calloc(function_count + 1, sizeof(size_t));
	op_for_each (pass, &annotator->passes)
		annotator->first_passes[pass->function + 1]++;
	for (size_t i = 0; i < function_count; i++)
		annotator->first_passes[i + 1] += annotator->first_passes[i];
}

/* Far quicker than a sweep, since it follows no stack. */
static void mark_calls(struct pp_annotator *annotator, const bool *is_wanted)
{
	const struct pp_profile *profile = annotator->profile;
	const struct pp_names *names = profile->names;
	OP_AUTO_FREE bool *is_marked = pp_find_callers(profile->pack);

	for (uint32_t id = 0; id < profile->pack->locations.count; id++) {
		const struct pp_place *place = &names->places.items[id];

		if (!is_wanted[id])
			continue;
		if (is_marked[id])
			find_sample(annotator, id, place->function, profile->columns.count);
		for (uint32_t i = 0; profile->inlined && i < place->frame_count; i++)
			find_sample(annotator, id,
				    names->frames.items[place->first_frame + i].function,
				    profile->columns.count);
	}
}

static int compare_samples(const void *left, const void *right)
{
	const struct pp_sample *a = left, *b = right;

	/* Each saved page of anonymous code has a version, and so offsets, of its own. */
	return OP_COMPARE(a->function, b->function)		?:
		       OP_COMPARE(a->vma / PAGE, b->vma / PAGE) ?:
		       OP_COMPARE(a->offset, b->offset)		?:
								  OP_COMPARE(a->column, b->column);
}

/* By location: whether it lies in a function that may be annotated. */
static bool *find_wanted(const struct pp_annotator *annotator)
{
	const struct pp_names *names = annotator->profile->names;
	const struct op_u32_vec *functions = annotator->options.functions;
	OP_AUTO_FREE bool *is_leader = op_calloc(names->functions.count, sizeof(bool));
	OP_AUTO_FREE bool *is_chosen = op_calloc(names->functions.count, sizeof(bool));
	bool *is_wanted = op_calloc(names->places.count, sizeof(bool));

	if (!functions)
		return memset(is_wanted, true, names->places.count);
	op_for_each (function, functions)
		is_leader[pp_annotator_leader(annotator, *function)] = true;
	for (uint32_t id = 0; id < names->functions.count; id++)
		is_chosen[id] = is_leader[pp_annotator_leader(annotator, id)];
	for (size_t id = 0; id < names->places.count; id++) {
		struct pp_place place = names->places.items[id];

		for (uint32_t i = 0; i < place.frame_count; i++)
			is_wanted[id] |=
				is_chosen[names->frames.items[place.first_frame + i].function];
	}
	return is_wanted;
}

static void index_samples(struct pp_annotator *annotator)
{
	const struct pp_profile *profile = annotator->profile;
	size_t function_count = profile->names->functions.count;
	OP_AUTO_FREE bool *is_wanted = find_wanted(annotator);

	op_for_each (count, &profile->pack->counts)
		if (is_wanted[pp_profile_own_location(profile, count)])
			add_own(annotator, count);
	if (annotator->options.inclusive && annotator->options.only_marks_calls)
		mark_calls(annotator, is_wanted);
	else if (annotator->options.inclusive)
		run_passer((struct passer){ .annotator = annotator });
	op_vec_sort(&annotator->samples, compare_samples);
	annotator->first_samples = op_calloc(function_count + 1, sizeof(size_t));
	op_for_each (sample, &annotator->samples)
		annotator->first_samples[sample->function + 1]++;
	for (size_t i = 0; i < function_count; i++)
		annotator->first_samples[i + 1] += annotator->first_samples[i];
}

struct pp_annotator *pp_annotator_create(const struct pp_profile *profile,
					 const struct pp_options *options,
					 const struct pp_annotator_options *extra)
{
	struct pp_annotator *annotator = op_new(struct pp_annotator);

	annotator->profile = profile;
	if (extra)
		annotator->options = *extra;
	annotator->width = profile->columns.count * (annotator->options.inclusive ? 2 : 1);
	annotator->naming =
		(struct pp_names_options){ .search = pp_profile_search(profile, options),
					   .demangle = options->names.demangle,
					   .lines = true };
	annotator->sources.pack = profile->pack;
	annotator->sources.search_dirs = annotator->options.search_dirs;
	annotator->sources.base_dirs = annotator->options.base_dirs;
	annotator->sources.search = annotator->naming.search;
	annotator->built_wall_ns = op_calloc(profile->pack->images.count, sizeof(uint64_t));
	memset(annotator->built_wall_ns, 0xff, profile->pack->images.count * sizeof(uint64_t));
	index_samples(annotator);
	return annotator;
}

void pp_annotator_destroy(struct pp_annotator *annotator)
{
	if (!annotator)
		return;
	free(annotator->built_wall_ns);
	free(annotator->first_passes);
	op_vec_deinit(&annotator->passes);
	op_table_deinit(&annotator->totals);
	op_table_deinit(&annotator->offset_lists);
	free(annotator->first_samples);
	op_table_deinit(&annotator->samples);
	pp_sources_deinit(&annotator->sources);
	free(annotator);
}

struct pp_samples pp_annotator_samples(const struct pp_annotator *annotator, uint32_t function)
{
	static const struct pp_sample none;
	const size_t *first = &annotator->first_samples[pp_annotator_leader(annotator, function)];

	return (struct pp_samples){ first[1] > first[0] ? annotator->samples.items + first[0] :
							  &none,
				    first[1] - first[0] };
}

void pp_annotator_add_total(const struct pp_annotator *annotator, uint32_t function,
			    struct pp_amount *sums)
{
	struct pp_samples samples = pp_annotator_samples(annotator, function);
	uint32_t leader = pp_annotator_leader(annotator, function);
	uint32_t columns = annotator->profile->columns.count;

	for (size_t i = 0; i < samples.count; i++)
		if (samples.items[i].column < columns)
			pp_amount_add(&sums[samples.items[i].column], samples.items[i].amount);
	for (uint32_t column = 0; annotator->totals.count && column < columns; column++) {
		uint32_t id = op_table_find(&annotator->totals, amount, { leader, column });

		if (id != OP_NONE)
			pp_amount_add(&sums[columns + column], annotator->totals.items[id].amount);
	}
}
