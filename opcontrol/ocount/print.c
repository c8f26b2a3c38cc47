#include "opcontrol/ocount/print.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libop/event/ratio.h"

#define COLUMN_WIDTH 25
#define ID_WIDTH 12
#define GAP 2

/* With its unit mask and modes, unless they are the defaults or a name= term replaces it all. */
static char *event_label(const struct op_event *event)
{
	return op_printable(strcasestr(event->spec, "name=") ? event->info.name : event->spec);
}

static bool has_unit(const struct op_event *event)
{
	return *event->unit || event->scale < 1 || event->scale > 1;
}

static double percent_counted(const struct ocount_row *row)
{
	return row->enabled_ns ? 100.0 * (double)row->running_ns / (double)row->enabled_ns : 100;
}

static char *format_count(const struct ocount_row *row)
{
	if (row->enabled_ns && !row->running_ns)
		return op_strdup("not counted");
	if (has_unit(row->event))
		return op_asprintf("%.2f %s", (double)row->count * row->event->scale,
				   row->event->unit);

	OP_AUTO_FREE char *digits = op_asprintf("%" PRIu64, row->count);
	struct op_buf text = { 0 };

	for (const char *digit = digits; *digit; digit++)
		op_buf_printf(&text, "%s%c", digit > digits && strlen(digit) % 3 == 0 ? "," : "",
			      *digit);
	return op_buf_take_text(&text);
}

static void print_target(const struct ocount_printer *printer)
{
	const struct ocount_plan *plan = printer->plan;
	OP_AUTO_FREE char *command = op_printable(printer->command ?: "the whole system");

	if (plan->target == OCOUNT_COMMAND || plan->target == OCOUNT_SYSTEM) {
		fputs(command, printer->out);
		return;
	}
	fputs(plan->target == OCOUNT_CPUS    ? "CPU" :
	      plan->target == OCOUNT_THREADS ? "thread" :
					       "process",
	      printer->out);
	op_for_each (id, &plan->ids)
		fprintf(printer->out, "%c%u", id == plan->ids.items ? ' ' : ',', *id);
}

static void print_table(const struct ocount_printer *printer, const struct ocount_reading *reading)
{
	enum ocount_rows rows = printer->plan->rows;
	FILE *out = printer->out;
	int width = COLUMN_WIDTH;

	op_for_each (row, &reading->rows) {
		OP_AUTO_FREE char *label = event_label(row->event);

		width = OP_MAX(width, (int)strlen(label) + GAP);
	}
	fprintf(out, "Events were actively counted for %" PRIu64 " nanoseconds.\n",
		reading->active_ns);
	fprintf(out, "Event counts (%s) for ", reading->scaled ? "scaled" : "actual");
	print_target(printer);
	fprintf(out, ":\n\t%-*s", width, "Event");
	if (rows != OCOUNT_TOTAL)
		fprintf(out, "%-*s", ID_WIDTH, rows == OCOUNT_BY_CPU ? "CPU" : "Task ID");
	fprintf(out, "%-*s%% time counted\n", COLUMN_WIDTH, "Count");
	op_for_each (row, &reading->rows) {
		OP_AUTO_FREE char *label = event_label(row->event);
		OP_AUTO_FREE char *count = format_count(row);

		fprintf(out, "\t%-*s", width, label);
		if (rows != OCOUNT_TOTAL)
			fprintf(out, "%-*u", ID_WIDTH, row->id);
		fprintf(out, "%-*s %.2f\n", COLUMN_WIDTH - 1, count, percent_counted(row));
	}
}

static void print_ratio(const struct ocount_printer *printer, const struct op_ratio *ratio,
			const struct ocount_row *part, const struct ocount_row *whole)
{
	double value = (double)part->count / (double)whole->count;

	fputs(ratio->title, printer->out);
	fputs(ratio->is_percent ? " rate" : "", printer->out);
	if (printer->plan->rows != OCOUNT_TOTAL)
		fprintf(printer->out, " of %s %u",
			printer->plan->rows == OCOUNT_BY_CPU ? "CPU" : "task", part->id);
	fprintf(printer->out, ": %.2f%s\n", ratio->is_percent ? 100 * value : value,
		ratio->is_percent ? "%" : "");
}

/* They follow the table unindented, so that nothing takes them for its rows. */
static void print_ratios(const struct ocount_printer *printer, const struct ocount_reading *reading)
{
	struct op_ratio ratio;

	op_for_each (part, &reading->rows)
		op_for_each (whole, &reading->rows)
			if (part->id == whole->id && part->running_ns && whole->count &&
			    op_ratio_find(&part->event->info, &whole->event->info, &ratio))
				print_ratio(printer, &ratio, part, whole);
}

static void print_field(const char *text, FILE *out)
{
	bool quote = strpbrk(text, ",\"");

	fputs(quote ? "\"" : "", out);
	for (; *text; text++)
		fprintf(out, "%s%c", *text == '"' ? "\"" : "", *text);
	fputs(quote ? "\"" : "", out);
}

static void print_csv(const struct ocount_printer *printer, const struct ocount_reading *reading)
{
	FILE *out = printer->out;

	op_for_each (row, &reading->rows) {
		OP_AUTO_FREE char *label = event_label(row->event);

		if (printer->plan->rows != OCOUNT_TOTAL)
			fprintf(out, "%u,", row->id);
		print_field(label, out);
		if (has_unit(row->event))
			fprintf(out, ",%.6f", (double)row->count * row->event->scale);
		else
			fprintf(out, ",%" PRIu64, row->count);
		fprintf(out, ",%.2f\n", percent_counted(row));
	}
}

void ocount_print(const struct ocount_printer *printer, const struct ocount_reading *reading,
		  uint64_t wall_ns)
{
	const char *brief_title = printer->plan->target == OCOUNT_COMMAND ? "timestamp," : "t:";

	if (!printer->brief)
		fputc('\n', printer->out);
	if (printer->timed)
		fprintf(printer->out, "%s%" PRIu64 ".%" PRIu64 "\n",
			printer->brief ? brief_title : "Current time (seconds since epoch): ",
			wall_ns / OP_SECOND, wall_ns % OP_SECOND / (OP_SECOND / 10));
	if (printer->brief) {
		print_csv(printer, reading);
		return;
	}
	print_table(printer, reading);
	print_ratios(printer, reading);
}
