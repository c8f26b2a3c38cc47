#include "libpp/annotate/printer.h"

#include <inttypes.h>

#include "libop/base/text.h"
#include "libpp/format/fields.h"
#include "libpp/format/preamble.h"

#define MIN_COUNT_WIDTH 6
#define PERCENT_WIDTH 7
#define MAX_WARNINGS 10
#define LARGE_PART_PERCENT 25
#define HOT_PERCENT 5
#define WARM_PERCENT 0.5

void pp_printer_init(struct pp_printer *printer, const struct pp_annotator *annotator,
		     const struct pp_annotate_view *view)
{
	const struct pp_profile *profile = annotator->profile;

	*printer = (struct pp_printer){ profile, view, .width = annotator->width,
					.first_ranked = annotator->width - profile->columns.count,
					.count_width = MIN_COUNT_WIDTH };
	op_for_each (column, &profile->columns)
		printer->count_width = OP_MAX(printer->count_width,
					      snprintf(NULL, 0, "%" PRIu64, column->total.samples));
}

void pp_printer_deinit(struct pp_printer *printer)
{
	op_vec_deinit(&printer->text);
	op_interner_deinit(&printer->warned);
	op_interner_deinit(&printer->missing);
}

void pp_print_in_comment(struct pp_printer *printer, const char *text)
{
	OP_AUTO_FREE char *safe = op_printable(text);

	for (const char *at = safe; *at; at++) {
		op_vec_push(&printer->text, (uint8_t)*at);
		if (at[0] == '*' && at[1] == '/')
			op_vec_push(&printer->text, '\\');
	}
}

void pp_print_code(struct pp_printer *printer, const char *text)
{
	for (const char *tab; (tab = strchr(text, '\t')); text = tab + 1) {
		OP_AUTO_FREE char *part = op_strndup(text, (size_t)(tab - text));

		op_buf_printable(&printer->text, part);
		op_vec_push(&printer->text, '\t');
	}
	op_buf_printable(&printer->text, text);
}

static void print_comment_line(struct pp_printer *printer, const char *lead, const char *text)
{
	op_buf_printf(&printer->text, " * %s", lead);
	pp_print_in_comment(printer, text);
	op_vec_push(&printer->text, '\n');
}

void pp_print_opening(struct pp_printer *printer)
{
	const struct pp_annotate_view *view = printer->view;
	OP_AUTO_BUF preamble = { 0 };

	op_buf_puts(&printer->text, "/* \n");
	print_comment_line(printer, "Command line: ", view->command_line);
	op_buf_printf(
		&printer->text,
		" * \n * Interpretation of command line:\n * Output annotated %s with samples\n",
		!view->assembly ? "source file" :
		view->source	? "assembly listing and source" :
				  "assembly listing");
	if (view->threshold > 0)
		op_buf_printf(&printer->text, " * Output %s with at least %g%% of the samples\n",
			      view->assembly ? "functions" : "files", view->threshold);
	else if (!view->assembly && !view->include_files.count && !view->exclude_files.count)
		op_buf_puts(&printer->text, " * Output all files\n");
	if (printer->first_ranked)
		op_buf_puts(
			&printer->text,
			" * Output each line's own samples, and then all that passed through it\n");
	op_buf_puts(&printer->text, " * \n");
	pp_buf_preamble(&preamble, printer->profile, NULL);
	for (char *rest = op_buf_text(&preamble), *line; (line = op_next_line(&rest));)
		print_comment_line(printer, "", line);
}

static double share_at(const struct pp_printer *printer, const struct pp_amount *amounts,
		       uint32_t place)
{
	uint32_t column = place < printer->first_ranked ? place : place - printer->first_ranked;

	return pp_percent(amounts[place], printer->profile->columns.items[column].total);
}

void pp_print_amounts(struct pp_printer *printer, const struct pp_amount *amounts)
{
	for (uint32_t i = 0; i < printer->width; i++) {
		op_buf_printf(&printer->text, "%s%*" PRIu64 " ", i ? " " : "",
			      printer->count_width - (i > 0), amounts[i].samples);
		pp_buf_percent(&printer->text, share_at(printer, amounts, i));
	}
}

void pp_print_total(struct pp_printer *printer, const char *name, const struct pp_amount *amounts)
{
	op_buf_puts(&printer->text, " /* ");
	pp_print_in_comment(printer, name);
	op_buf_puts(&printer->text, " total: ");
	pp_print_amounts(printer, amounts);
	op_buf_puts(&printer->text, " */");
}

static const char *colour_of(const struct pp_printer *printer, const struct pp_amount *amounts,
			     const struct pp_amount *whole)
{
	double most = 0;

	for (uint32_t i = printer->first_ranked; whole && i < printer->width; i++)
		most = OP_MAX(most, pp_percent(amounts[i], whole[i]));
	return most >= HOT_PERCENT ? "\033[1;31m" : most >= WARM_PERCENT ? "\033[33m" : "\033[32m";
}

void pp_print_margin(struct pp_printer *printer, const struct pp_amount *amounts,
		     const struct pp_amount *whole)
{
	size_t columns = printer->width;
	/* A colon just before a tab stop keeps the source's indentation as it was. */
	size_t width = columns * ((size_t)printer->count_width + PERCENT_WIDTH + 3) - 1;

	if (amounts && printer->view->colour)
		op_buf_puts(&printer->text, colour_of(printer, amounts, whole));
	size_t end = printer->text.count + width;

	if (amounts)
		pp_print_amounts(printer, amounts);
	pp_text_repeat(&printer->text, ' ', end - OP_MIN(printer->text.count, end));
	op_vec_push(&printer->text, ':');
}

void pp_print_end(struct pp_printer *printer, const struct pp_amount *amounts)
{
	op_buf_puts(&printer->text, amounts && printer->view->colour ? "\033[m\n" : "\n");
}

void pp_print_remark(struct pp_printer *printer, const char *text)
{
	pp_print_margin(printer, NULL, NULL);
	op_buf_puts(&printer->text, "/* ");
	pp_print_in_comment(printer, text);
	op_buf_puts(&printer->text, " */\n");
}

void pp_printer_warn(struct pp_printer *printer, const char *text)
{
	uint32_t said = printer->warned.entries.count;

	if (op_intern_id(&printer->warned, text, strlen(text)) < said || said >= MAX_WARNINGS)
		return;
	OP_AUTO_FREE char *safe = op_printable(text);

	op_notify(printer->view->notifier, OP_WARNING, "%s", safe);
}

void pp_printer_warn_of(struct pp_printer *printer, uint32_t image, double weight, const char *text)
{
	const struct pp_profile *profile = printer->profile;
	const char *name = profile->images.items[image].label.full;
	OP_AUTO_FREE char *named = op_asprintf("%s: %s", name, text);

	if (profile->pack->images.items[image].kind == OP_IMAGE_FILE ||
	    weight >= LARGE_PART_PERCENT)
		pp_printer_warn(printer, strstr(text, name) ? text : named);
}

void pp_printer_note_missing(struct pp_printer *printer, const char *name)
{
	const char *kept = op_intern(&printer->missing, name);

	printer->first_missing = printer->first_missing ?: kept;
}

static void warn_of_missing(const struct pp_printer *printer)
{
	uint32_t count = printer->missing.entries.count;
	OP_AUTO_FREE char *name = op_printable(printer->first_missing);

	if (count == 1)
		op_notify(printer->view->notifier, OP_WARNING,
			  "the source %s was not found; give its folder with --search-dirs", name);
	else
		op_notify(printer->view->notifier, OP_WARNING,
			  "%" PRIu32 " sources were not found, among them %s; "
			  "give their folders with --search-dirs",
			  count, name);
}

void pp_printer_finish(struct pp_printer *printer)
{
	uint32_t count = printer->warned.entries.count;

	if (count > MAX_WARNINGS)
		op_notify(printer->view->notifier, OP_WARNING,
			  "and %" PRIu32 " more like these; comments in the output have them",
			  count - MAX_WARNINGS);
	if (printer->first_missing)
		warn_of_missing(printer);
}

void pp_printer_add_context(const struct pp_printer *printer, bool *lines, size_t count)
{
	size_t context = printer->view->context, shown_end = 0;

	if (!printer->view->only_sampled) {
		memset(lines, true, count);
		return;
	}
	for (size_t i = 0, done = 0; i < count; i++) {
		if (lines[i]) {
			size_t first = OP_MAX(i - OP_MIN(i, context), done);

			memset(lines + first, true, i - first);
			done = i;
			shown_end = i + context + 1;
		}
		lines[i] = i < shown_end;
	}
}

bool pp_printer_passes(const struct pp_printer *printer, const struct pp_amount *amounts)
{
	for (uint32_t i = printer->first_ranked; i < printer->width; i++)
		if (amounts[i].samples && share_at(printer, amounts, i) >= printer->view->threshold)
			return true;
	return false;
}

double pp_printer_weight(const struct pp_printer *printer, const struct pp_amount *amounts)
{
	double weight = 0;

	for (uint32_t i = printer->first_ranked; i < printer->width; i++)
		weight += share_at(printer, amounts, i);
	return weight;
}
