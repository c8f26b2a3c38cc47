#include "libpp/annotate/instructions.h"

#include "libop/base/bisect.h"
#include "libop/base/text.h"

#define MAX_FUNCTION_SIZE (4 << 20)
/* Where code has no bounds: how far it is shown past a sample, and back to the top of a loop. */
#define BYTES_AFTER 48
#define MAX_LOOP_SIZE 512
/* Jumps within a function of a longer name, as C++ has them, show only the offset. */
#define MAX_REPEATED_NAME 60

struct cutter {
	struct pp_code *code;
	struct pp_annotations *all;
	struct pp_annotation *annotation;
	const struct pp_function *function;
	const struct pp_sample *next, *end; /* the samples that have no instruction yet */
	struct op_u64_vec targets; /* by instruction; 0 for none */
	struct op_buf bytes, text;
	struct pp_decoded decoded;
};

struct run {
	uint64_t offset, vma, size;
	/* A file's function is taken as it is, even if a sample lies inside an instruction. */
	bool follows_samples;
};

static void cutter_deinit(struct cutter *cutter)
{
	op_vec_deinit(&cutter->targets);
	op_vec_deinit(&cutter->bytes);
	op_vec_deinit(&cutter->text);
	op_vec_deinit(&cutter->decoded.text);
}

static void name_target(struct cutter *cutter, uint64_t vma)
{
	struct pp_code *code = cutter->code;
	const struct pp_annotator *annotator = code->annotator;
	const struct pp_function *function = cutter->function;
	uint64_t target = cutter->decoded.target;
	bool is_module =
		annotator->profile->pack->images.items[code->image].kind == OP_IMAGE_MODULE;

	/* A .ko file has zeros where the loader puts the distance to another section. */
	if (is_module && target - vma <= cutter->decoded.size) {
		op_buf_puts(&cutter->text, " <set when loaded>");
	} else if (target - function->vma < function->size) {
		uint64_t into = target - function->vma;
		bool is_long =
			into && strnlen(function->name, MAX_REPEATED_NAME + 1) > MAX_REPEATED_NAME;

		pp_buf_named_offset(&cutter->text, is_long ? "" : function->name, into);
	} else {
		if (!code->targets)
			code->targets = pp_targets_create(annotator->profile->pack, code->image,
							  code->binary, annotator->naming.demangle);
		pp_buf_target(&cutter->text, code->targets, target);
	}
}

static const char *text_of(struct cutter *cutter, uint64_t vma)
{
	struct pp_decoded *decoded = &cutter->decoded;
	const char *text = op_buf_text(&decoded->text);

	if (decoded->target_end) {
		cutter->text.count = 0;
		op_buf_append(&cutter->text, text, decoded->target_end);
		name_target(cutter, vma);
		op_buf_puts(&cutter->text, text + decoded->target_end);
		text = op_buf_text(&cutter->text);
	}
	return op_intern(&cutter->all->strings, text);
}

static uint64_t end_offset(const struct pp_annotation *annotation)
{
	size_t count = annotation->instructions.count;

	return count ? annotation->instructions.items[count - 1].offset +
			       annotation->instructions.items[count - 1].size :
		       0;
}

static void add_instruction(struct cutter *cutter, struct pp_instruction instruction,
			    uint64_t target)
{
	struct pp_annotation *annotation = cutter->annotation;
	struct pp_amount *amounts = NULL;

	for (; cutter->next < cutter->end &&
	       cutter->next->offset - instruction.offset < OP_MAX(instruction.size, 1);
	     cutter->next++) {
		amounts =
			amounts ?:
				  pp_annotations_amounts(cutter->all, cutter->code->annotator->width);
		pp_amount_add(&amounts[cutter->next->column], cutter->next->amount);
	}
	instruction.amounts = amounts;
	instruction.source = instruction.target = OP_NONE;
	instruction.after_gap =
		annotation->instructions.count && end_offset(annotation) != instruction.offset;
	op_vec_push(&annotation->instructions, instruction);
	op_vec_push(&cutter->targets, target);
}

/* What only passes through an address is a call, and lies inside its instruction. */
static bool begins_instruction(const struct cutter *cutter, const struct pp_sample *sample)
{
	return sample->column < cutter->code->annotator->profile->columns.count &&
	       !sample->is_of_call;
}

/* The distance to the next sampled address beyond `offset`, if it is less than `limit`. */
static size_t room_before_sample(const struct cutter *cutter, uint64_t offset, size_t limit)
{
	for (const struct pp_sample *sample = cutter->next; sample < cutter->end; sample++)
		if (sample->offset > offset && begins_instruction(cutter, sample))
			return (size_t)OP_MIN(sample->offset - offset, limit);
	return limit;
}

static void decode_run(struct cutter *cutter, struct run run)
{
	struct pp_decoded *decoded = &cutter->decoded;

	pp_code_read(cutter->code, run.offset, (size_t)run.size + PP_MAX_INSTRUCTION_SIZE,
		     &cutter->bytes);
	size_t available = cutter->bytes.count;

	if (!available)
		return;
	uint8_t *bytes = op_memdup(cutter->bytes.items, available);

	op_vec_push(&cutter->all->blocks, bytes);
	for (size_t at = 0; at < OP_MIN(run.size, available); at += decoded->size) {
		size_t room = available - at;

		if (run.follows_samples)
			room = room_before_sample(cutter, run.offset + at, room);
		pp_disassemble(cutter->code->disassembler, run.vma + at, bytes + at, room, decoded);
		add_instruction(cutter,
				(struct pp_instruction){ .vma = run.vma + at,
							 .offset = run.offset + at,
							 .text = text_of(cutter, run.vma + at),
							 .bytes = bytes + at,
							 .size = decoded->size },
				decoded->target_end ? decoded->target : 0);
	}
}

/* How far before the run lies the earliest place that one of its jumps leads to. */
static uint64_t reach_back(const struct cutter *cutter, size_t first, struct run run,
			   uint64_t limit)
{
	uint64_t farthest = 0;

	for (size_t i = first; i < cutter->targets.count; i++) {
		uint64_t distance = run.vma - cutter->targets.items[i];
		const char *text = cutter->annotation->instructions.items[i].text;
		/* Data is reached by a comment on x86, and by adr or ldr on arm64. */
		bool is_direct = !strchr(text, '#') && !op_starts_with(text, "adr") &&
				 !op_starts_with(text, "ldr");

		if (is_direct && cutter->targets.items[i] && distance <= limit)
			farthest = OP_MAX(farthest, distance);
	}
	return farthest;
}

static void decode_around_samples(struct cutter *cutter)
{
	struct pp_annotation *annotation = cutter->annotation;
	const struct pp_function *function = cutter->function;
	const struct pp_sample *start = cutter->next;
	uint64_t after = function->kind == PP_FUNCTION_INLINED ? 1 : BYTES_AFTER;
	uint64_t shown_end = end_offset(annotation) <= start->offset ? end_offset(annotation) : 0;
	uint64_t floor = OP_MAX(shown_end, function->size ? function->offset : 0);
	struct run run = { start->offset, start->vma, after, true };
	size_t first = annotation->instructions.count;

	for (const struct pp_sample *sample = start;
	     sample < cutter->end && sample->offset - run.offset < run.size + after - 1; sample++)
		run.size = sample->offset - run.offset + after;
	if (run.offset - function->offset < function->size)
		run.size = OP_MIN(run.size, function->offset + function->size - run.offset);
	decode_run(cutter, run);
	uint64_t back =
		after == 1 || floor > run.offset ?
			0 :
			reach_back(cutter, first, run, OP_MIN(run.offset - floor, MAX_LOOP_SIZE));

	if (!back)
		return;
	pp_code_read(cutter->code, run.offset - back, (size_t)back, &cutter->bytes);
	if (cutter->bytes.count < back)
		return;
	cutter->next = start;
	annotation->instructions.count = cutter->targets.count = first;
	decode_run(cutter,
		   (struct run){ run.offset - back, run.vma - back, run.size + back, true });
}

static void link_jumps(struct cutter *cutter)
{
	struct pp_instruction *items = cutter->annotation->instructions.items;
	size_t count = cutter->targets.count;

	for (size_t i = 0; i < count; i++) {
		uint64_t target = cutter->targets.items[i];
		size_t at = op_bisect(j, target ? count : 0, items[j].vma < target);

		if (target && at < count && items[at].vma == target)
			items[i].target = (uint32_t)at;
	}
}

static char *explain_lack(struct pp_code *code, const struct pp_annotation *annotation)
{
	if (pp_binary_image(code->binary)->kind == OP_IMAGE_ANON)
		op_for_each (instruction, &annotation->instructions)
			if (instruction->text)
				return op_strdup(
					"--keep-code missed some of this code: it had gone before it "
					"was read, or too many pages were sampled");
	return pp_code_explain(code);
}

void pp_code_annotate(struct pp_code *code, struct pp_annotations *all,
		      struct pp_annotation *annotation, enum pp_annotate_parts parts)
{
	const struct pp_profile *profile = code->annotator->profile;
	const struct pp_function *function = &profile->names->functions.items[annotation->function];
	struct pp_samples samples = pp_annotator_samples(code->annotator, annotation->function);
	bool decodes = (parts & PP_ANNOTATE_CODE) && code->disassembler;
	OP_CLEANUP(cutter_deinit)
	struct cutter cutter = { .code = code,
				 .all = all,
				 .annotation = annotation,
				 .function = function,
				 .next = samples.items,
				 .end = samples.items + samples.count };

	if (decodes && function->size && function->size <= MAX_FUNCTION_SIZE)
		decode_run(&cutter, (struct run){ function->offset, function->vma, function->size,
						  !pp_binary_path(code->binary) });
	bool lacks_code = !annotation->instructions.count && !samples.count;

	while (cutter.next < cutter.end) {
		const struct pp_sample *sample = cutter.next;

		if (decodes && begins_instruction(&cutter, sample))
			decode_around_samples(&cutter);
		if (cutter.next != sample)
			continue;
		add_instruction(
			&cutter,
			(struct pp_instruction){ .vma = sample->vma, .offset = sample->offset }, 0);
		lacks_code |= !decodes || begins_instruction(&cutter, sample);
	}
	link_jumps(&cutter);
	if (lacks_code && (parts & PP_ANNOTATE_CODE)) {
		OP_AUTO_FREE char *problem = explain_lack(code, annotation);

		annotation->code_problem = op_intern(&all->strings, problem);
	}
}
