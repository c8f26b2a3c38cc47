#include "opcontrol/optrace/latency.h"

#include <inttypes.h>

#include "libop/base/json.h"
#include "libop/base/text.h"
#include "libpp/format/escape.h"

enum { BAR_WIDTH = 40 };

void optrace_latencies_deinit(struct optrace_latencies *latencies)
{
	op_for_each (function, &latencies->functions)
		pr_durations_deinit(&function->durations);
	op_table_deinit(&latencies->functions);
}

static struct optrace_latency *latency_of(struct optrace_latencies *latencies,
					  const struct pr_place *place)
{
	return op_table_row(&latencies->functions, function,
			    { place->label, place->image, .function = place->function });
}

static uint64_t row_start_ns(size_t row)
{
	static const uint64_t steps[] = { 1, 2, 5 };
	uint64_t start_ns = row ? steps[(row - 1) % 3] : 0;

	for (; row > 3; row -= 3)
		start_ns *= 10;
	return start_ns;
}

static size_t row_of(uint64_t duration_ns)
{
	size_t row = 0;

	for (; duration_ns >= 10; duration_ns /= 10)
		row += 3;
	row += (size_t)(duration_ns >= 1) + (duration_ns >= 2) + (duration_ns >= 5);
	return OP_MIN(row, (size_t)OPTRACE_HISTOGRAM_ROWS - 1);
}

void optrace_latencies_add(void *context, const struct pr_hit *hit)
{
	struct optrace_latency *latency = latency_of(context, &hit->binding->place);

	pr_durations_add(&latency->durations, hit->duration_ns);
	latency->histogram[row_of(hit->duration_ns)]++;
}

static void put_json(struct op_buf *line, const struct optrace_latency *latency)
{
	const struct pr_durations *durations = &latency->durations;

	op_json_begin_object(line, NULL);
	op_json_string(line, "function", latency->function);
	op_json_uint(line, "count", durations->count);
	op_json_uint(line, "total_ns", durations->total_ns);
	op_json_uint(line, "median_ns", pr_durations_percentile(durations, 50));
	op_json_uint(line, "p99_ns", pr_durations_percentile(durations, 99));
	op_json_uint(line, "max_ns", durations->max_ns);
	optrace_json_end_line(line);
}

static void put_row(struct op_buf *line, const struct optrace_latency *latency)
{
	const struct pr_durations *durations = &latency->durations;
	uint64_t times_ns[] = { durations->total_ns, pr_durations_percentile(durations, 50),
				pr_durations_percentile(durations, 99), durations->max_ns };

	op_buf_printf(line, "%10" PRIu64, durations->count);
	for (size_t i = 0; i < OP_ARRAY_SIZE(times_ns); i++)
		op_buf_printf(line, " %9s",
			      durations->count ? optrace_format_time(times_ns[i]).text : "-");
	op_buf_puts(line, "  ");
	op_buf_printable(line, latency->label);
	op_buf_puts(line, "\n");
}

/* Such as "200 us": these are round, and need no decimals. */
static void put_bound(struct op_buf *line, size_t row)
{
	struct optrace_time_text shown = optrace_format_time(row_start_ns(row));

	op_buf_printf(line, "%3.*s %-2s", (int)strcspn(shown.text, ". "), shown.text,
		      strchr(shown.text, ' ') + 1);
}

static void put_histogram(struct op_buf *line, const struct optrace_latency *latency)
{
	size_t row = 0, last = row_of(latency->durations.max_ns);
	uint64_t most = 0;

	while (!latency->histogram[row])
		row++;
	for (size_t i = row; i <= last; i++)
		most = OP_MAX(most, latency->histogram[i]);
	op_buf_puts(line, "\n");
	op_buf_printable(line, latency->label);
	op_buf_puts(line, "\n");
	for (; row <= last; row++) {
		uint64_t count = latency->histogram[row];

		op_buf_puts(line, "  ");
		put_bound(line, row);
		op_buf_puts(line, " to ");
		put_bound(line, row + 1);
		op_buf_printf(line, " %10" PRIu64 "%s", count, count ? "  " : "");
		/* Rounded up, so that a single slow call shows. */
		for (uint64_t drawn = 0; drawn * most < count * BAR_WIDTH; drawn++)
			op_buf_puts(line, "#");
		op_buf_puts(line, "\n");
	}
}

static int compare_latencies(const void *left, const void *right)
{
	const struct optrace_latency *a = left, *b = right;

	return OP_COMPARE(b->durations.total_ns, a->durations.total_ns) ?:
									  strcmp(a->label, b->label);
}

void optrace_print_latencies(struct optrace_printer *printer, struct optrace_latencies *latencies)
{
	struct op_buf *line = &printer->line;

	op_for_each (site, &printer->plan->sites)
		op_for_each (binding, &(*site)->bindings)
			if ((*site)->was_mapped &&
			    optrace_is_named_alone(printer->plan, 0, binding->place.label))
				latency_of(latencies, &binding->place);
	op_vec_sort(&latencies->functions, compare_latencies);
	if (!printer->json)
		op_buf_printf(line, "%10s %9s %9s %9s %9s  function\n", "calls", "total", "median",
			      "p99", "max");
	op_for_each (latency, &latencies->functions)
		(printer->json ? put_json : put_row)(line, latency);
	op_for_each (latency, &latencies->functions)
		if (!printer->json && latency->durations.count)
			put_histogram(line, latency);
	optrace_print_line(printer, OPTRACE_TABLE);
}

struct untimed {
	const char *label;
	uint64_t counts[PR_UNTIMED_REASONS];
};

static void warn_of(const struct pr_plan *plan, const struct untimed *untimed)
{
	static const char *const reasons[PR_UNTIMED_REASONS] = {
		[PR_UNTIMED_ABANDONED] = "never returned, as after an exception, longjmp or exit",
		[PR_UNTIMED_OPEN] = "had not returned when tracing ended",
		[PR_UNTIMED_UNBEGUN] = "returned with no entry seen, as when tracing began later",
		[PR_UNTIMED_LEFT] = "left by a tail call that only --uretprobe can follow",
		[PR_UNTIMED_DOUBTED] = "ran while hits were lost",
	};
	OP_AUTO_BUF list = { 0 };

	for (size_t i = 0; i < PR_UNTIMED_REASONS; i++)
		if (untimed->counts[i])
			op_buf_printf(&list, "%s%" PRIu64 " %s", list.count ? "; " : "",
				      untimed->counts[i], reasons[i]);
	if (list.count)
		op_notify(plan->resolver->notifier, OP_WARNING,
			  "calls of %s that were not timed: %s", untimed->label,
			  op_buf_text(&list));
}

void optrace_warn_of_untimed(const struct pr_plan *plan)
{
	OP_AUTO_TABLE(struct untimed) functions = { 0 };

	op_for_each (site, &plan->sites)
		op_for_each (binding, &(*site)->bindings) {
			struct untimed *untimed =
				op_table_row(&functions, counts, { .label = binding->place.label });

			for (size_t i = 0; i < PR_UNTIMED_REASONS; i++)
				untimed->counts[i] += (*site)->untimed[i];
		}
	op_for_each (untimed, &functions)
		warn_of(plan, untimed);
}
