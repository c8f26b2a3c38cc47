#include "opcontrol/optop/listing.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/base/text.h"
#include "libpp/format/waits.h"
#include "libpp/query/summary.h"
#include "libpp/query/tabulate.h"
#include "opcontrol/optop/measure.h"

#define NOT_SAMPLED "This function was not sampled in this time."

struct lister {
	struct optop_listing *listing;
	const struct optop_view *view;
	struct pp_options options;
	const struct pp_annotator_options *sources;
	struct optop_measure measure;
	struct pp_amount whole; /* of the measure, whatever the view is narrowed to */
	const struct pp_profile *profile;
};

const char *optop_kind_name(enum optop_kind kind)
{
	static const char *const names[] = { "Symbols",	  "Images", "Applications", "Cgroups",
					     "Processes", "Calls",  "Lines",	    "Code" };

	return names[kind];
}

OP_PRINTF(2, 3)
static const char *shown(struct lister *lister, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	OP_AUTO_FREE char *raw = op_vasprintf(format, args);
	va_end(args);
	for (char *tab = raw; (tab = strchr(tab, '\t'));)
		*tab = ' ';

	OP_AUTO_FREE char *text = op_printable(raw);

	return op_intern(&lister->listing->strings, text);
}

static const char *kept(struct lister *lister, const char *raw)
{
	return op_intern(&lister->listing->strings, raw);
}

static void add_row(struct lister *lister, struct optop_row row)
{
	row.key = op_hash64(row.place, strlen(row.place)) ^
		  op_hash64(row.name, strlen(row.name)) * 3 ^ row.subject.vma ^ row.key;
	op_vec_push(&lister->listing->rows, row);
}

/* A row stays the same row when its state changes, so that is no part of its key. */
static void add_states(struct lister *lister, const struct pp_table *table, uint32_t id)
{
	struct optop_row *row = &lister->listing->rows.items[lister->listing->rows.count - 1];
	struct pp_states states = pp_table_states(table, id);
	OP_AUTO_BUF text = { 0 };

	if (states.ns[PP_ON_CPU] == pp_states_total(&states))
		return;
	pp_buf_row_states(&text, states);
	OP_AUTO_FREE char *safe = op_printable(op_buf_text(&text));
	OP_AUTO_FREE char *name = op_asprintf("%s%s[%s]", row->name, *row->name ? " " : "", safe);

	row->name = kept(lister, name);
}

static bool is_event(void *context, const struct op_event_info *event)
{
	return optop_measure_takes(&((const struct lister *)context)->measure, event);
}

static bool is_within(void *context, const struct op_context *who,
		      const struct op_image *image OP_UNUSED)
{
	const struct optop_subject *subject = &((const struct lister *)context)->view->subject;

	return (!subject->pid || subject->pid == who->tgid) &&
	       (!subject->cgroup || !strcmp(subject->cgroup, who->cgroup)) &&
	       (!subject->application || !strcmp(subject->application, who->application));
}

/* `all` is the profile of a measure that has waits, whatever the view is narrowed to; or NULL. */
static void summarize(struct lister *lister, const struct op_pack *pack,
		      const struct pp_profile *all)
{
	double on_ns = (double)pp_coverage_of(pack).on_ns;
	struct pp_losses losses = pp_losses_of(pack, OP_NONE);
	OP_AUTO_BUF text = { 0 };

	pack = all ? all->pack : pack;
	op_for_each (count, &pack->counts)
		if (is_event(lister, &pack->events.items[count->event]))
			pp_amount_add(&lister->whole, pp_amount_of(count));
	op_buf_printf(&text, "%s, %" PRIu64 " samples in %.1f s", lister->measure.name,
		      lister->whole.samples, on_ns / (double)OP_SECOND);
	if ((lister->measure.has_waits || (lister->measure.event->flags & OP_EVENT_CLOCK)) &&
	    on_ns > 0)
		op_buf_printf(&text, ", %.2f %s", (double)lister->whole.period / on_ns,
			      lister->measure.has_waits ? "threads" : "CPUs");
	if (all && all->waits.idle_ns && on_ns > 0)
		op_buf_printf(&text,
			      all->waits.hides_idle ? ", and %.0f idle left out" :
						      ", %.0f of them idle",
			      (double)all->waits.idle_ns / on_ns);
	if (losses.lost)
		op_buf_printf(&text, ", %.1f%% lost", losses.percent);
	lister->listing->summary = shown(lister, "%s", op_buf_text(&text));
}

static uint64_t vma_of(const struct pp_profile *profile, const struct pp_function *function)
{
	return function && profile->pack->images.items[function->image].kind != OP_IMAGE_ANON ?
		       function->vma :
		       0;
}

static bool is_subject(const struct lister *lister, uint32_t id)
{
	const struct pp_profile *profile = lister->profile;
	const struct optop_subject *subject = &lister->view->subject;

	if (id >= PP_TRUNCATED)
		return false;
	const struct pp_function *function = &profile->names->functions.items[id];

	return vma_of(profile, function) == subject->vma &&
	       !strcmp(function->name, subject->symbol) &&
	       !strcmp(profile->images.items[function->image].label.full, subject->image);
}

static struct optop_row function_row(struct lister *lister, const struct pp_table *table,
				     uint32_t id)
{
	struct pp_description about = pp_table_describe(table, id);
	const struct pp_function *function = about.function;
	struct optop_row row = { .place = shown(lister, "%s", about.image.brief),
				 .name = shown(lister, "%s", about.symbol),
				 .detail = "The outer frames of these stacks were not found.",
				 .subject = lister->view->subject };

	row.subject.symbol = row.subject.image = NULL;
	if (!function)
		return row;
	const char *advice = function->kind == PP_FUNCTION_SYMBOL ?
				     NULL :
				     lister->profile->names->images.items[function->image].advice;

	row.detail = advice ? shown(lister, "%s", advice) :
			      shown(lister, "%s in %s", about.symbol, about.image.full);
	row.subject.symbol = kept(lister, about.symbol);
	row.subject.image = kept(lister, about.image.full);
	row.subject.vma = vma_of(lister->profile, function);
	return row;
}

static int compare_own_shares(const void *left, const void *right)
{
	const struct optop_row *a = left, *b = right;

	return OP_COMPARE(b->percent, a->percent)		      ?:
		       OP_COMPARE(b->total_percent, a->total_percent) ?:
		       strcmp(a->name, b->name)			      ?:
									strcmp(a->place, b->place);
}

/* NULL if it cannot be made, and the listing then says why. */
static struct pp_table *make_table(struct lister *lister, const struct pp_table_options *options)
{
	struct pp_table *table = NULL;
	OP_AUTO(op_error) *error = pp_table_create(lister->profile, NULL, options, &table);

	if (error)
		lister->listing->remark = shown(lister, "%s", error->message);
	return table;
}

static void list_symbols(struct lister *lister)
{
	struct optop_listing *listing = lister->listing;
	const char *image = lister->view->subject.image;
	struct pp_table_options options = { PP_SHAPE_SYMBOLS, lister->profile->has_stacks };
	OP_AUTO(pp_table) *table = make_table(lister, &options);

	if (!table)
		return;
	listing->has_totals = options.inclusive;
	op_for_each (id, &table->order) {
		struct pp_sums sums = pp_table_cell(table, *id, 0).now;
		struct optop_row row = function_row(lister, table, *id);

		row.samples = sums.self.samples;
		row.percent = pp_percent(sums.self, lister->whole);
		row.total_percent = pp_percent(sums.total, lister->whole);
		if (image && (!row.subject.image || strcmp(row.subject.image, image) != 0))
			continue;
		add_row(lister, row);
		add_states(lister, table, *id);
	}
	if (!lister->view->other_order)
		op_vec_sort(&listing->rows, compare_own_shares);
}

static void list_groups(struct lister *lister)
{
	enum optop_kind kind = lister->view->kind;
	struct pp_table_options options = { PP_SHAPE_GROUPS };
	OP_AUTO(pp_table) *table = make_table(lister, &options);

	if (!table)
		return;
	op_for_each (id, &table->order) {
		if (table->rows.items[*id].depth)
			continue;
		struct pp_label label = pp_table_describe(table, *id).group;
		const struct pp_group *group =
			&lister->profile->groups.items[table->rows.items[*id].ids.group];
		const char *name = group->application ?: group->name;
		bool has_place = kind < OPTOP_CGROUPS;
		struct pp_amount self = pp_table_cell(table, *id, 0).now.self;
		struct optop_row row = {
			.place = has_place ? shown(lister, "%s", label.brief) : "",
			.name = shown(lister, "%s", has_place ? label.full : label.brief),
			.detail = shown(lister, "%s", label.full),
			.samples = self.samples,
			.percent = pp_percent(self, lister->whole),
			.subject = lister->view->subject,
		};

		if (kind == OPTOP_PROCESSES)
			row.subject.pid = group->process.pid;
		if (row.name == row.place)
			row.name = "";
		*(kind == OPTOP_IMAGES	? &row.subject.image :
		  kind == OPTOP_CGROUPS ? &row.subject.cgroup :
					  &row.subject.application) =
			kept(lister, name ? name : label.full);
		add_row(lister, row);
		add_states(lister, table, *id);
	}
}

/* The table has callers in the order of OProfile's report: the busiest last. */
static void list_neighbours(struct lister *lister, const struct pp_table *table,
			    const struct pp_row *side, struct pp_amount total)
{
	bool are_callers = side->role == PP_ROLE_CALLERS;

	add_row(lister, (struct optop_row){ "", are_callers ? "Called by" : "Calls", "",
					    .is_heading = true });
	for (uint32_t i = 0; i < side->child_count; i++) {
		uint32_t id = table->children.items[side->first_child +
						    (are_callers ? side->child_count - 1 - i : i)];
		struct pp_amount amount = pp_table_cell(table, id, 0).now.self;
		struct optop_row row = function_row(lister, table, id);

		if (table->rows.items[id].role == PP_ROLE_SELF)
			row.name = OPTOP_SELF_NAME;
		row.samples = amount.samples;
		row.percent = pp_percent(amount, total);
		row.key = are_callers;
		if (amount.samples)
			add_row(lister, row);
	}
}

static void list_calls(struct lister *lister)
{
	struct pp_table_options options = { PP_SHAPE_CALL_GRAPH };

	if (!lister->profile->has_stacks) {
		lister->listing->remark = "These samples have no stacks; start optop with -g.";
		return;
	}
	OP_AUTO(pp_table) *table = make_table(lister, &options);

	if (!table)
		return;
	op_for_each (id, &table->order) {
		const struct pp_row *row = &table->rows.items[*id];

		if (row->depth || !is_subject(lister, row->ids.function))
			continue;
		for (uint32_t i = 0; i < row->child_count; i++)
			list_neighbours(
				lister, table,
				&table->rows.items[table->children.items[row->first_child + i]],
				pp_table_cell(table, *id, 0).now.total);
		return;
	}
	lister->listing->remark = NOT_SAMPLED;
}

static void add_annotated(struct lister *lister, struct optop_row row,
			  const struct pp_amount *amounts, const struct pp_annotation *annotation)
{
	if (amounts && annotation->amounts) {
		row.samples = amounts->samples;
		row.percent = pp_percent(*amounts, *annotation->amounts);
	}
	if (row.samples || !lister->listing->is_ranked)
		add_row(lister, row);
}

/* With its tabs, of which a narrow column has room for only a little. */
static const char *shown_source(struct lister *lister, const char *text)
{
	size_t blanks = strspn(text, " \t");
	int indent = 0;

	for (size_t i = 0; i < blanks && !lister->listing->is_ranked; i++)
		indent += text[i] == '\t' ? 4 : 1;
	return shown(lister, "%*s%s", indent, "", text + blanks);
}

static void list_lines(struct lister *lister, const struct pp_annotation *annotation)
{
	op_for_each (line, &annotation->lines)
		add_annotated(
			lister,
			(struct optop_row){
				shown(lister, "%s:%" PRIu32, op_basename(line->file), line->line),
				shown_source(lister, line->text ? line->text : ""),
				shown(lister, "%s:%" PRIu32, line->file, line->line) },
			line->amounts, annotation);
}

static void list_code(struct lister *lister, const struct pp_annotation *annotation)
{
	op_for_each (instruction, &annotation->instructions)
		add_annotated(lister,
			      (struct optop_row){ shown(lister, "%" PRIx64, instruction->vma),
						  shown(lister, "%s", instruction->text ?: ""),
						  instruction->file ? shown(lister, "%s:%" PRIu32,
									    instruction->file,
									    instruction->line) :
								      "" },
			      instruction->amounts, annotation);
}

static void list_annotation(struct lister *lister)
{
	struct optop_listing *listing = lister->listing;
	const struct pp_profile *profile = lister->profile;
	uint32_t function = 0;

	while (function < profile->names->functions.count && !is_subject(lister, function))
		function++;
	listing->remark = NOT_SAMPLED;
	if (function == profile->names->functions.count)
		return;
	OP_AUTO(pp_annotator) *annotator =
		pp_annotator_create(profile, &lister->options, lister->sources);
	OP_AUTO(pp_annotations) *all = pp_annotations_create(
		annotator, &(struct op_u32_vec){ &function, 1, 1 }, PP_ANNOTATE_ALL);
	const struct pp_annotation *annotation = all->list.items;
	const char *problem = listing->kind == OPTOP_LINES && annotation->source_problem ?
				      annotation->source_problem :
				      annotation->code_problem;

	if (!annotation->lines.count)
		listing->kind = OPTOP_CODE;
	listing->is_ranked = (listing->kind == OPTOP_LINES) != lister->view->other_order;
	listing->remark = problem ? shown(lister, "%s", problem) : NULL;
	(listing->kind == OPTOP_LINES ? list_lines : list_code)(lister, annotation);
	if (listing->is_ranked)
		op_vec_sort(&listing->rows, compare_own_shares);
}

static struct op_error *load(struct lister *lister, const struct op_pack *pack, bool is_narrowed,
			     struct pp_profile **ret)
{
	OP_AUTO(op_pack) *chosen = op_pack_create();

	op_pack_merge(chosen, pack,
		      &(struct op_selection){ .detail = lister->options.detail,
					      .wants_event = is_event,
					      .wants_count = is_narrowed ? is_within : NULL,
					      .context = lister });
	return pp_profile_from_pack(chosen, &(struct pp_spec){ 0 }, &lister->options, ret);
}

/* Whether idle threads are shown, and so what shares are of, is settled before any narrowing. */
static struct op_error *load_and_summarize(struct lister *lister, const struct op_pack *pack,
					   struct pp_profile **ret)
{
	const struct optop_subject *subject = &lister->view->subject;
	OP_AUTO(pp_profile) *all = NULL;
	struct op_error *error = lister->measure.has_waits ? load(lister, pack, false, &all) : NULL;

	summarize(lister, pack, all);
	if (all && !subject->pid && !subject->cgroup && !subject->application) {
		*ret = op_steal(all);
		return NULL;
	}
	lister->options.idle = all && all->waits.hides_idle ? PP_IDLE_HIDE : PP_IDLE_SHOW;
	return error ?: load(lister, pack, true, ret);
}

static void list(struct lister *lister, const struct op_pack *pack)
{
	enum optop_kind kind = lister->view->kind;
	bool is_groups = kind != OPTOP_SYMBOLS && kind < OPTOP_TOP_KINDS;
	OP_AUTO(pp_profile) *profile = NULL;

	lister->options.detail = is_groups	     ? OP_DETAIL_IMAGES :
				 kind >= OPTOP_LINES ? OP_DETAIL_OFFSETS :
						       OP_DETAIL_STACKS;
	if (pp_frames_move_samples(lister->options.frames) || lister->measure.has_waits)
		lister->options.detail = OP_DETAIL_STACKS;
	lister->options.grouping = kind == OPTOP_APPLICATIONS ? PP_BY_APPLICATION :
				   kind == OPTOP_CGROUPS      ? PP_BY_CGROUP :
				   kind == OPTOP_PROCESSES    ? PP_BY_PROCESS :
								PP_BY_IMAGE;
	lister->options.merge = PP_MERGE_TASKS;
	lister->options.allow_empty = true;
	lister->options.time = lister->measure.has_waits ? PP_TIME_WALL : PP_TIME_CPU;
	if (lister->measure.shows_idle)
		lister->options.idle = PP_IDLE_SHOW;

	OP_AUTO(op_error) *error = load_and_summarize(lister, pack, &profile);

	lister->profile = profile;
	if (error || !profile->pack->counts.count)
		lister->listing->remark =
			error ? shown(lister, "%s", error->message) : "No samples in this time.";
	else if (is_groups)
		list_groups(lister);
	else if (kind == OPTOP_SYMBOLS)
		list_symbols(lister);
	else if (kind == OPTOP_CALLS)
		list_calls(lister);
	else
		list_annotation(lister);
}

struct optop_listing *optop_listing_create(const struct op_pack *pack,
					   const struct optop_view *view,
					   const struct optop_search *search)
{
	static const char *const titles[][2] = {
		[OPTOP_SYMBOLS] = { "Image", "Symbol" },
		[OPTOP_IMAGES] = { "Image", "Path" },
		[OPTOP_APPLICATIONS] = { "Application", "Path" },
		[OPTOP_CGROUPS] = { NULL, "Cgroup" },
		[OPTOP_PROCESSES] = { NULL, "Process" },
		[OPTOP_CALLS] = { "Image", "Symbol" },
		[OPTOP_LINES] = { "Line", "Source" },
		[OPTOP_CODE] = { "Address", "Instruction" },
	};
	struct optop_listing *listing = op_new(struct optop_listing);
	struct lister lister = { listing, view, search->loading, &search->sources };

	listing->kind = view->kind;
	listing->is_ranked = true;
	if (pack->events.count) {
		lister.measure = optop_measure_at(pack, view->event);
		list(&lister, pack);
	} else {
		listing->summary = "no samples";
		listing->remark = "Waiting for samples.";
	}
	listing->place_title = titles[listing->kind][0];
	listing->name_title = titles[listing->kind][1];
	return listing;
}

void optop_listing_destroy(struct optop_listing *listing)
{
	if (!listing)
		return;
	op_vec_deinit(&listing->rows);
	op_interner_deinit(&listing->strings);
	free(listing);
}

bool optop_row_matches(const struct optop_row *row, const char *filter)
{
	return row->is_heading || strcasestr(row->name, filter) || strcasestr(row->place, filter);
}

void optop_buf_numbers(struct op_buf *buf, const struct optop_listing *listing,
		       const struct optop_row *row)
{
	bool is_blank = row && !row->samples;

	if (!row || is_blank)
		op_buf_printf(buf, "%7s", row ? "" : listing->has_totals ? "Self" : "Share");
	else
		op_buf_printf(buf, "%6.2f%%", row->percent);
	if (listing->has_totals && !row)
		op_buf_printf(buf, " %7s", "Total");
	else if (listing->has_totals)
		op_buf_printf(buf, " %6.2f%%", row->total_percent);
	if (!row || is_blank)
		op_buf_printf(buf, " %8s", row ? "" : "Samples");
	else
		op_buf_printf(buf, " %8" PRIu64, row->samples);
}
