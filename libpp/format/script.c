/*
 * The CSV and JSON formats. Scripts depend on these fields: one is never renamed, removed or given
 * another meaning, and a new one goes last.
 */
#include <inttypes.h>
#include <math.h>

#include "libpp/format/records.h"
#include "libpp/format/report.h"
#include "libpp/query/moment.h"
#include "libpp/query/stats.h"
#include "libpp/query/tabulate.h"
#include "libpp/query/timeline.h"

/* A cell, with all that its record says. A zeroed one, with a table, makes the header. */
struct item {
	uint32_t id;
	struct pp_row row;
	struct pp_description about;
	struct pp_column column;
	struct op_event_info event;
	struct op_id build;
	const struct pp_group *group; /* or NULL */
	struct pp_cell cell;
	struct pp_shares shares; /* of the event's total */
	struct pp_description caller; /* of an arc */
	/* In a difference. */
	bool share_has_changed;
	enum pp_unit unit;
	struct pp_change change, whole;
};

static void add_moment(struct pp_records *records, const char *name, uint64_t wall_ns)
{
	OP_AUTO_BUF text = { 0 };

	pp_buf_moment(&text, wall_ns, PP_MOMENT_UTC);
	pp_records_text(records, name, op_buf_text(&text));
}

static int32_t pid_of(const struct pp_group *group)
{
	return group && group->application ? group->process.pid : OP_NOT_SEPARATED;
}

/* The fields that only --by=process and --by=host have. */
static void add_whose(struct pp_records *records, const struct pp_profile *profile,
		      const struct pp_group *group)
{
	if (profile->grouping == PP_BY_HOST)
		pp_records_text(records, "host", group ? group->name : NULL);
	if (profile->grouping != PP_BY_PROCESS)
		return;
	pp_records_text(records, "main", group ? group->process.main : NULL);
	if (group && group->process.started_wall_ns)
		add_moment(records, "started", group->process.started_wall_ns);
	else
		pp_records_text(records, "started", NULL);
	if (profile->is_remote)
		pp_records_text(records, "host", group ? group->host : NULL);
}

static void add_identity(struct pp_records *records, const struct pp_profile *profile,
			 const struct item *item)
{
	bool by_thread = profile->grouping == PP_BY_THREAD;
	char hex[OP_ID_HEX_SIZE];

	pp_records_number(records, "unit_mask", item->event.unit_mask);
	pp_records_text(records, "build_id", op_id_format(&item->build, hex));
	pp_records_text(records, "cgroup",
			profile->grouping == PP_BY_CGROUP ? item->about.group.full : NULL);
	pp_records_id(records, "tgid",
		      profile->grouping == PP_BY_PROCESS ? pid_of(item->group) : item->column.tgid);
	pp_records_id(records, "tid", item->column.tid);
	pp_records_text(records, "thread",
			by_thread	      ? item->about.group.full :
			item->column.tid >= 0 ? item->column.comm :
						NULL);
	pp_records_id(records, "cpu", item->column.cpu);
}

static void add_code(struct pp_records *records, const struct pp_view *view,
		     const struct item *item)
{
	const struct pp_description *about = &item->about;

	if (view->show_address) {
		OP_AUTO_FREE char *vma = op_asprintf("0x%" PRIx64, about->vma);

		pp_records_text(records, "address", about->function ? vma : NULL);
	}
	if (view->debug_info) {
		pp_records_text(records, "file", about->file);
		pp_records_id(records, "line", about->file ? (int64_t)about->line : -1);
	}
}

static void add_share(struct pp_records *records, const char *samples, const char *percent,
		      struct pp_share share)
{
	pp_records_number(records, samples, share.part.samples);
	pp_records_real(records, percent, pp_percent(share.part, share.whole));
}

static void add_change(struct pp_records *records, const struct item *item)
{
	struct pp_change change = item->change;

	pp_records_text(records, "unit", pp_unit_name(item->unit));
	pp_records_real(records, "old_value", change.old);
	pp_records_real(records, "new_value", change.now);
	pp_records_real(records, "change", change.now - change.old);
	pp_records_real(records, "change_percent", pp_change_growth(change));
	pp_records_flag(records, "change_significant", change.sigmas > PP_ROW_SIGMAS);
	pp_records_real(records, "old_whole", item->whole.old);
	pp_records_real(records, "new_whole", item->whole.now);
}

static void add_extras(struct pp_records *records, const struct pp_report *report,
		       const struct item *item)
{
	const struct pp_table_options *options = &report->view.table;
	bool has_total = options->inclusive || options->shape >= PP_SHAPE_TREE;
	struct pp_shares shares = item->shares;

	if (report->profile->inlined)
		pp_records_flag(records, "inlined",
				item->about.function &&
					item->about.function->kind == PP_FUNCTION_INLINED);
	if (has_total) {
		shares.now.part = item->cell.now.total;
		shares.old.part = item->cell.old.total;
		add_share(records, "total_samples", "total_percent", shares.now);
	}
	if (options->shape == PP_SHAPE_CALL_GRAPH) {
		pp_records_text(records, "caller_image", item->caller.image.full);
		pp_records_text(records, "caller_symbol", item->caller.symbol);
	}
	if (options->shape >= PP_SHAPE_TREE) {
		pp_records_number(records, "node", item->id);
		pp_records_id(records, "parent", item->row.depth ? (int64_t)item->row.parent : -1);
	}
	if (report->pairing) {
		add_share(records, "old_samples", "old_percent", shares.old);
		pp_records_real(
			records, "diff_percent",
			shares.old.part.samples ? pp_change_percent(shares.old, shares.now) : NAN);
		pp_records_flag(records, "significant", item->share_has_changed);
		add_change(records, item);
	}
}

static void write_item(struct pp_records *records, const struct pp_report *report,
		       const struct item *item)
{
	pp_records_text(records, "event", item->event.name);
	pp_records_text(records, "application", item->about.application.full);
	pp_records_text(records, "image", item->about.image.full);
	pp_records_text(records, "symbol", item->about.symbol);
	add_share(records, "samples", "percent", item->shares.now);
	pp_records_number(records, "period", item->shares.now.part.period);
	add_identity(records, report->profile, item);
	add_code(records, &report->view, item);
	add_extras(records, report, item);
	add_whose(records, report->profile, item->group);
	pp_records_end_row(records);
}

/* A file goes by its path alone, as its build has a field of its own. */
static struct pp_description describe(const struct pp_table *table, uint32_t id)
{
	const struct pp_row *row = &table->rows.items[id];
	struct pp_description about = pp_table_describe(table, id);

	if (row->ids.image != OP_NONE &&
	    row->profile->pack->images.items[row->ids.image].kind != OP_IMAGE_ANON)
		about.image = row->profile->images.items[row->ids.image].plain;
	return about;
}

static struct item make_item(const struct pp_table *table, struct pp_cell_id at,
			     struct pp_amount event_total)
{
	const struct pp_row *row = &table->rows.items[at.row];
	struct item item = { .id = at.row,
			     .row = *row,
			     .about = describe(table, at.row),
			     .column = table->profile->columns.items[at.column],
			     .cell = pp_table_cell(table, at.row, at.column) };

	if (item.row.ids.group != OP_NONE)
		item.group = &item.row.profile->groups.items[item.row.ids.group];
	item.event = table->profile->pack->events.items[item.column.event];
	if (item.event.flags & PP_EVENT_SUM) {
		struct pp_states states = pp_table_states(table, at.row);

		item.event.unit_mask = pp_state_unit_mask(pp_states_main(&states));
	}
	item.shares = (struct pp_shares){ { item.cell.now.self, event_total },
					  { item.cell.old.self,
					    table->wholes.items[at.column].old.self } };
	if (table->pairing) {
		item.share_has_changed = pp_table_share_has_changed(table, at.row, at.column);
		item.unit = table->pairing->scales[at.column].unit;
		item.change =
			pp_table_change(table, at.row, at.column, pp_table_sum(table, at.row));
		item.whole = table->pairing->totals[at.column];
	} else if (row->ids.image != OP_NONE) {
		const struct op_image *image = &row->profile->pack->images.items[row->ids.image];

		item.build = image->build_id.size || image->kind != OP_IMAGE_FILE ?
				     image->build_id :
				     image->id;
	}
	if (table->options.shape == PP_SHAPE_CALL_GRAPH && row->depth) {
		uint32_t callee = table->rows.items[row->parent].parent;

		item.caller = item.about;
		item.about = describe(table, callee);
		item.build = (struct op_id){ 0 };
	}
	return item;
}

/* No subtotals: only addresses of a symbol that has them, and each arc from one end. */
static bool is_record(const struct pp_table *table, uint32_t id)
{
	const struct pp_row *row = &table->rows.items[id];

	if (table->options.shape == PP_SHAPE_ADDRESSES)
		return row->depth;
	if (table->options.shape == PP_SHAPE_CALL_GRAPH && row->depth)
		return table->rows.items[row->parent].role == PP_ROLE_CALLERS;
	return true;
}

static struct op_error *write_table(struct pp_records *records, const struct pp_report *report)
{
	struct pp_table_options options = report->view.table;

	if (options.shape == PP_SHAPE_GROUPS && report->profile->grouping != PP_BY_PROCESS)
		options.shape = PP_SHAPE_IMAGES;
	options.by_application = report->profile->grouping != PP_BY_IMAGE;
	options.global_percent = options.by_change = true;

	OP_AUTO(pp_table) *table = NULL;
	OP_AUTO_FREE struct pp_cell_ids cells = { 0 };
	struct pp_amount event_total = { 0 };
	uint32_t event = OP_NONE;

	OP_TRY(pp_table_create(report->profile, report->pairing, &options, &table));
	write_item(records, report, &(struct item){ 0 });
	pp_table_list_cells(table, &cells);
	op_for_each (at, &cells) {
		if (event != report->profile->columns.items[at->column].event)
			event_total = pp_profile_event_total(report->profile, at->column);
		event = report->profile->columns.items[at->column].event;
		if (is_record(table, at->row)) {
			struct item item = make_item(table, *at, event_total);

			write_item(records, report, &item);
		}
	}
	return NULL;
}

static void write_stat(struct pp_records *records, const struct pp_profile *profile,
		       const struct pp_stat *stat)
{
	pp_records_text(records, "event",
			stat->event == OP_NONE ? NULL :
						 profile->pack->events.items[stat->event].name);
	pp_records_text(records, "counter", stat->name);
	pp_records_number(records, "value", stat->value);
	pp_records_text(records, "image",
			stat->image == OP_NONE ? NULL :
						 profile->images.items[stat->image].label.full);
	pp_records_text(records, "description", stat->description);
	pp_records_end_row(records);
}

static void write_stats(struct pp_records *records, const struct pp_profile *profile)
{
	OP_AUTO(pp_stats) *stats = pp_stats_create(profile);

	write_stat(records, profile, &(struct pp_stat){ .event = OP_NONE, .image = OP_NONE });
	op_for_each (stat, &stats->list)
		write_stat(records, profile, stat);
}

static void write_part(struct pp_records *records, const struct pp_profile *profile,
		       const struct pp_interval *interval, const struct pp_interval_part *part)
{
	const struct op_event_info *event = &profile->pack->events.items[interval->event];
	const struct pp_group *group =
		part->group == OP_NONE ? NULL : &profile->groups.items[part->group];
	const char *name = group ? group->label.full : NULL;
	const char *of_process = group ? group->application : NULL;
	enum pp_grouping grouping = profile->grouping;

	add_moment(records, "start", interval->span.start_wall_ns);
	add_moment(records, "end", interval->span.end_wall_ns);
	pp_records_real(records, "seconds", (double)interval->on_ns / 1e9);
	pp_records_text(records, "event", event->name);
	pp_records_text(records, "application", grouping == PP_BY_APPLICATION ? name : of_process);
	pp_records_text(records, "image", grouping == PP_BY_IMAGE ? name : NULL);
	pp_records_text(records, "cgroup", grouping == PP_BY_CGROUP ? name : NULL);
	pp_records_text(records, "thread", grouping == PP_BY_THREAD ? name : NULL);
	add_share(records, "samples", "percent",
		  (struct pp_share){ part->amount, interval->amount });
	pp_records_number(records, "period", part->amount.period);
	pp_records_real(records, "cpus",
			event->flags & OP_EVENT_CLOCK ?
				pp_interval_rate(interval, part->amount) / 1e9 :
				NAN);
	if (grouping == PP_BY_PROCESS)
		pp_records_id(records, "tgid", pid_of(group));
	add_whose(records, profile, group);
	pp_records_end_row(records);
}

static void write_timeline(struct pp_records *records, const struct pp_report *report)
{
	OP_AUTO(pp_timeline) *timeline =
		pp_timeline_create(report->profile, report->view.interval_ns);
	const struct pp_interval_part idle = { .group = OP_NONE };

	write_part(records, report->profile, &(struct pp_interval){ 0 }, &idle);
	op_for_each (interval, &timeline->intervals) {
		if (!interval->part_count && interval->on_ns)
			write_part(records, report->profile, interval, &idle);
		for (uint32_t i = 0; i < interval->part_count; i++) {
			const struct pp_interval_part *part =
				&timeline->parts.items[interval->first_part + i];

			if (pp_percent(part->amount, interval->amount) >=
			    report->view.table.threshold)
				write_part(records, report->profile, interval, part);
		}
	}
}

static struct op_error *write_records(const struct pp_report *report, FILE *out,
				      enum pp_records_syntax syntax)
{
	struct pp_records records = pp_records_start(out, syntax);

	if (report->view.kind == PP_REPORT_STATS)
		write_stats(&records, report->profile);
	else if (report->view.kind == PP_REPORT_TIMELINE)
		write_timeline(&records, report);
	else
		OP_TRY(write_table(&records, report));
	pp_records_finish(&records);
	return NULL;
}

static struct op_error *write_csv(const struct pp_report *report, FILE *out)
{
	return write_records(report, out,
			     report->view.no_header ? PP_RECORDS_CSV_NO_HEADER : PP_RECORDS_CSV);
}

static struct op_error *write_json(const struct pp_report *report, FILE *out)
{
	return write_records(report, out, PP_RECORDS_JSON);
}

/* How the session was to be grouped is a matter of layout, which scripts do not have. */
static struct op_error *prepare_records(struct pp_view *view, struct pp_options *options)
{
	options->without_addresses =
		view->kind == PP_REPORT_TABLE && view->table.shape == PP_SHAPE_SYMBOLS;
	if (options->grouping == PP_BY_RECORDING && !(options->merge & PP_MERGE_LIB))
		options->grouping = PP_BY_APPLICATION;
	/*
	 * Records have no heading to say that something is missing. A gate needs the same verdict.
	 */
	if (!view->differential && !options->idle)
		options->idle = PP_IDLE_SHOW;
	options->waits_apart = !view->differential;
	return NULL;
}

const struct pp_format pp_csv_format = { "csv", prepare_records, write_csv };
const struct pp_format pp_json_format = { "json", prepare_records, write_json };
