#include "libpp/annotate/code.h"

#define PAGE 4096

uint32_t pp_annotator_leader(const struct pp_annotator *annotator, uint32_t function)
{
	const struct pp_profile *profile = annotator->profile;
	uint32_t leader = profile->identity.functions.items[function];
	const struct pp_function *own = &profile->names->functions.items[function];
	const struct pp_function *first = &profile->names->functions.items[leader];
	/* Reports also join what a JIT compiled anew, but that is other code under the same name.
	 */
	bool is_other_boot = op_image_is_kernel(&profile->pack->images.items[own->image]) &&
			     profile->pack->images.items[own->image].build_id.size &&
			     own->image != first->image;

	return is_other_boot && own->kind == PP_FUNCTION_SYMBOL && own->size == first->size ?
		       leader :
		       profile->same_code.items[function];
}

static void add_sample(struct pp_annotator *annotator, const struct op_count *count,
		       uint32_t function)
{
	const struct pp_profile *profile = annotator->profile;
	uint32_t leader = pp_annotator_leader(annotator, function);
	const struct pp_function *own = &profile->names->functions.items[function];
	const struct pp_function *first = &profile->names->functions.items[leader];
	struct pp_sample key = {
		.offset = profile->pack->locations.items[count->location].offset - own->offset +
			  first->offset,
		.vma = profile->names->places.items[count->location].vma - own->vma + first->vma,
		.function = leader,
		.column = pp_profile_column(profile, count->event, count->context),
	};

	pp_amount_add(&op_table_row(&annotator->samples, amount, key)->amount, pp_amount_of(count));
}

static int compare_samples(const void *left, const void *right)
{
	const struct pp_sample *a = left, *b = right;

	/* Each saved page of anonymous code has a version, and so offsets, of its own. */
	return OP_COMPARE(a->function, b->function)		?:
		       OP_COMPARE(a->vma / PAGE, b->vma / PAGE) ?:
								  OP_COMPARE(a->offset, b->offset);
}

static void index_samples(struct pp_annotator *annotator)
{
	const struct pp_profile *profile = annotator->profile;
	size_t function_count = profile->names->functions.count;

	op_for_each (count, &profile->pack->counts) {
		uint32_t holder = profile->names->places.items[count->location].function;

		add_sample(annotator, count, holder);
		if (pp_profile_function(profile, count->location) != holder)
			add_sample(annotator, count, pp_profile_function(profile, count->location));
	}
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
	annotator->naming =
		(struct pp_names_options){ .search = pp_profile_search(profile, options),
					   .demangle = options->names.demangle,
					   .lines = true };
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

struct pp_amount *pp_annotations_amounts(struct pp_annotations *all,
					 const struct pp_annotator *annotator)
{
	struct pp_amount *amounts = op_calloc(annotator->profile->columns.count, sizeof(*amounts));

	op_vec_push(&all->blocks, amounts);
	return amounts;
}

struct task {
	uint32_t image, index;
};

static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = left, *b = right;

	return OP_COMPARE(a->image, b->image) ?: OP_COMPARE(a->index, b->index);
}

static void add_total(struct pp_annotations *all, const struct pp_annotator *annotator,
		      struct pp_annotation *annotation)
{
	struct pp_samples samples = pp_annotator_samples(annotator, annotation->function);
	struct pp_amount *total = samples.count ? pp_annotations_amounts(all, annotator) : NULL;

	for (size_t i = 0; i < samples.count; i++)
		pp_amount_add(&total[samples.items[i].column], samples.items[i].amount);
	annotation->amounts = total;
}

struct pp_annotations *pp_annotations_create(struct pp_annotator *annotator,
					     const struct op_u32_vec *functions,
					     enum pp_annotate_parts parts)
{
	struct pp_annotations *all = op_new(struct pp_annotations);
	OP_AUTO_VEC(struct task) tasks = { 0 };
	OP_AUTO(pp_code) *code = NULL;

	op_for_each (function, functions) {
		uint32_t leader = pp_annotator_leader(annotator, *function);

		op_vec_push(&tasks, { annotator->profile->names->functions.items[leader].image,
				      (uint32_t)all->list.count });
		op_vec_push(&all->list, { .function = leader });
	}
	/* Image by image, so that only one has its files open. */
	op_vec_sort(&tasks, compare_tasks);
	op_for_each (task, &tasks) {
		if (!code || code->image != task->image) {
			pp_code_destroy(code);
			code = pp_code_create(annotator, task->image);
		}
		add_total(all, annotator, &all->list.items[task->index]);
		pp_code_annotate(code, all, &all->list.items[task->index], parts);
		OP_AUTO_FREE char *format = pp_architecture_format(code->architecture);

		all->list.items[task->index].format = op_intern(&all->strings, format);
	}
	if (parts & PP_ANNOTATE_SOURCE)
		pp_annotations_add_lines(all, annotator);
	return all;
}

void pp_annotations_destroy(struct pp_annotations *annotations)
{
	if (!annotations)
		return;
	op_for_each (annotation, &annotations->list) {
		op_vec_deinit(&annotation->instructions);
		op_vec_deinit(&annotation->lines);
	}
	op_for_each (block, &annotations->blocks)
		free(*block);
	op_vec_deinit(&annotations->blocks);
	op_vec_deinit(&annotations->list);
	op_interner_deinit(&annotations->strings);
	free(annotations);
}
