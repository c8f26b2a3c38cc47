#include "libpp/annotate/annotate.h"

#include "libpp/annotate/instructions.h"
#include "libpp/annotate/lines.h"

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
	if (!pp_annotator_samples(annotator, annotation->function).count)
		return;
	struct pp_amount *total = pp_annotations_amounts(all, annotator->width);

	pp_annotator_add_total(annotator, annotation->function, total);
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
