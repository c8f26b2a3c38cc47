#include "libpp/annotate/lines.h"

#include "libpp/annotate/versions.h"

/* Lines without code are shown where no more than these lie between two that have some. */
#define MAX_FILLED_LINES 40

struct line_key {
	const struct pp_source_file *file;
	uint32_t line;
	uint32_t is_foreign; /* it is not in the function's own file */

	struct pp_amount *amounts;
	uint32_t index; /* in the annotation */
	size_t stamp; /* the last pass that was added, plus one */
};

union line_keys OP_TABLE_BODY(struct line_key);

/* A pack of the annotated instructions, and its names. */
struct lookup {
	struct op_pack *pack;
	uint32_t *images; /* by image of the profile: the id here, plus one; or 0 */
	struct op_u32_vec locations; /* by instruction */
	struct pp_names *names;
};

static void lookup_deinit(struct lookup *lookup)
{
	pp_names_destroy(lookup->names);
	op_vec_deinit(&lookup->locations);
	free(lookup->images);
	op_pack_destroy(lookup->pack);
}

static uint32_t take_image(struct lookup *lookup, const struct pp_profile *profile, uint32_t id)
{
	const struct op_pack *from = profile->pack;
	const struct op_image *image = &from->images.items[id];

	if (lookup->images[id])
		return lookup->images[id] - 1;
	lookup->images[id] = op_pack_image(lookup->pack, image) + 1;
	/* The same build may be found only under another of its paths. */
	pp_for_each_kin (each, profile->kin, from, id) {
		const struct op_image *other = &from->images.items[each];

		if (other->kind == OP_IMAGE_FILE && op_id_equal(&other->id, &image->id))
			op_pack_image(lookup->pack, other);
	}
	return lookup->images[id] - 1;
}

static void lookup_init(struct lookup *lookup, const struct pp_annotations *all,
			const struct pp_annotator *annotator)
{
	const struct op_pack *from = annotator->profile->pack;
	const struct pp_function *functions = annotator->profile->names->functions.items;

	lookup->pack = op_pack_create();
	lookup->images = op_calloc(from->images.count, sizeof(uint32_t));
	op_for_each (fact, &from->facts)
		op_pack_set_fact(lookup->pack, fact->key, fact->value);
	op_for_each (annotation, &all->list) {
		uint32_t image = take_image(lookup, annotator->profile,
					    functions[annotation->function].image);

		op_for_each (instruction, &annotation->instructions)
			op_vec_push(&lookup->locations,
				    op_pack_location(lookup->pack, image, instruction->offset));
	}
	op_for_each (symbol, &from->symbols) {
		struct op_symbol copy = *symbol;

		if (!lookup->images[symbol->image])
			continue;
		copy.image = lookup->images[symbol->image] - 1;
		copy.code = NULL;
		op_pack_symbol(lookup->pack, &copy);
	}
	lookup->names = pp_names_create(lookup->pack, &annotator->naming);
}

static int compare_keys(const void *left, const void *right)
{
	const struct line_key *a = *(struct line_key *const *)left;
	const struct line_key *b = *(struct line_key *const *)right;

	return OP_COMPARE(a->is_foreign, b->is_foreign)	    ?:
		       strcmp(a->file->name, b->file->name) ?:
							      OP_COMPARE(a->line, b->line);
}

struct builder {
	struct pp_annotations *all;
	struct pp_annotator *annotator;
	struct pp_annotation *annotation;
	uint32_t image;
	const struct pp_image_status *status;
	const struct pp_source_file *own_file;
	union line_keys keys;
};

static void add_line(struct builder *builder, const struct line_key *key)
{
	struct pp_annotation *annotation = builder->annotation;
	size_t count = annotation->lines.count;
	struct pp_annotated_line line = { .file = key->file->name,
					  .line = key->line,
					  .is_private = key->file->is_private,
					  .amounts = key->amounts };
	OP_AUTO_BUF text = { 0 };

	line.after_gap = count && (annotation->lines.items[count - 1].file != line.file ||
				   annotation->lines.items[count - 1].line + 1 != line.line);
	if (key->line - 1 < key->file->lines.count) {
		pp_buf_source_line(&text, key->file->lines.items[key->line - 1]);
		line.text = op_intern(&builder->all->strings, op_buf_text(&text));
	}
	op_vec_push(&annotation->lines, line);
}

/* `last` is the last line that the function has in its file. */
static void note_doubt(struct builder *builder, const struct line_key *last)
{
	struct pp_annotation *annotation = builder->annotation;
	struct pp_source_use use = { builder->image, last->line, builder->status };
	OP_AUTO_FREE char *doubt = annotation->source_problem ?
					   NULL :
					   pp_annotator_doubt(builder->annotator, last->file, use);

	if (!doubt)
		return;
	annotation->source_problem = op_intern(&builder->all->strings, doubt);
	annotation->missing_source = last->file->is_missing ? last->file->name : NULL;
}

static void list_lines(struct builder *builder)
{
	struct pp_annotation *annotation = builder->annotation;
	OP_AUTO_VEC(struct line_key *) order = { 0 };
	const struct line_key *last = NULL;

	op_for_each (key, &builder->keys)
		op_vec_push(&order, key);
	op_vec_sort(&order, compare_keys);
	op_for_each (item, &order) {
		struct line_key *key = *item;

		if (item + 1 == order.items + order.count || item[1]->file != key->file)
			note_doubt(builder, key);
		if (last && last->file == key->file &&
		    key->line - last->line <= (key->is_foreign ? 3 : MAX_FILLED_LINES) &&
		    key->line <= key->file->lines.count)
			for (uint32_t line = last->line + 1; line < key->line; line++)
				add_line(builder, &(struct line_key){ key->file, line });
		key->index = (uint32_t)annotation->lines.count;
		add_line(builder, key);
		last = key;
	}
	op_for_each (instruction, &annotation->instructions) {
		if (instruction->source != OP_NONE)
			instruction->source = builder->keys.items[instruction->source].index;
		for (uint32_t i = 0; i < instruction->passed_count; i++)
			instruction->passed_lines[i] =
				builder->keys.items[instruction->passed_lines[i]].index;
	}
}

static uint32_t key_of(struct builder *builder, const char *name, uint32_t line)
{
	const struct pp_source_file *file =
		pp_sources_get(&builder->annotator->sources, name, builder->image,
			       &builder->status->owners, false);

	builder->own_file = builder->own_file ?: file;
	return op_table_id(&builder->keys, amounts,
			   { .file = file, .line = line, .is_foreign = file != builder->own_file });
}

static void add_to_line(struct builder *builder, uint32_t id, uint32_t place,
			struct pp_amount amount)
{
	struct line_key *key = &builder->keys.items[id];

	if (!key->amounts)
		key->amounts = pp_annotations_amounts(builder->all, builder->annotator->width);
	pp_amount_add(&key->amounts[place], amount);
}

/* A pass goes through an instruction's own line, and those that call what was inlined there. */
static void find_passed_lines(struct builder *builder, const struct pp_names *names,
			      uint32_t location, struct pp_instruction *instruction)
{
	const struct pp_function *own =
		&builder->annotator->profile->names->functions.items[builder->annotation->function];
	const struct pp_place *place = &names->places.items[location];

	instruction->passed_lines = op_calloc(place->frame_count, sizeof(uint32_t));
	op_vec_push(&builder->all->blocks, instruction->passed_lines);
	for (uint32_t i = 0; i < place->frame_count; i++) {
		const struct pp_frame *frame = &names->frames.items[place->first_frame + i];

		if (frame->file && frame->line)
			instruction->passed_lines[instruction->passed_count++] =
				key_of(builder, frame->file, frame->line);
		if (own->kind == PP_FUNCTION_INLINED &&
		    !strcmp(names->functions.items[frame->function].name, own->name))
			break;
	}
}

/* Marks the lines that a pass goes through at an instruction, and adds it to those that are new. */
static void add_pass(struct builder *builder, const struct pp_instruction *instruction, size_t id,
		     bool only_marks)
{
	const struct pp_pass *pass = &builder->annotator->passes.items[id];

	for (uint32_t i = 0; instruction && i < instruction->passed_count; i++) {
		uint32_t key = instruction->passed_lines[i];

		if (builder->keys.items[key].stamp != id + 1 && !only_marks)
			add_to_line(builder, key,
				    builder->annotator->profile->columns.count + pass->column,
				    pass->amount);
		builder->keys.items[key].stamp = id + 1;
	}
}

struct holder {
	uint64_t offset;

	const struct pp_instruction *instruction;
};

union holders OP_TABLE_BODY(struct holder);

static const struct pp_instruction *holder_of(const union holders *holders, uint64_t offset)
{
	uint32_t id = op_table_find(holders, instruction, { offset, 0 });

	return id == OP_NONE ? NULL : holders->items[id].instruction;
}

/* Two calls on one line may be on one stack, so lines are summed from passes, not instructions. */
static void add_passes(struct builder *builder, const struct pp_names *names,
		       const uint32_t *locations)
{
	const struct pp_annotator *annotator = builder->annotator;
	const struct pp_annotation *annotation = builder->annotation;
	const size_t *first = &annotator->first_passes[annotation->function];
	OP_CLEANUP(op_table_deinit) union holders holders = { 0 };

	op_for_each (instruction, &annotation->instructions) {
		uint32_t location = *locations++;

		if (!instruction->amounts)
			continue;
		find_passed_lines(builder, names, location, instruction);
		for (uint32_t i = 0; i < OP_MAX(instruction->size, 1); i++)
			op_table_id(&holders, instruction,
				    { instruction->offset + i, instruction });
	}
	/* The lines of its earlier offsets have these samples from the pass that ends there. */
	for (size_t id = first[0]; id < first[1]; id++) {
		const struct pp_offset_list *lists = annotator->offset_lists.items;
		const struct pp_offset_list *last = &lists[annotator->passes.items[id].offsets];

		for (uint32_t list = last->rest; list != OP_NONE; list = lists[list].rest)
			add_pass(builder, holder_of(&holders, lists[list].offset), id, true);
		add_pass(builder, holder_of(&holders, last->offset), id, false);
	}
}

static void place_instructions(struct builder *builder, const struct pp_names *names,
			       const uint32_t *locations)
{
	const struct pp_profile *profile = builder->annotator->profile;
	bool is_inlined = profile->names->functions.items[builder->annotation->function].kind ==
			  PP_FUNCTION_INLINED;

	op_for_each (instruction, &builder->annotation->instructions) {
		const struct pp_place *place = &names->places.items[*locations++];
		const struct pp_frame *frame = &names->frames.items[place->first_frame];
		const struct pp_function *function =
			&names->functions.items[is_inlined ? frame->function : place->function];

		if (!builder->own_file && function->file && function->line)
			key_of(builder, function->file, function->line);
		if (!frame->file || !frame->line)
			continue;
		instruction->source = key_of(builder, frame->file, frame->line);
		struct line_key *key = &builder->keys.items[instruction->source];

		instruction->file = key->file->name;
		instruction->line = key->line;
		for (uint32_t i = 0; instruction->amounts && i < profile->columns.count; i++)
			add_to_line(builder, instruction->source, i, instruction->amounts[i]);
	}
}

void pp_annotations_add_lines(struct pp_annotations *all, struct pp_annotator *annotator)
{
	OP_CLEANUP(lookup_deinit) struct lookup lookup = { 0 };
	size_t done = 0;

	lookup_init(&lookup, all, annotator);
	if (annotator->options.inclusive)
		pp_annotator_find_passes(annotator);
	op_for_each (annotation, &all->list) {
		uint32_t image =
			annotator->profile->names->functions.items[annotation->function].image;
		const struct pp_image_status *status =
			&lookup.names->images.items[lookup.images[image] - 1];
		const char *advice = status->advice;
		struct builder builder = { all, annotator, annotation, image, status };

		if (annotation->instructions.count)
			place_instructions(&builder, lookup.names, lookup.locations.items + done);
		if (annotation->instructions.count && annotator->options.inclusive)
			add_passes(&builder, lookup.names, lookup.locations.items + done);
		done += annotation->instructions.count;
		list_lines(&builder);
		op_table_deinit(&builder.keys);
		if (!annotation->lines.count)
			annotation->source_problem = op_intern(
				&all->strings, advice ? advice : "this code has no source lines");
	}
}
