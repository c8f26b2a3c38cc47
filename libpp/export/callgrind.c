/*
 * Valgrind's callgrind format. Its readers take the calls into a function for its inclusive cost.
 * So each stack begins at a function that stands for its application, and a call into a function
 * that is already on the stack costs nothing. Samples cannot count calls: they stand in for them.
 */
#include <inttypes.h>

#include "config.h"
#include "libop/base/text.h"
#include "libop/store/command.h"
#include "libpp/export/export.h"
#include "libpp/format/escape.h"
#include "libpp/query/stack.h"

#define UNKNOWN "???"

/* Functions are numbered as in the profile; then come the cut root, and each group. */
struct cost {
	uint64_t vma;
	const char *file;
	uint32_t function, line;
	uint32_t callee; /* OP_NONE for the function's own cost */
	uint32_t event; /* its place among the events */

	uint64_t calls, weight;
};

enum name_kind { OBJECT, FILE_NAME, FUNCTION, NAME_KINDS };

struct writer {
	const struct pp_export *export;
	const struct pp_profile *profile;
	uint32_t cut;
	OP_TABLE(uint32_t) events; /* leaders */
	OP_TABLE(struct cost) costs;
	struct op_interner names[NAME_KINDS];
	struct op_buf text;
};

static void writer_deinit(struct writer *writer)
{
	op_table_deinit(&writer->events);
	op_table_deinit(&writer->costs);
	for (size_t kind = 0; kind < NAME_KINDS; kind++)
		op_interner_deinit(&writer->names[kind]);
	op_vec_deinit(&writer->text);
}

static uint32_t event_place(const struct writer *writer, uint32_t event)
{
	return op_set_find(&writer->events, writer->profile->event_leaders.items[event]);
}

static struct cost site_of(const struct writer *writer, const struct pp_step *step)
{
	return (struct cost){ .vma = writer->profile->names->places.items[step->location].vma,
			      .file = step->frame->file,
			      .function = writer->profile->identity.functions.items[step->function],
			      .line = step->frame->line };
}

static void add_cost(struct writer *writer, struct cost site, uint32_t callee, uint32_t event,
		     struct pp_amount amount)
{
	site.callee = callee;
	site.event = event;

	struct cost *cost = op_table_row(&writer->costs, calls, site);

	cost->calls += amount.samples;
	cost->weight += amount.period;
}

/* `seen` holds, by function, the last count that had it on its stack. */
static void add_count(struct writer *writer, const struct op_count *count,
		      const struct pp_stack *stack, const struct op_count **seen)
{
	uint32_t event = event_place(writer, count->event);
	uint32_t application = writer->profile->contexts.items[count->context].application;
	struct pp_amount whole = { count->samples,
				   writer->export->by_period ? count->period : count->samples };
	struct cost caller = { .function = writer->cut + 1 + application };

	add_cost(writer, site_of(writer, stack->steps.items), OP_NONE, event, whole);
	if (count->callers == OP_STACK_UNRECORDED)
		return;
	if (stack->truncated) {
		add_cost(writer, caller, writer->cut, event, whole);
		caller.function = writer->cut;
	}
	for (size_t i = stack->steps.count; i--;) {
		struct cost site = site_of(writer, &stack->steps.items[i]);

		add_cost(writer, caller, site.function, event,
			 seen[site.function] == count ? (struct pp_amount){ count->samples, 0 } :
							whole);
		seen[site.function] = count;
		caller = site;
	}
}

static void add_arc(struct writer *writer, const struct op_arc *arc, struct pp_stack *stack)
{
	const struct pp_profile *profile = writer->profile;
	uint32_t event = event_place(writer, arc->event);
	uint64_t period =
		writer->export->by_period ? profile->pack->events.items[arc->event].count : 1;
	uint32_t callee = profile->identity.functions
				  .items[profile->names->places.items[arc->callee].function];

	pp_stack_fill(stack, profile,
		      &(struct op_count){ .location = arc->caller, .callers = OP_STACK_ROOT });

	struct cost site = site_of(writer, stack->steps.items);

	if (event != OP_NONE)
		add_cost(writer, site, callee, event,
			 (struct pp_amount){ arc->samples,
					     site.function == callee ? 0 : arc->samples * period });
}

static int compare_costs(const void *left, const void *right)
{
	const struct cost *a = left, *b = right;

	return OP_COMPARE(a->function, b->function) ?:
		       OP_COMPARE(a->vma, b->vma)   ?:
		       OP_COMPARE(a->line, b->line) ?:
		       strcmp(a->file ? a->file : "", b->file ? b->file : "") ?:
		       OP_COMPARE(a->callee + 1, b->callee + 1) ?:
								  OP_COMPARE(a->event, b->event);
}

static void sum_costs(struct writer *writer)
{
	const struct op_pack *pack = writer->profile->pack;
	OP_AUTO_FREE const struct op_count **seen = op_calloc(writer->cut, sizeof(void *));
	PP_AUTO_STACK stack = { 0 };

	op_for_each (column, &writer->profile->columns)
		op_set_id(&writer->events, column->event);
	for (uint32_t id = 0; id < pack->counts.count; id++) {
		pp_stack_fill(&stack, writer->profile, &pack->counts.items[id]);
		add_count(writer, &pack->counts.items[id], &stack, seen);
		pp_export_progress(writer->export->options->names.progress, id + 1,
				   pack->counts.count);
	}
	op_for_each (arc, &pack->arcs)
		add_arc(writer, arc, &stack);
	op_vec_sort(&writer->costs, compare_costs);
}

static bool is_syntax(const char *name, const char *at)
{
	return at == name && *at == ' ';
}

/* Always with its number, or a name that begins with one in brackets would be misread. */
static void put_name(struct writer *writer, const char *key, enum name_kind kind, const char *raw)
{
	struct op_interner *names = &writer->names[kind];
	uint32_t known = names->entries.count;
	const char *text = raw ? raw : UNKNOWN;
	uint32_t id = op_intern_id(names, text, strlen(text));
	OP_AUTO_FREE char *name = id == known ? pp_export_escape(text, is_syntax) : NULL;

	op_buf_printf(&writer->text, "%s=(%" PRIu32 ")%s%s\n", key, id + 1, name ? " " : "",
		      name ? name : "");
}

/* `keys` name its object, its file and itself. */
static struct pp_function put_function(struct writer *writer, uint32_t id,
				       const char *const keys[NAME_KINDS])
{
	const struct pp_profile *profile = writer->profile;
	struct pp_function function = { .name = PP_TRUNCATED_NAME };
	OP_AUTO_FREE char *made = NULL;
	const char *object = NULL;

	if (id < writer->cut) {
		function = profile->names->functions.items[id];
		object = profile->images.items[function.image].label.full;
	} else if (id > writer->cut) {
		struct pp_label application = profile->groups.items[id - writer->cut - 1].label;

		function.name = made = op_asprintf("[application %s]", application.brief);
		object = application.full;
	}
	put_name(writer, keys[OBJECT], OBJECT, object);
	put_name(writer, keys[FILE_NAME], FILE_NAME, function.file);
	put_name(writer, keys[FUNCTION], FUNCTION, function.name);
	function.name = NULL;
	return function;
}

static void put_cost(struct writer *writer, const struct cost *cost)
{
	if (cost->callee != OP_NONE) {
		struct pp_function callee = put_function(
			writer, cost->callee, (const char *const[]){ "cob", "cfi", "cfn" });

		op_buf_printf(&writer->text, "calls=%" PRIu64 " 0x%" PRIx64 " %" PRIu32 "\n",
			      cost->calls, callee.vma, callee.line);
	}
	op_buf_printf(&writer->text, "0x%" PRIx64 " %" PRIu32, cost->vma, cost->line);
	for (uint32_t event = 0; event < writer->events.count; event++)
		op_buf_printf(&writer->text, " %" PRIu64, event == cost->event ? cost->weight : 0);
	op_buf_puts(&writer->text, "\n");
}

static void put_totals(struct writer *writer, const char *key)
{
	op_buf_puts(&writer->text, key);
	for (uint32_t event = 0; event < writer->events.count; event++) {
		uint64_t total = 0;

		op_for_each (cost, &writer->costs)
			total += cost->callee == OP_NONE && cost->event == event ? cost->weight : 0;
		op_buf_printf(&writer->text, " %" PRIu64, total);
	}
	op_buf_puts(&writer->text, "\n");
}

static void put_header(struct writer *writer)
{
	const struct pp_profile *profile = writer->profile;
	OP_AUTO_FREE char *command = op_pack_command(profile->pack);
	struct op_buf *text = &writer->text;

	op_buf_puts(text, "# callgrind format\nversion: 1\ncreator: " PACKAGE_STRING "\ncmd: ");
	op_buf_printable(text, command && *command ? command : "(several programs)");
	op_buf_printf(text, "\ndesc: Cost: %s; call counts are samples, not calls\n",
		      writer->export->by_period ? "summed periods" : "samples");
	op_buf_puts(text, "positions: instr line\nevents:");
	op_for_each (leader, &writer->events) {
		OP_AUTO_FREE char *name = pp_export_event_name(profile, *leader);

		op_buf_printf(text, " %s", name);
	}
	put_totals(writer, "\nsummary:");
}

struct op_error *pp_export_callgrind(const struct pp_export *export, FILE *out)
{
	OP_CLEANUP(writer_deinit)
	struct writer writer = { export, export->profile,
				 (uint32_t) export->profile->names->functions.count };
	uint32_t function = OP_NONE;
	const char *file = NULL;

	sum_costs(&writer);
	put_header(&writer);
	op_for_each (cost, &writer.costs) {
		if (cost->function != function) {
			function = cost->function;
			op_buf_puts(&writer.text, "\n");
			file = put_function(&writer, function,
					    (const char *const[]){ "ob", "fl", "fn" })
				       .file;
		}
		if (cost->file && cost->file != file) {
			file = cost->file;
			put_name(&writer, "fi", FILE_NAME, file);
		}
		put_cost(&writer, cost);
		pp_buf_flush(&writer.text, out);
	}
	put_totals(&writer, "\ntotals:");
	pp_buf_flush(&writer.text, out);
	return NULL;
}
