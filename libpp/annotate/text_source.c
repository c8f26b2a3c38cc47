#include "libpp/annotate/text_source.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "libop/base/file.h"
#include "libpp/annotate/files.h"
#include "libpp/annotate/printer.h"
#include "libpp/annotate/tree.h"
#include "libpp/annotate/versions.h"
#include "libpp/format/escape.h"

/* How each file that is written ends. No file that ends otherwise is ever replaced. */
#define SIGNATURE " * \n * Written by opannotate, which may replace this file.\n */\n"
/* Percentages of the samples. Every binary has a little code without lines, such as its PLT. */
#define UNPLACED_WORTH_A_WARNING 1
#define UNPLACED_WITHOUT_REASON 10

struct choice {
	const struct pp_file_total *file;
	double weight;
};

struct job {
	struct pp_annotator *annotator;
	struct pp_files *files;
	struct pp_printer printer;
	OP_VEC(struct choice) chosen;
};

static void job_deinit(struct job *job)
{
	op_vec_deinit(&job->chosen);
	pp_printer_deinit(&job->printer);
	pp_files_destroy(job->files);
}

static bool matches(const struct op_string_vec *globs, const char *name)
{
	op_for_each (glob, globs)
		for (const char *tail = name; tail;
		     tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL)
			if (!fnmatch(*glob, tail, 0))
				return true;
	return false;
}

static int compare_choices(const void *left, const void *right)
{
	const struct choice *a = left, *b = right;

	return OP_COMPARE(b->weight, a->weight) ?:
		       strcmp(a->file->source->name, b->file->source->name);
}

static struct op_error *choose_files(struct job *job)
{
	const struct pp_annotate_view *view = job->printer.view;
	bool any_matches = false;

	op_for_each (file, &job->files->files) {
		if ((view->include_files.count &&
		     !matches(&view->include_files, file->source->name)) ||
		    matches(&view->exclude_files, file->source->name))
			continue;
		any_matches = true;
		if (pp_printer_passes(&job->printer, file->amounts))
			op_vec_push(&job->chosen,
				    { file, pp_printer_weight(&job->printer, file->amounts) });
	}
	op_vec_sort(&job->chosen, compare_choices);
	if (job->chosen.count)
		return NULL;
	if (any_matches)
		return op_error_new(ENOENT,
				    "no file has %g%% of the samples; lower the --threshold",
				    view->threshold);
	if (job->files->files.count)
		return op_error_new(
			ENOENT,
			"--include-file and --exclude-file leave no sampled file; one of them is %s",
			job->files->files.items[0].source->name);
	return op_error_new(ENOENT, "no sample has a source line; --assembly needs none");
}

static void warn_of_unplaced(struct job *job)
{
	const struct pp_profile *profile = job->printer.profile;

	op_for_each (total, &job->files->unplaced) {
		const char *advice = profile->names->images.items[total->image].advice;
		double weight = pp_printer_weight(&job->printer, total->amounts);

		if (weight >= UNPLACED_WORTH_A_WARNING &&
		    (advice || weight >= UNPLACED_WITHOUT_REASON))
			pp_printer_warn_of(&job->printer, total->image, weight,
					   advice ? advice :
						    "much of its code has no source lines");
	}
}

static void print_opening(struct job *job)
{
	struct pp_printer *printer = &job->printer;

	pp_print_opening(printer);
	if (job->files->unplaced.count)
		op_buf_puts(&printer->text, " * \n * Samples on no source line:\n");
	op_for_each (total, &job->files->unplaced) {
		op_buf_puts(&printer->text, " * ");
		pp_print_amounts(printer, total->amounts);
		op_buf_puts(&printer->text, " ");
		pp_print_in_comment(printer,
				    printer->profile->images.items[total->image].label.full);
		op_buf_puts(&printer->text, "\n");
	}
}

static void print_note(struct pp_printer *printer, const char *lead, const char *text)
{
	op_buf_printf(&printer->text, " * %s", lead);
	pp_print_in_comment(printer, text);
	op_buf_puts(&printer->text, "\n");
}

static void warn_of_source(struct pp_printer *printer, const struct pp_source_file *source,
			   const char *problem)
{
	if (source->is_missing)
		pp_printer_note_missing(printer, source->name);
	else
		pp_printer_warn(printer, problem);
}

static void print_doubts(struct job *job, const struct pp_file_total *file)
{
	const struct pp_source_file *source = file->source;
	uint32_t last_line = file->lines.items[file->lines.count - 1].line;
	OP_AUTO_FREE char *doubt = NULL;

	op_for_each (image, &file->images)
		doubt = doubt ?:
				pp_annotator_doubt(
					job->annotator, source,
					(struct pp_source_use){ *image, last_line,
								&job->printer.profile->names->images
									 .items[*image] });
	if (source->path && strcmp(source->path, source->name) != 0)
		print_note(&job->printer, "Read from ", source->path);
	if (doubt) {
		print_note(&job->printer, "Warning: ", doubt);
		warn_of_source(&job->printer, source, doubt);
	}
}

static void print_file_total(struct job *job, const struct pp_file_total *file)
{
	struct pp_printer *printer = &job->printer;

	op_buf_puts(&printer->text, "/* \n * Total samples for file : \"");
	pp_print_in_comment(printer, file->source->name);
	op_buf_puts(&printer->text, "\"\n * \n * ");
	pp_print_amounts(printer, file->amounts);
	if (!file->lines.items[0].line) {
		op_buf_puts(&printer->text, "\n * <credited to line zero> ");
		pp_print_amounts(printer, file->lines.items[0].amounts);
	}
	op_buf_puts(&printer->text, "\n");
	print_doubts(job, file);
	op_buf_puts(&printer->text, " */\n");
}

static void print_text(struct pp_printer *printer, const struct pp_source_file *source,
		       uint32_t line)
{
	OP_AUTO_BUF text = { 0 };

	if (line > source->lines.count) {
		op_buf_printf(&printer->text, "/* line %" PRIu32 " */", line);
	} else if (printer->view->output_dir) {
		op_buf_append(&printer->text, source->lines.items[line - 1].bytes,
			      source->lines.items[line - 1].size);
	} else {
		pp_buf_source_line(&text, source->lines.items[line - 1]);
		pp_print_code(printer, op_buf_text(&text));
	}
}

/* `*next` is the first of the file's totals that is not before this line, and is moved past it. */
static void print_line(struct pp_printer *printer, const struct pp_file_total *file, uint32_t line,
		       uint32_t *next)
{
	const struct pp_line_total *totals = file->lines.items;
	const struct pp_amount *amounts = NULL;

	if (*next < file->lines.count && totals[*next].line == line &&
	    totals[*next].function == OP_NONE)
		amounts = totals[(*next)++].amounts;
	pp_print_margin(printer, amounts, file->amounts);
	print_text(printer, file->source, line);
	for (; *next < file->lines.count && totals[*next].line == line; ++*next)
		pp_print_total(
			printer,
			printer->profile->names->functions.items[totals[*next].function].name,
			totals[*next].amounts);
	pp_print_end(printer, amounts);
}

static void print_lines(struct pp_printer *printer, const struct pp_file_total *file)
{
	uint32_t count = (uint32_t)file->source->lines.count, next = !file->lines.items[0].line;
	OP_AUTO_FREE bool *shown = op_calloc(count, sizeof(bool));

	op_for_each (total, &file->lines)
		if (total->line - 1 < count)
			shown[total->line - 1] = true;
	pp_printer_add_context(printer, shown, count);
	for (uint32_t i = 0; i < count; i++) {
		if (shown[i] && i && !shown[i - 1]) {
			OP_AUTO_FREE char *remark = op_asprintf("... line %" PRIu32, i + 1);

			pp_print_remark(printer, remark);
		}
		if (shown[i])
			print_line(printer, file, i + 1, &next);
	}
	while (next < file->lines.count)
		print_line(printer, file, file->lines.items[next].line, &next);
}

static struct op_error *fill_file(void *context, int fd)
{
	const struct op_buf *text = &((struct job *)context)->printer.text;

	return op_write_all(fd, text->items, text->count) ? NULL : op_error_errno("cannot write");
}

static bool is_earlier_output(void *context, int fd)
{
	const struct job *job = context;
	char ending[sizeof(SIGNATURE) - 1];
	struct stat status;

	if (fstat(fd, &status) < 0 || (size_t)status.st_size < sizeof(ending))
		return false;
	op_for_each (file, &job->files->files)
		if (file->source->path && op_is_same_file(&file->source->status, &status))
			return false;
	return op_read_at(fd, ending, sizeof(ending), (size_t)status.st_size - sizeof(ending)) &&
	       !memcmp(ending, SIGNATURE, sizeof(ending));
}

/* A copy must not show others what the original does not. */
static bool is_public(const struct pp_source_file *source)
{
	OP_AUTO_CLOSE int fd = op_open_for(&(struct op_owners){ 0 }, source->path);

	return fd >= 0;
}

static struct op_error *write_files(struct job *job)
{
	struct pp_printer *printer = &job->printer;
	PP_AUTO_TREE tree = { .fd = -1 };
	OP_AUTO(op_error) *refusal = NULL;
	size_t written = 0;

	OP_TRY(pp_tree_init(&tree, printer->view->output_dir, 0666));
	op_for_each (choice, &job->chosen) {
		const struct pp_source_file *source = choice->file->source;

		if (!source->path) {
			warn_of_source(printer, source, source->problem);
			continue;
		}
		printer->text.count = 0;
		print_lines(printer, choice->file);
		print_file_total(job, choice->file);
		print_opening(job);
		op_buf_puts(&printer->text, SIGNATURE);
		OP_AUTO(op_error) *error = pp_tree_add(
			&tree, &(struct pp_tree_file){ source->name, fill_file, is_earlier_output,
						       job, !is_public(source) });

		if (error && error->code != EEXIST)
			return op_steal(error);
		written += !error;
		refusal = refusal ?: op_steal(error);
	}
	if (refusal)
		return op_error_advise(
			op_steal(refusal),
			"only opannotate's own files are replaced, so name another --output-dir");
	return written ? NULL : op_error_new(ENOENT, "no source was found, so none was written");
}

struct op_error *pp_annotate_sources(struct pp_annotator *annotator,
				     const struct pp_annotate_view *view, FILE *out)
{
	OP_CLEANUP(job_deinit) struct job job = { annotator, pp_files_create(annotator) };
	struct op_error *error = NULL;

	pp_printer_init(&job.printer, annotator, view);
	warn_of_unplaced(&job);
	OP_TRY(choose_files(&job));
	if (view->output_dir) {
		error = write_files(&job);
	} else {
		print_opening(&job);
		op_buf_puts(&job.printer.text, " */\n");
		op_for_each (choice, &job.chosen) {
			print_file_total(&job, choice->file);
			op_buf_puts(&job.printer.text, "\n\n");
			print_lines(&job.printer, choice->file);
			pp_buf_flush(&job.printer.text, out);
		}
	}
	pp_printer_finish(&job.printer);
	return error;
}
