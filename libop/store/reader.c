#include "libop/store/reader.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/store/buckets.h"
#include "libop/store/intake.h"
#include "libop/store/recordings.h"
#include "libop/store/scan.h"
#include "libop/store/seconds.h"
#include "libop/store/span.h"

enum { MAX_ATTEMPTS = 200, MAX_WARNINGS = 20 };

/* One attempt at reading a session. */
struct reading {
	const struct op_read_options *options;
	struct op_pack *pack;
	/* Symbols wait here until all the counts are in, which says whose are needed. */
	struct op_pack *names;
	struct op_session_info info;
	struct op_buckets *buckets; /* or NULL */
	bool is_too_large;

	/* Of the part being read. */
	struct op_scan *scan;
	const struct op_pack *tables;
	struct op_merger merger;
	bool has_stacks; /* the stacks have been read, with the samples in them */
	bool *wanted_files;
};

static void reading_deinit(struct reading *reading)
{
	op_pack_destroy(op_steal(reading->pack));
	op_pack_destroy(op_steal(reading->names));
	op_session_info_deinit(&reading->info);
	if (reading->buckets)
		op_buckets_deinit(reading->buckets);
}

void op_session_info_deinit(struct op_session_info *info)
{
	op_vec_deinit(&info->parts);
}

static bool wants_row(struct reading *reading, const struct op_row *row)
{
	return !(row->stacked && reading->has_stacks) &&
	       op_merger_wants(&reading->merger, row->window, row->event, row->context, row->image);
}

static struct op_count *begin_count(struct reading *reading, struct op_intake *intake,
				    const struct op_row *row, uint32_t window)
{
	struct op_merger *merger = &reading->merger;
	enum op_detail detail = merger->selection.detail;
	struct op_count *count =
		op_intake_add(intake, reading->pack, op_merger_image(merger, row->image),
			      detail == OP_DETAIL_IMAGES ? 0 : row->offset);

	*count = (struct op_count){
		.window = window,
		.event = merger->events[row->event],
		.context = op_merger_context(merger, row->context),
		.callers = row->stacked && detail == OP_DETAIL_STACKS ? OP_STACK_CUT :
									OP_STACK_UNRECORDED,
	};
	return count;
}

static bool differs_only_in_time(const struct op_row *a, const struct op_row *b)
{
	return a->offset == b->offset && a->context == b->context && a->image == b->image &&
	       a->event == b->event && a->stacked == b->stacked;
}

/* Rows come sorted, so those that the selection makes equal are summed before any lookup. */
static void take_rows(void *context, const struct op_row_vec *rows)
{
	struct reading *reading = context;
	const struct op_row *last = NULL;
	struct op_count *sum = NULL;
	struct op_intake intake;

	intake.size = 0;
	op_for_each (row, rows) {
		if (!wants_row(reading, row))
			continue;
		uint32_t window = op_merger_window(&reading->merger, row->window);

		if (!last || window != sum->window || !differs_only_in_time(row, last))
			sum = begin_count(reading, &intake, row, window);
		sum->samples += row->samples;
		sum->period += row->period;
		last = row;
	}
	op_intake_drain(&intake, reading->pack);
}

static void explain_contexts(struct op_merger *merger, struct op_bucket_part *ret)
{
	for (size_t id = ret->contexts.count; id < merger->from->contexts.count; id++)
		op_vec_push(&ret->contexts, op_merger_context(merger, (uint32_t)id));
}

static void begin_bucket_part(struct reading *reading)
{
	struct op_bucket_part part = { 0 };

	for (uint32_t id = 0; id < reading->tables->windows.count; id++) {
		bool wanted = op_merger_wants_window(&reading->merger, id);

		op_vec_push(&part.windows, wanted);
		if (wanted)
			op_merger_window(&reading->merger, id);
	}
	op_vec_push(&reading->buckets->parts, part);
}

/* Only where each row has to be judged by its context is a group decoded at once. */
static bool defer_group(void *context, const struct op_row_group *stored)
{
	struct reading *reading = context;
	struct op_merger *merger = &reading->merger;
	struct op_buckets *buckets = reading->buckets;
	struct op_row_group group = *stored;
	struct op_row *least = &group.least;
	bool has_contexts = group.columns[OP_ROWS_CONTEXTS].size;

	if (has_contexts && merger->selection.wants_count)
		return false;
	if (merger->takes_all_time)
		group.columns[OP_ROWS_WINDOWS].size = 0;
	if ((!group.columns[OP_ROWS_WINDOWS].size &&
	     !op_merger_wants_window(merger, least->window)) ||
	    !op_merger_wants_key(merger, least->event, least->context, least->image))
		return true;
	if (has_contexts)
		explain_contexts(merger, &buckets->parts.items[buckets->parts.count - 1]);
	else
		least->context = op_merger_context(merger, least->context);
	least->image = op_merger_image(merger, least->image);
	least->event = (uint16_t)merger->events[least->event];
	op_buckets_add(buckets, &group);
	return true;
}

static struct op_error *check_size(const struct op_read_options *options,
				   const struct op_pack *pack)
{
	uint32_t max_frames = options->max_frames ?: OP_MAX_STACK_FRAMES;
	uint32_t max_counts = options->max_counts ?: OP_MAX_STACK_COUNTS;
	bool has_too_many_frames = pack->stacks.count > max_frames;

	if (!has_too_many_frames && (!pack->stacks.count || pack->counts.count <= max_counts))
		return NULL;
	return op_error_new(
		E2BIG,
		"these samples have more than %g million distinct %s, which is the most that can be read at once; choose fewer with since: and until:, image:, comm: or cgroup:, or ask for a report without stacks, such as opreport -l",
		(has_too_many_frames ? max_frames : max_counts) / 1e6,
		has_too_many_frames ? "stack frames" : "stacks");
}

static void take_graph(void *context, const struct op_graph *graph)
{
	struct reading *reading = context;

	op_merger_graph(&reading->merger, graph, reading->pack, NULL, NULL);
	if (!reading->scan->error) {
		reading->scan->error = check_size(reading->options, reading->pack);
		reading->is_too_large = reading->scan->error;
	}
}

static void take_symbols(void *context, const struct op_pack *names)
{
	struct reading *reading = context;

	op_for_each (symbol, &names->symbols) {
		struct op_symbol row = *symbol;

		row.image =
			op_pack_image(reading->names, &reading->tables->images.items[row.image]);
		op_pack_symbol(reading->names, &row);
	}
}

static void take_load(void *context, const struct op_load_vec *rows)
{
	struct reading *reading = context;

	op_for_each (row, rows)
		op_merger_load(&reading->merger, *row, reading->pack);
}

static void take_error(void *context, const char *file, struct op_error *error)
{
	struct reading *reading = context;

	op_scan_fail(reading->scan, file, error);
}

static void mark_wanted_files(void *context, const struct op_row_vec *summary)
{
	struct reading *reading = context;
	const struct op_selection *selection = &reading->merger.selection;
	const struct op_pack *tables = reading->tables;

	op_for_each (row, summary) {
		bool *wanted = &reading->wanted_files[op_file_of_image(tables, row->image)];

		*wanted = *wanted || selection->wants_count(selection->context,
							    &tables->contexts.items[row->context],
							    &tables->images.items[row->image]);
	}
}

static void read_samples(struct reading *reading, const struct op_part *part,
			 struct op_visitor visitor)
{
	OP_AUTO_FREE bool *wanted = op_calloc(part->file_sizes.count + 1, sizeof(*wanted));

	if (part->has_totals && part->dir_fd >= 0 && reading->merger.selection.wants_count) {
		reading->wanted_files = wanted;
		visitor.rows = mark_wanted_files;
		if (op_part_visit(part, OP_SECTION_SUMMARY, &visitor))
			visitor.wanted_files = wanted;
	}
	visitor.rows = take_rows;
	/* A bucket's rows, like stored ones, have room for only so many events. */
	if (reading->buckets && reading->pack->events.count <= OP_MAX_STORED_EVENTS) {
		begin_bucket_part(reading);
		visitor.take_group = defer_group;
	}
	op_part_visit(part, OP_SECTION_SAMPLES, &visitor);
}

/*
 * Totals and stacks each repeat samples, so they are checked before any is taken: where they are
 * damaged, the sample files stand in for them.
 */
static void read_counts(struct reading *reading, const struct op_part *part)
{
	const struct op_selection *selection = &reading->merger.selection;
	struct op_visitor check = { .span = selection->span,
				    .is_stopped = &reading->is_too_large,
				    .fail = take_error,
				    .context = reading };
	struct op_visitor take = check;
	bool as_one = part->tables->windows.count == 1 ||
		      (reading->merger.takes_all_time && selection->window_ns == OP_ONE_WINDOW);
	enum op_section_type totals = as_one ? OP_SECTION_SUMMARY : OP_SECTION_TOTALS;

	take.rows = take_rows;
	take.graph = take_graph;
	take.decodes_ahead = true;
	take.symbols = take_symbols;
	take.load = take_load;
	reading->has_stacks = selection->detail == OP_DETAIL_STACKS &&
			      op_part_visit(part, OP_SECTION_STACKS, &check);
	if (reading->has_stacks)
		op_part_visit(part, OP_SECTION_STACKS, &take);
	if (selection->detail == OP_DETAIL_IMAGES && part->has_totals &&
	    op_part_visit(part, totals, &check))
		op_part_visit(part, totals, &take);
	else
		read_samples(reading, part, check);
	if (selection->detail != OP_DETAIL_IMAGES)
		op_part_visit(part, OP_SECTION_SYMBOLS, &take);
	if (part->has_load && op_selection_takes_load(selection))
		op_part_visit(part, OP_SECTION_LOAD, &take);
}

static bool is_asked_for(struct op_scan *scan, const struct op_read_options *options,
			 const struct op_head *head)
{
	uint64_t last = options->last_flush ? options->last_flush : UINT64_MAX;

	if (options->session_id && !op_id_equal(options->session_id, &head->session))
		scan->error = op_error_new(ESTALE, "%s has been reset or saved", scan->shown);
	else if (head->last < options->first_flush || head->first > last)
		return false;
	else if (head->first < options->first_flush || head->last > last)
		scan->error = op_error_new(ERANGE,
					   "flushes %" PRIu64 " to %" PRIu64
					   " of %s have been merged, and can only be read together",
					   head->first, head->last, scan->shown);
	return !scan->error && op_span_meets(head->span, options->selection.span);
}

/* Some only want to know which events there are, or when sampling was on. */
static bool wants_any_count(const struct op_merger *merger)
{
	for (uint32_t event = 0; event < merger->from->events.count; event++)
		if (op_merger_wants_event(merger, event))
			return true;
	return false;
}

static void read_part(struct op_scan *scan, struct op_part *part)
{
	struct reading *reading = scan->context;

	if (!is_asked_for(scan, reading->options, &part->head) || !op_scan_load(scan, part))
		return;
	op_for_each (loss, &part->losses)
		op_vec_push(&scan->warnings, op_asprintf("%s: %s", scan->shown, *loss));
	reading->scan = scan;
	reading->tables = part->tables;

	struct op_selection selection = reading->options->selection;

	if (!op_seconds_serve(part, &selection))
		selection.step_ns = 0;
	op_merger_init(&reading->merger, reading->pack, part->tables, &selection);
	if (selection.step_ns)
		op_seconds_read(part, &reading->merger);
	else if (selection.detail != OP_DETAIL_IMAGES || wants_any_count(&reading->merger))
		read_counts(reading, part);
	op_merger_deinit(&reading->merger);
}

static void describe_part(struct op_scan *scan, struct op_part *part)
{
	struct op_session_info *info = &((struct reading *)scan->context)->info;
	const struct op_head *head = &part->head;

	info->id = head->session;
	op_vec_push(&info->parts,
		    { head->first, head->last, head->span, head->grain_ns, part->dir_fd >= 0 });
}

static struct op_error *explain_refusal(struct op_error *error)
{
	if (!error || (error->code != EACCES && error->code != EPERM))
		return error;
	return op_error_advise(
		error,
		"a session is private, so run as its owner or with sudo, or join the group that opcontrol --group=NAME lets in");
}

/* Gives -1 where there is no such folder. */
static struct op_error *open_samples(const char *session_dir, int *ret_fd)
{
	OP_AUTO_FREE char *path = op_asprintf("%s/" OP_SAMPLES_DIR, session_dir);

	*ret_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*ret_fd < 0 && errno != ENOENT)
		return explain_refusal(op_error_errno("cannot read %s", path));
	return NULL;
}

static struct op_error *explain_nothing(const struct op_scan *scan, const char *session_dir,
					const char *name)
{
	if (scan->warnings.count)
		return op_error_new(
			OP_EDAMAGED,
			"nothing can be read of %s; restore it from a copy, or record again",
			scan->shown);
	if (scan->samples_fd >= 0 && op_session_is_foreign(scan->samples_fd, name))
		return op_error_new(
			OP_EFOREIGN,
			"%s/" OP_SAMPLES_DIR
			"/%s was written by OProfile; convert it with: opimport --session-dir=NEW %s",
			session_dir, name, session_dir);
	return op_error_new(
		ENOENT,
		"no samples in %s; record some with operf or opcontrol --start, or name another folder with --session-dir",
		scan->shown);
}

static void give_warnings(const struct op_scan *scan, struct op_notifier notifier)
{
	size_t count = scan->warnings.count;

	for (size_t i = 0; i < OP_MIN(count, MAX_WARNINGS); i++)
		op_notify(notifier, OP_WARNING, "%s", scan->warnings.items[i]);
	if (count > MAX_WARNINGS)
		op_notify(notifier, OP_WARNING, "%zu more files of %s are damaged",
			  count - MAX_WARNINGS, scan->shown);
}

/* The second `cp -r oprofile_data COPY` makes COPY/oprofile_data, and leaves COPY as it was. */
static void warn_of_copy_inside(const struct op_scan *scan, const char *session_dir,
				struct op_notifier notifier)
{
	OP_AUTO_FREE char *inside = op_asprintf("%s/" OP_LOCAL_SESSION_DIR "/" OP_SAMPLES_DIR "/%s",
						session_dir, scan->folder);
	uint64_t written_wall_ns = op_recordings_last_written(AT_FDCWD, inside);

	if (written_wall_ns &&
	    written_wall_ns > op_recordings_last_written(scan->samples_fd, scan->folder))
		op_notify(
			notifier, OP_WARNING,
			"this is not the latest recording here: a later one lies inside, as cp -r leaves a second copy; read it with --session-dir=%s/" OP_LOCAL_SESSION_DIR,
			session_dir);
}

/* Scans until a pass is whole. */
static struct op_error *scan_session(struct reading *reading,
				     void (*visit)(struct op_scan *scan, struct op_part *part))
{
	const struct op_read_options *options = reading->options;
	const char *session_dir =
		options->session_dir ? options->session_dir : OP_DEFAULT_SESSION_DIR;
	const char *name = options->session ? options->session : OP_CURRENT_SESSION;
	OP_AUTO_CLOSE int samples_fd = -1;

	OP_TRY(op_session_check_name(name));
	OP_TRY(open_samples(session_dir, &samples_fd));
	for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		OP_AUTO_FREE char *folder = op_session_folder(samples_fd, name);
		OP_AUTO_FREE char *shown =
			op_asprintf("%s/" OP_SAMPLES_DIR "/%s", session_dir, folder);
		OP_CLEANUP(op_scan_deinit)
		struct op_scan scan = { .samples_fd = samples_fd,
					.folder = folder,
					.shown = shown,
					.visit = visit,
					.context = reading,
					.progress = options->progress };

		reading_deinit(reading);
		reading->pack = op_pack_create();
		reading->names = op_pack_create();
		if (samples_fd >= 0)
			op_scan_run(&scan);
		OP_TRY(explain_refusal(op_steal(scan.error)));
		if (scan.stale)
			continue;
		give_warnings(&scan, options->notifier);
		if (scan.part_count)
			warn_of_copy_inside(&scan, session_dir, options->notifier);
		return scan.part_count ? NULL : explain_nothing(&scan, session_dir, name);
	}
	return op_error_new(EAGAIN,
			    "the session %s in %s changes faster than it can be read; try again",
			    name, session_dir);
}

struct op_error *op_session_read(const struct op_read_options *options, struct op_pack *pack)
{
	OP_CLEANUP(reading_deinit) struct reading reading = { .options = options };
	bool is_first =
		!pack->strings.entries.count && !pack->windows.count && !pack->coverage.count;

	if (is_first && options->selection.detail == OP_DETAIL_OFFSETS &&
	    options->selection.window_ns == OP_ONE_WINDOW)
		reading.buckets = options->buckets;
	OP_TRY(scan_session(&reading, read_part));
	reading.buckets = NULL;
	op_pack_merge(reading.pack, reading.names, NULL);
	if (!is_first) {
		bool as_one = options->selection.window_ns == OP_ONE_WINDOW;

		op_pack_merge(pack, reading.pack,
			      &(struct op_selection){ .window_ns = as_one ? OP_ONE_WINDOW : 0 });
	} else {
		struct op_pack empty = *pack;

		*pack = *reading.pack;
		*reading.pack = empty;
	}
	return check_size(options, pack);
}

struct op_error *op_session_describe(const struct op_read_options *options,
				     struct op_session_info *ret)
{
	OP_CLEANUP(reading_deinit) struct reading reading = { .options = options };

	OP_TRY(scan_session(&reading, describe_part));
	*ret = reading.info;
	reading.info = (struct op_session_info){ 0 };
	return NULL;
}

struct op_error *op_session_list(const char *session_dir, struct op_string_vec *ret)
{
	OP_AUTO_STRINGS entries = { 0 };
	OP_AUTO_CLOSE int samples_fd = -1;
	struct stat status;

	OP_TRY(open_samples(session_dir, &samples_fd));
	if (samples_fd >= 0)
		OP_TRY(op_error_prefix(op_list_dir(samples_fd, ".", &entries), "in %s",
				       session_dir));
	op_for_each (entry, &entries) {
		size_t suffix =
			op_ends_with(*entry, OP_BESIDE_SUFFIX) ? strlen(OP_BESIDE_SUFFIX) : 0;
		OP_AUTO_FREE char *name = op_strndup(*entry, strlen(*entry) - suffix);
		OP_AUTO_FREE char *folder = op_session_folder(samples_fd, name);

		if (**entry != '.' && !strcmp(folder, *entry) &&
		    fstatat(samples_fd, *entry, &status, 0) == 0 && S_ISDIR(status.st_mode))
			op_vec_push(ret, op_steal(name));
	}
	return NULL;
}
