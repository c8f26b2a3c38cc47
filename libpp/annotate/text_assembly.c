#include "libpp/annotate/text_assembly.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/base/text.h"
#include "libpp/annotate/annotate.h"
#include "libpp/annotate/printer.h"
#include "libpp/format/escape.h"

#define BYTES_SHOWN_IN_LINE 7
#define MAX_LEADING_LINES 5

struct entry {
	uint32_t function, image;
	uint64_t vma;
	double weight, image_weight;
};

struct entry_vec OP_VEC_BODY(struct entry);

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return OP_COMPARE(b->image_weight, a->image_weight) ?:
		       OP_COMPARE(a->image, b->image)	    ?:
		       OP_COMPARE(b->weight, a->weight)	    ?:
		       OP_COMPARE(a->vma, b->vma)	    ?:
							      OP_COMPARE(a->function, b->function);
}

static void choose_functions(const struct pp_annotator *annotator, const struct pp_printer *printer,
			     struct entry_vec *ret)
{
	const struct pp_profile *profile = annotator->profile;
	OP_AUTO_FREE double *image_weights = op_calloc(profile->pack->images.count, sizeof(double));
	OP_AUTO_FREE struct pp_amount *total = op_calloc(annotator->width, sizeof(*total));

	for (uint32_t id = 0; id < profile->names->functions.count; id++) {
		const struct pp_function *function = &profile->names->functions.items[id];

		if (function->kind == PP_FUNCTION_INLINED ||
		    pp_annotator_leader(annotator, id) != id ||
		    (profile->hidden_functions && profile->hidden_functions[id]))
			continue;
		memset(total, 0, annotator->width * sizeof(*total));
		pp_annotator_add_total(annotator, id, total);
		struct entry entry = { id, profile->identity.images.items[function->image],
				       function->vma, pp_printer_weight(printer, total) };

		image_weights[entry.image] += entry.weight;
		if (pp_printer_passes(printer, total))
			op_vec_push(ret, entry);
	}
	op_for_each (entry, ret)
		entry->image_weight = image_weights[entry->image];
	op_vec_sort(ret, compare_entries);
}

static void print_position(struct pp_printer *printer, const struct pp_annotated_line *line)
{
	pp_print_margin(printer, NULL, NULL);
	pp_print_code(printer, line->file);
	op_buf_printf(&printer->text, ":%" PRIu32 "\n", line->line);
}

/* The first time, a line comes with those before it that have no code, such as its comment. */
static void print_source(struct pp_printer *printer, const struct pp_annotation *annotation,
			 uint32_t index, bool *spoken_for)
{
	const struct pp_annotated_line *lines = annotation->lines.items;
	uint32_t first = index;

	while (first && index - first < MAX_LEADING_LINES && !lines[first].after_gap &&
	       !spoken_for[first - 1] && !printer->view->only_sampled)
		spoken_for[--first] = true;
	for (uint32_t i = first; i <= index; i++) {
		if (!lines[i].text)
			continue;
		pp_print_margin(printer, NULL, NULL);
		pp_print_code(printer, lines[i].text);
		pp_print_end(printer, NULL);
	}
}

static void print_instruction(struct pp_printer *printer, const struct pp_annotation *annotation,
			      const struct pp_instruction *instruction)
{
	struct op_buf *text = &printer->text;

	pp_print_margin(printer, instruction->amounts, annotation->amounts);
	if (!printer->view->no_addresses || !instruction->text)
		op_buf_printf(text, "%8" PRIx64 ":", instruction->vma);
	op_vec_push(text, '\t');
	if (printer->view->raw_bytes && instruction->text) {
		for (uint32_t i = 0; i < instruction->size; i++)
			op_buf_printf(text, "%02x ", instruction->bytes[i]);
		for (uint32_t i = instruction->size; i < BYTES_SHOWN_IN_LINE; i++)
			op_buf_puts(text, "   ");
		op_vec_push(text, '\t');
	}
	op_buf_printable(text, instruction->text ? instruction->text : "(no code)");
	pp_print_end(printer, instruction->amounts);
}

static void print_instructions(struct pp_printer *printer, const struct pp_annotation *annotation)
{
	const struct pp_annotate_view *view = printer->view;
	const struct pp_instruction *items = annotation->instructions.items;
	size_t count = annotation->instructions.count;
	OP_AUTO_FREE bool *shown = op_calloc(count, sizeof(bool));
	OP_AUTO_FREE bool *spoken_for = op_calloc(annotation->lines.count, sizeof(bool));
	const char *file = annotation->lines.count ? annotation->lines.items[0].file : NULL;
	uint32_t last_source = OP_NONE;

	for (size_t i = 0; i < count; i++) {
		shown[i] = items[i].amounts;
		if (items[i].source != OP_NONE)
			spoken_for[items[i].source] = true;
	}
	pp_printer_add_context(printer, shown, count);
	for (size_t i = 0; i < count; i++) {
		if (!shown[i])
			continue;
		if (i && (!shown[i - 1] || (items[i].after_gap && items[i].text))) {
			pp_print_margin(printer, NULL, NULL);
			op_buf_puts(&printer->text, "\t...\n");
		}
		if (items[i].source != OP_NONE && items[i].source != last_source) {
			const struct pp_annotated_line *line =
				&annotation->lines.items[items[i].source];

			if (view->line_numbers || !line->text || line->file != file)
				print_position(printer, line);
			if (view->source)
				print_source(printer, annotation, items[i].source, spoken_for);
			file = line->file;
		}
		last_source = items[i].source;
		print_instruction(printer, annotation, &items[i]);
	}
}

/* Said where it first holds, and not again for each function that follows. */
static void print_problem(struct pp_printer *printer, const struct entry *entry,
			  const char *problem, const char *missing_source, const char **last)
{
	if (problem && problem != *last) {
		pp_print_remark(printer, problem);
		if (missing_source)
			pp_printer_note_missing(printer, missing_source);
		else
			pp_printer_warn_of(printer, entry->image, entry->image_weight, problem);
	}
	*last = problem;
}

static bool has_code(const struct pp_annotations *all)
{
	op_for_each (annotation, &all->list)
		op_for_each (instruction, &annotation->instructions)
			if (instruction->text)
				return true;
	return false;
}

static void print_image(struct pp_printer *printer, const struct entry *entry,
			const struct pp_annotations *all, FILE *out)
{
	const struct pp_profile *profile = printer->profile;
	const char *code_problem = NULL, *source_problem = NULL;

	op_for_each (annotation, &all->list) {
		const struct pp_function *function =
			&profile->names->functions.items[annotation->function];
		const char *image = profile->images.items[function->image].label.full;
		uint64_t vma = function->kind == PP_FUNCTION_UNNAMED ?
				       annotation->instructions.items[0].vma :
				       function->vma;

		if (annotation == all->list.items) {
			pp_print_margin(printer, NULL, NULL);
			pp_print_end(printer, NULL);
			pp_print_margin(printer, NULL, NULL);
			op_buf_printable(&printer->text, image);
			op_buf_printf(&printer->text, ":     file format %s\n", annotation->format);
		}
		pp_print_margin(printer, NULL, NULL);
		op_buf_printf(&printer->text, "\n%s%0*" PRIx64 " <",
			      printer->view->colour ? "\033[1m" : "",
			      strncmp(annotation->format, "elf32", 5) ? 16 : 8, vma);
		op_buf_printable(&printer->text, function->name);
		op_buf_puts(&printer->text, ">:");
		pp_print_total(printer, function->name, annotation->amounts);
		pp_print_end(printer, annotation->amounts);
		print_problem(printer, entry, annotation->code_problem, NULL, &code_problem);
		if (annotation->lines.count ? printer->view->source : !annotation->code_problem)
			print_problem(printer, entry, annotation->source_problem,
				      annotation->missing_source, &source_problem);
		print_instructions(printer, annotation);
		pp_buf_flush(&printer->text, out);
	}
}

struct op_error *pp_annotate_assembly(struct pp_annotator *annotator,
				      const struct pp_annotate_view *view, FILE *out)
{
	PP_AUTO_PRINTER printer = { 0 };
	OP_AUTO_FREE struct entry_vec entries = { 0 };
	OP_AUTO_FREE struct op_u32_vec functions = { 0 };
	bool wants_lines = view->source || view->line_numbers, any_code = false;

	pp_printer_init(&printer, annotator, view);
	choose_functions(annotator, &printer, &entries);
	if (!entries.count)
		return op_error_new(ENOENT,
				    "no function has %g%% of the samples; lower the --threshold",
				    view->threshold);
	pp_print_opening(&printer);
	op_buf_puts(&printer.text, " */\n");
	for (size_t i = 0; i < entries.count; i++) {
		op_vec_push(&functions, entries.items[i].function);
		if (i + 1 < entries.count && entries.items[i + 1].image == entries.items[i].image)
			continue;
		OP_AUTO(pp_annotations) *all = pp_annotations_create(
			annotator, &functions, wants_lines ? PP_ANNOTATE_ALL : PP_ANNOTATE_CODE);

		print_image(&printer, &entries.items[i], all, out);
		any_code = any_code || has_code(all);
		functions.count = 0;
	}
	pp_printer_finish(&printer);
	fflush(out);
	return any_code ?
		       NULL :
		       op_error_new(
			       ENOENT,
			       "none of the sampled code could be disassembled; the comments in the listing say how to get it");
}
