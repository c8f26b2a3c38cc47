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
#include "libpp/query/sweep.h"

#define UNKNOWN "???"

/* Functions are numbered as in the profile; then come the cut root, and each group. */
struct site {
	uint64_t vma;
	const char *file;
	uint32_t function, line;

	uint32_t last_cost; /* of the last call from here, plus one; or 0 */
};

struct cost {
	uint32_t site;
	uint32_t callee; /* OP_NONE for the function's own cost */
	uint32_t event; /* its place among the events */
	uint32_t zero;

	uint64_t calls, weight;
};

/* The kinds of key in the sweep: of a function, and two of a cost. */
enum key_kind { ON_STACK, CALLS, WEIGHT, KEY_KINDS };

enum name_kind { OBJECT, FILE_NAME, FUNCTION, NAME_KINDS };

struct writer {
	const struct pp_export *export;
	const struct pp_profile *profile;
	uint32_t cut;
	OP_TABLE(uint32_t) events; /* leaders */
	OP_TABLE(struct site) sites;
	uint32_t *innermost; /* by location: the site of its innermost frame, plus one; or 0 */
	OP_TABLE(struct cost) costs;
	uint32_t event,
		root; /* of the lane: the second is the site that stands for its application */
	struct op_interner names[NAME_KINDS];
	struct op_buf text;
};

static void writer_deinit(struct writer *writer)
{
	op_table_deinit(&writer->events);
	op_table_deinit(&writer->sites);
	free(writer->innermost);
	op_table_deinit(&writer->costs);
	for (size_t kind = 0; kind < NAME_KINDS; kind++)
		op_interner_deinit(&writer->names[kind]);
	op_vec_deinit(&writer->text);
}

static uint32_t event_place(const struct writer *writer, uint32_t event)
{
	return op_set_find(&writer->events, writer->profile->event_leaders.items[event]);
}

static uint32_t site_of(struct writer *writer, uint32_t location, const struct pp_frame *frame)
{
	const struct pp_profile *profile = writer->profile;

	return op_table_id(&writer->sites, last_cost,
			   { profile->names->places.items[location].vma, frame->file,
			     profile->identity.functions.items[frame->function], frame->line });
}

static uint32_t innermost_site(struct writer *writer, uint32_t location)
{
	uint32_t count;

	if (!writer->innermost[location])
		writer->innermost[location] =
			1 +
			site_of(writer, location, pp_frames_at(writer->profile, location, &count));
	return writer->innermost[location] - 1;
}

static void add_cost(struct writer *writer, struct cost key, struct pp_amount amount)
{
	struct cost *cost = op_table_row(&writer->costs, calls, key);

	cost->calls += amount.samples;
	cost->weight += amount.period;
}

static uint64_t weight_of(const struct writer *writer, struct pp_amount amount)
{
	return writer->export->by_period ? amount.period : amount.samples;
}

static uint64_t lane_of(void *context, const struct op_count *count)
{
	const struct writer *writer = context;
	uint64_t application = writer->profile->contexts.items[count->context].owner;

	return count->callers == OP_STACK_UNRECORDED ?
		       PP_NO_LANE :
		       application << 32 | event_place(writer, count->event);
}

static void begin_lane(void *context, const struct op_count *count)
{
	struct writer *writer = context;
	uint32_t application = writer->profile->contexts.items[count->context].owner;

	writer->event = event_place(writer, count->event);
	writer->root = op_table_id(&writer->sites, last_cost,
				   { .function = writer->cut + 1 + application });
}

static void hold_call(struct writer *writer, struct pp_sweep *sweep, uint32_t caller, uint32_t site)
{
	uint32_t callee = writer->sites.items[site].function;
	uint32_t cost = writer->sites.items[caller].last_cost - 1;

	if (cost == OP_NONE || writer->costs.items[cost].callee != callee ||
	    writer->costs.items[cost].event != writer->event)
		cost = op_table_id(&writer->costs, calls, { caller, callee, writer->event });
	writer->sites.items[caller].last_cost = cost + 1;
	pp_sweep_hold_again(sweep, cost * KEY_KINDS + CALLS);
	if (pp_sweep_hold(sweep, callee * KEY_KINDS + ON_STACK))
		pp_sweep_hold_again(sweep, cost * KEY_KINDS + WEIGHT);
}

/* Takes and gives a site. */
static uint32_t enter(void *context, struct pp_sweep *sweep, uint32_t location, uint32_t caller)
{
	struct writer *writer = context;
	uint32_t count, site = caller == OP_NONE ? writer->root : caller;

	if (location == OP_STACK_CUT) {
		site = op_table_id(&writer->sites, last_cost, { .function = writer->cut });
		hold_call(writer, sweep, writer->root, site);
		return site;
	}
	for (const struct pp_frame *frames = pp_frames_at(writer->profile, location, &count);
	     count--;) {
		caller = site;
		site = count ? site_of(writer, location, &frames[count]) :
			       innermost_site(writer, location);
		hold_call(writer, sweep, caller, site);
	}
	return site;
}

static void take(void *context, uint32_t key, struct pp_amount amount)
{
	struct writer *writer = context;

	if (key % KEY_KINDS == CALLS)
		writer->costs.items[key / KEY_KINDS].calls += amount.samples;
	else if (key % KEY_KINDS == WEIGHT)
		writer->costs.items[key / KEY_KINDS].weight += weight_of(writer, amount);
}

static void add_arc(struct writer *writer, const struct op_arc *arc)
{
	const struct pp_profile *profile = writer->profile;
	uint32_t event = event_place(writer, arc->event);
	uint64_t period =
		writer->export->by_period ? profile->pack->events.items[arc->event].count : 1;
	uint32_t callee = profile->identity.functions
				  .items[profile->names->places.items[arc->callee].function];
	uint32_t site = innermost_site(writer, arc->caller);
	bool recurses = writer->sites.items[site].function == callee;

	if (event != OP_NONE)
		add_cost(writer, (struct cost){ site, callee, event },
			 (struct pp_amount){ arc->samples, recurses ? 0 : arc->samples * period });
}

static int compare_sites(const struct site *a, const struct site *b)
{
	if (a->function != b->function)
		return OP_COMPARE(a->function, b->function);
	if (a->vma != b->vma)
		return OP_COMPARE(a->vma, b->vma);
	return OP_COMPARE(a->line, b->line) ?: strcmp(a->file ?: "", b->file ?: "");
}

static int compare_costs(const void *left, const void *right, void *context)
{
	const struct cost *a = left, *b = right;
	const struct site *sites = context;
	int order = compare_sites(&sites[a->site], &sites[b->site]);

	return order ?: OP_COMPARE(a->callee + 1, b->callee + 1) ?: OP_COMPARE(a->event, b->event);
}

static void sum_costs(struct writer *writer)
{
	const struct op_pack *pack = writer->profile->pack;

	writer->innermost = op_calloc(pack->locations.count, sizeof(*writer->innermost));
	op_for_each (column, &writer->profile->columns)
		op_set_id(&writer->events, column->event);
	op_for_each (count, &pack->counts)
		add_cost(writer,
			 (struct cost){ innermost_site(writer, count->location), OP_NONE,
					event_place(writer, count->event) },
			 (struct pp_amount){ count->samples,
					     weight_of(writer, pp_amount_of(count)) });
	pp_sweep_run(pack, &(struct pp_sweeper){ lane_of, begin_lane, enter, take, writer });
	op_for_each (arc, &pack->arcs)
		add_arc(writer, arc);
	if (writer->costs.count)
		qsort_r(writer->costs.items, writer->costs.count, sizeof(struct cost),
			compare_costs, writer->sites.items);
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
	const struct site *site = &writer->sites.items[cost->site];

	if (cost->callee != OP_NONE) {
		struct pp_function callee = put_function(
			writer, cost->callee, (const char *const[]){ "cob", "cfi", "cfn" });

		op_buf_printf(&writer->text, "calls=%" PRIu64 " 0x%" PRIx64 " %" PRIu32 "\n",
			      cost->calls, callee.vma, callee.line);
	}
	op_buf_printf(&writer->text, "0x%" PRIx64 " %" PRIu32, site->vma, site->line);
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
		const struct site *site = &writer.sites.items[cost->site];

		if (site->function != function) {
			function = site->function;
			op_buf_puts(&writer.text, "\n");
			file = put_function(&writer, function,
					    (const char *const[]){ "ob", "fl", "fn" })
				       .file;
		}
		if (site->file && site->file != file) {
			file = site->file;
			put_name(&writer, "fi", FILE_NAME, file);
		}
		put_cost(&writer, cost);
		pp_buf_flush(&writer.text, out);
		pp_export_progress(export->options->names.progress,
				   (size_t)(cost - writer.costs.items) + 1, writer.costs.count);
	}
	put_totals(&writer, "\ntotals:");
	pp_buf_flush(&writer.text, out);
	return NULL;
}
