#include "opcontrol/optrace/print.h"

#include <inttypes.h>
#include <math.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/json.h"
#include "libop/base/text.h"
#include "libpp/format/escape.h"

#define NO_SYMBOL "[unknown]"

enum { DEFAULT_KEPT_SIZE = 256 << 10 };

void optrace_printer_deinit(struct optrace_printer *printer)
{
	op_for_each (backlog, &printer->backlogs) {
		op_for_each (kept, &backlog->hits)
			free(kept->text);
		op_vec_deinit(&backlog->hits);
	}
	op_vec_deinit(&printer->backlogs);
	op_vec_deinit(&printer->line);
}

void optrace_print_line(struct optrace_printer *printer, enum optrace_text kind)
{
	optrace_spool_put(printer->out, kind, printer->line.items, printer->line.count);
	printer->line.count = 0;
}

void optrace_json_end_line(struct op_buf *buf)
{
	op_json_end_object(buf);
	op_buf_puts(buf, "\n");
}

struct digits {
	char text[40];
};

/* The fewest digits that read back as the same float, or else as the same double. */
static struct digits shortest_digits(double real, bool as_float)
{
	struct digits digits = { "" };

	for (int count = 6; count <= 17; count++) {
		snprintf(digits.text, sizeof(digits.text), "%.*g", count, real);
		if (as_float ? strtof(digits.text, NULL) == (float)real :
			       strtod(digits.text, NULL) == real)
			break;
	}
	return digits;
}

struct optrace_time_text optrace_format_time(uint64_t time_ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct optrace_time_text shown;
	double value = (double)time_ns;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < OP_ARRAY_SIZE(units); unit++)
		value /= 1000;
	snprintf(shown.text, sizeof(shown.text), "%.*f %s",
		 unit ? (value < 9.995) + (value < 99.95) : 0, value, units[unit]);
	return shown;
}

static void put_quoted(struct op_buf *buf, const char *text)
{
	OP_AUTO_BUF escaped = { 0 };

	for (; *text; text++) {
		if (strchr("\"\\\n\t", *text))
			op_buf_puts(&escaped, "\\");
		op_buf_append(&escaped, *text == '\n' ? "n" : *text == '\t' ? "t" : text, 1);
	}
	op_buf_puts(buf, "\"");
	op_buf_printable(buf, op_buf_text(&escaped));
	op_buf_puts(buf, "\"");
}

static void put_value(struct op_buf *buf, const struct pr_value *value)
{
	if (!value->known) {
		op_buf_puts(buf, "?");
	} else if (value->format == PR_STRING) {
		put_quoted(buf, value->text);
		op_buf_puts(buf, value->cut ? "..." : "");
	} else if (value->format == PR_FLOAT) {
		bool is_float = (double)(float)value->real == value->real;

		op_buf_puts(buf, shortest_digits(value->real, is_float).text);
	} else if (value->format == PR_SIGNED) {
		op_buf_printf(buf, "%" PRId64, (int64_t)value->number);
	} else {
		op_buf_printf(buf, value->format == PR_HEX ? "0x%" PRIx64 : "%" PRIu64,
			      value->number);
	}
}

static void put_json_value(struct op_buf *buf, const char *key, const struct pr_value *value)
{
	if (!value->known)
		op_json_null(buf, key);
	else if (value->format == PR_STRING)
		op_json_string(buf, key, value->text);
	else if (value->format == PR_FLOAT && isfinite(value->real))
		op_json_number(buf, key, "%s", shortest_digits(value->real, false).text);
	else if (value->format == PR_FLOAT)
		op_json_string(buf, key, shortest_digits(value->real, false).text);
	else if (value->format == PR_SIGNED)
		op_json_int(buf, key, (int64_t)value->number);
	else
		op_json_uint(buf, key, value->number);
}

static void put_json_values(struct op_buf *line, const struct pr_hit *hit)
{
	bool some_cut = false;

	op_json_begin_object(line, "values");
	op_for_each (column, &hit->binding->columns) {
		put_json_value(line, column->name, &hit->slots[column->slot]);
		some_cut |= hit->slots[column->slot].cut;
	}
	op_json_end_object(line);
	if (!some_cut)
		return;
	op_json_begin_array(line, "cut");
	op_for_each (column, &hit->binding->columns)
		if (hit->slots[column->slot].cut)
			op_json_string(line, NULL, column->name);
	op_json_end_array(line);
}

static void put_json(struct op_buf *line, const struct pr_hit *hit, const char *channel)
{
	const struct pr_place *place = &hit->binding->place;

	op_json_begin_object(line, NULL);
	op_json_number(line, "time", "%" PRIu64 ".%09" PRIu64, hit->wall_ns / OP_SECOND,
		       hit->wall_ns % OP_SECOND);
	op_json_int(line, "pid", hit->pid);
	op_json_int(line, "tid", hit->tid);
	op_json_int(line, "cpu", hit->cpu);
	op_json_string(line, "comm", hit->comm);
	op_json_string(line, "channel", channel);
	op_json_string(line, "probe", place->label);
	op_json_string(line, "function", place->function);
	op_json_string(line, "image", place->image->path);
	if (place->roles & PR_CALL_BEGINS)
		op_json_uint(line, "duration_ns", hit->duration_ns);
	put_json_values(line, hit);
	op_json_begin_array(line, "stack");
	for (size_t i = 0; i < hit->frame_count; i++) {
		const struct pr_frame *frame = &hit->frames[i];
		OP_AUTO_FREE char *address = op_asprintf("0x%" PRIx64, frame->address);

		op_json_begin_object(line, NULL);
		op_json_string(line, "symbol", frame->symbol ?: NO_SYMBOL);
		op_json_string(line, "image", frame->image);
		op_json_string(line, "address", address);
		if (frame->inlined)
			op_json_bool(line, "inlined", true);
		op_json_end_object(line);
	}
	op_json_end_array(line);
	if (hit->stack_cut)
		op_json_bool(line, "stack_truncated", true);
	optrace_json_end_line(line);
}

static void put_text(struct op_buf *line, const struct pr_hit *hit, const char *channel)
{
	time_t seconds = (time_t)(hit->wall_ns / OP_SECOND);
	struct tm local = { 0 };

	localtime_r(&seconds, &local);
	op_buf_printf(line, "%02d:%02d:%02d.%06" PRIu64 " ", local.tm_hour, local.tm_min,
		      local.tm_sec, hit->wall_ns % OP_SECOND / 1000);
	op_buf_printable(line, hit->comm);
	op_buf_printf(line, " %d/%d %s", hit->pid, hit->tid, channel ? "[" : "");
	op_buf_printable(line, channel ?: "");
	op_buf_puts(line, channel ? "] " : "");
	op_buf_printable(line, hit->binding->place.label);
	if (hit->binding->place.roles & PR_CALL_BEGINS)
		op_buf_printf(line, " took %s", optrace_format_time(hit->duration_ns).text);
	op_for_each (column, &hit->binding->columns) {
		op_buf_puts(line, " ");
		op_buf_printable(line, column->name);
		op_buf_puts(line, "=");
		put_value(line, &hit->slots[column->slot]);
	}
	for (const struct pr_frame *frame = hit->frames; frame < hit->frames + hit->frame_count;
	     frame++) {
		op_buf_puts(line, "\n\t");
		if (frame->symbol)
			op_buf_printable(line, frame->symbol);
		else
			op_buf_printf(line, "0x%" PRIx64, frame->address);
		op_buf_puts(line, frame->inlined ? " [inlined] (" : " (");
		op_buf_printable(line, op_basename(frame->image));
		op_buf_puts(line, ")");
	}
	op_buf_puts(line, hit->stack_cut ? "\n\t[truncated]\n" : "\n");
}

static void keep(struct optrace_printer *printer, uint32_t channel)
{
	uint64_t limit = printer->plan->channels->items[channel].buffer_size ?: DEFAULT_KEPT_SIZE;

	while (printer->backlogs.count <= channel)
		op_vec_push(&printer->backlogs, { 0 });

	struct optrace_backlog *backlog = &printer->backlogs.items[channel];

	backlog->size += printer->line.count;
	op_vec_push(&backlog->hits, { printer->serial++, op_strdup(op_buf_text(&printer->line)) });
	printer->line.count = 0;
	while (backlog->size > limit && backlog->first + 1 < backlog->hits.count) {
		OP_AUTO_FREE char *oldest = op_steal(backlog->hits.items[backlog->first].text);

		backlog->size -= strlen(oldest);
		backlog->first++;
		backlog->overwritten++;
	}
	if (backlog->first > backlog->hits.count / 2) {
		op_vec_splice(&backlog->hits, 0, backlog->first, 0);
		backlog->first = 0;
	}
}

void optrace_print_hit(void *context, const struct pr_hit *hit)
{
	struct optrace_printer *printer = context;
	const struct pr_channel_vec *channels = printer->plan->channels;
	const struct pr_channel *channel = &channels->items[hit->binding->channel];

	if (printer->json)
		put_json(&printer->line, hit, channel->name);
	else
		put_text(&printer->line, hit, channels->count > 1 ? channel->name : NULL);
	if (channel->overwrites)
		keep(printer, hit->binding->channel);
	else
		optrace_print_line(printer, OPTRACE_NEW_HIT);
}

void optrace_print_kept(struct optrace_printer *printer)
{
	for (;;) {
		struct optrace_backlog *oldest = NULL;

		op_for_each (backlog, &printer->backlogs)
			if (backlog->first < backlog->hits.count &&
			    (!oldest || backlog->hits.items[backlog->first].serial <
						oldest->hits.items[oldest->first].serial))
				oldest = backlog;
		if (!oldest)
			break;

		OP_AUTO_FREE char *text = op_steal(oldest->hits.items[oldest->first].text);

		oldest->first++;
		optrace_spool_put(printer->out, OPTRACE_KEPT_HIT, text, strlen(text));
	}
	optrace_spool_flush(printer->out);
	for (size_t i = 0; i < printer->backlogs.count; i++)
		if (printer->backlogs.items[i].overwritten)
			op_notify(printer->plan->resolver->notifier, OP_INFO,
				  "%" PRIu64 " older hits of the channel %s were overwritten",
				  printer->backlogs.items[i].overwritten,
				  printer->plan->channels->items[i].name);
}

struct row {
	const char *label;
	const struct pr_image *image;
	uint64_t channel;
	const char *function;
	uint64_t hits;
};

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return OP_COMPARE(a->channel, b->channel)   ?:
		       OP_COMPARE(b->hits, a->hits) ?:
						      strcmp(a->label, b->label);
}

static void put_row(struct optrace_printer *printer, const struct row *row, int channel_width)
{
	const char *channel = printer->plan->channels->items[row->channel].name;
	OP_AUTO_FREE char *shown = op_printable(channel);
	struct op_buf *line = &printer->line;

	if (printer->json) {
		op_json_begin_object(line, NULL);
		op_json_uint(line, "count", row->hits);
		op_json_string(line, "channel", channel);
		op_json_string(line, "probe", row->label);
		op_json_string(line, "function", row->function);
		op_json_string(line, "image", row->image->path);
		optrace_json_end_line(line);
		return;
	}
	op_buf_printf(line, "%10" PRIu64 "  %-*s", row->hits, channel_width,
		      channel_width ? shown : "");
	op_buf_printable(line, row->label);
	op_buf_puts(line, "\n");
}

bool optrace_is_named_alone(const struct pr_plan *plan, uint32_t channel, const char *label)
{
	op_for_each (probe, &plan->probes)
		if (probe->channel == channel && !strcmp(probe->spec->place, label))
			return true;
	return false;
}

void optrace_print_counts(struct optrace_printer *printer)
{
	const struct pr_plan *plan = printer->plan;
	OP_AUTO_TABLE(struct row) rows = { 0 };
	int width = 0;

	op_for_each (site, &plan->sites)
		op_for_each (binding, &(*site)->bindings)
			if ((*site)->was_mapped || binding->hits)
				op_table_row(&rows, function,
					     { binding->place.label, binding->place.image,
					       binding->channel, binding->place.function, 0 })
					->hits += binding->hits;
	op_vec_sort(&rows, compare_rows);
	op_for_each (channel, plan->channels)
		if (plan->channels->count > 1)
			width = OP_MAX(width,
				       (int)OP_MAX(strlen(channel->name), strlen("channel")) + 2);
	if (!printer->json)
		op_buf_printf(&printer->line, "%10s  %-*sfunction\n", "calls", width,
			      width ? "channel" : "");
	op_for_each (row, &rows)
		if (row->hits || optrace_is_named_alone(plan, (uint32_t)row->channel, row->label))
			put_row(printer, row, width);
	optrace_print_line(printer, OPTRACE_TABLE);
}
