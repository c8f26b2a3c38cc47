#include "libpp/format/sessions.h"

#include <inttypes.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/store/span.h"
#include "libop/store/summary.h"
#include "libpp/format/fields.h"
#include "libpp/format/records.h"
#include "libpp/query/moment.h"

struct session {
	char *name, *events, *command;
	struct op_summary summary; /* without its tables */
};

struct sessions OP_VEC_BODY(struct session);

static void sessions_deinit(struct sessions *sessions)
{
	op_for_each (session, sessions) {
		free(session->name);
		free(session->events);
		free(session->command);
		op_summary_deinit(&session->summary);
	}
	op_vec_deinit(sessions);
}

static char *list_events(const struct op_pack *tables)
{
	OP_AUTO_TABLE(const char *) seen = { 0 };
	struct op_buf list = { 0 };

	op_for_each (event, &tables->events) {
		uint32_t known = seen.count;

		if (op_set_id(&seen, event->name) == known)
			op_buf_printf(&list, "%s%s", known ? "," : "", event->name);
	}
	return op_buf_take_text(&list);
}

static void add_session(const char *session_dir, int samples_fd, const char *name,
			struct sessions *sessions)
{
	OP_AUTO_FREE char *folder = op_session_folder(samples_fd, name);
	OP_AUTO_FREE char *shown = op_asprintf("%s/" OP_SAMPLES_DIR "/%s", session_dir, folder);
	struct session session = { .name = op_strdup(name) };

	op_summary_init(&session.summary, samples_fd, folder, shown);
	session.events = list_events(session.summary.tables);
	session.command = op_strdup(op_pack_fact(session.summary.tables, OP_FACT_COMMAND) ?: "");
	op_pack_destroy(op_steal(session.summary.tables));
	op_vec_push(sessions, session);
}

static int compare_latest_first(const void *left, const void *right)
{
	const struct session *a = left, *b = right;

	return OP_COMPARE(b->summary.written_wall_ns, a->summary.written_wall_ns) ?:
		       strverscmp(a->name, b->name);
}

static struct op_error *find_sessions(const struct pp_report *report, struct sessions *ret)
{
	const char *session_dir = report->options->session_dir;
	const struct pp_spec *spec = report->spec;
	OP_AUTO_FREE char *path = op_asprintf("%s/" OP_SAMPLES_DIR, session_dir);
	OP_AUTO_CLOSE int samples_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OP_AUTO_STRINGS names = { 0 };

	OP_TRY(op_session_list(session_dir, &names));
	if (!names.count)
		return op_error_new(
			ENOENT,
			"%s holds no session; record one with operf, or name another folder with --session-dir",
			session_dir);
	op_for_each (name, &names)
		if (pp_spec_has(spec, PP_TAG_SESSION) ?
			    pp_spec_wants_session(spec, *name) :
			    !op_glob_matches_any(&spec->values[PP_TAG_SESSION_EXCLUDE], *name))
			add_session(session_dir, samples_fd, *name, ret);
	op_vec_sort(ret, compare_latest_first);
	return NULL;
}

static void write_moment(struct pp_records *records, const char *name, uint64_t wall_ns)
{
	OP_AUTO_BUF text = { 0 };

	if (wall_ns)
		pp_buf_moment(&text, wall_ns, PP_MOMENT_UTC);
	pp_records_text(records, name, op_buf_text(&text));
}

static void write_record(struct pp_records *records, const struct session *session)
{
	const struct op_summary *summary = &session->summary;
	char id[OP_ID_HEX_SIZE];

	pp_records_text(records, "session", session->name);
	write_moment(records, "start", summary->span.start_wall_ns);
	write_moment(records, "end", summary->span.end_wall_ns);
	pp_records_number(records, "samples", summary->samples);
	pp_records_number(records, "bytes", summary->size);
	pp_records_text(records, "recorder", summary->recorder);
	pp_records_text(records, "events", session->events);
	pp_records_text(records, "command", session->command);
	pp_records_text(records, "id", op_id_format(&summary->id, id));
	pp_records_text(records, "problem", summary->problem);
	pp_records_end_row(records);
}

static void write_records(const struct sessions *sessions, enum pp_records_syntax syntax, FILE *out)
{
	struct pp_records records = pp_records_start(out, syntax);

	write_record(&records, &(struct session){ 0 });
	op_for_each (session, sessions)
		write_record(&records, session);
	pp_records_finish(&records);
}

enum column { NAME, STARTED, LENGTH, SAMPLES, SIZE, RECORDER, EVENTS, COMMAND, COLUMN_COUNT };

struct line {
	struct op_buf cells[COLUMN_COUNT];
};

static struct line describe(const struct session *session)
{
	const struct op_summary *summary = &session->summary;
	struct line line = { 0 };

	op_buf_printable(&line.cells[NAME], session->name);
	if (summary->span.end_wall_ns) {
		pp_buf_moment(&line.cells[STARTED], summary->span.start_wall_ns, PP_MOMENT_LOCAL);
		pp_buf_duration(&line.cells[LENGTH], op_span_length(summary->span));
	}
	op_buf_decimal(&line.cells[SAMPLES], summary->samples);
	if (summary->size < 1 << 20)
		op_buf_printf(&line.cells[SIZE], "%" PRIu64 "K", summary->size >> 10);
	else
		op_buf_printf(&line.cells[SIZE], "%.1fM", (double)summary->size / (1 << 20));
	op_buf_printable(&line.cells[RECORDER], summary->recorder);
	op_buf_printable(&line.cells[EVENTS], session->events);
	op_buf_printable(&line.cells[COMMAND], session->command);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		if (!line.cells[i].count)
			op_buf_puts(&line.cells[i], "-");
	return line;
}

/* Releases the line. */
static void write_line(struct line *line, const size_t *widths, FILE *out)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		int room = (int)(widths[i] - pp_text_width(&line->cells[i], 0));
		bool is_number = i >= LENGTH && i <= SIZE;

		fprintf(out, "%*s%s%*s", is_number ? room : 0, "", op_buf_text(&line->cells[i]),
			i == COMMAND ? 0 : 2 + (is_number ? 0 : room), "");
		op_vec_deinit(&line->cells[i]);
	}
	fputc('\n', out);
}

static void write_text(const struct sessions *sessions, bool no_header, FILE *out)
{
	static const char *const titles[] = { "session", "started",  "for",    "samples",
					      "size",	 "recorder", "events", "command" };
	OP_AUTO_VEC(struct line) lines = { 0 };
	size_t widths[COLUMN_COUNT] = { 0 };

	if (!no_header) {
		op_vec_push(&lines, { 0 });
		for (size_t i = 0; i < COLUMN_COUNT; i++)
			op_buf_puts(&lines.items[0].cells[i], titles[i]);
	}
	op_for_each (session, sessions)
		op_vec_push(&lines, describe(session));
	op_for_each (line, &lines)
		for (size_t i = 0; i < COLUMN_COUNT; i++)
			widths[i] = OP_MAX(widths[i], pp_text_width(&line->cells[i], 0));
	op_for_each (line, &lines)
		write_line(line, widths, out);
}

static struct op_error *refuse_selection(const struct pp_report *report)
{
	const struct pp_spec *spec = report->spec;
	bool selects =
		report->view.differential || spec->span.start_wall_ns || spec->span.end_wall_ns;

	for (enum pp_tag tag = 0; tag < PP_TAG_LIMIT; tag++)
		selects |= tag != PP_TAG_SESSION && tag != PP_TAG_SESSION_EXCLUDE &&
			   pp_spec_has(spec, tag);
	if (selects || report->options->loader)
		return op_error_new(
			EINVAL,
			"--sessions lists the whole sessions of one folder; choose among them with session: or session-exclude: alone");
	return NULL;
}

struct op_error *pp_sessions_write(const struct pp_report *report, const struct pp_format *format,
				   FILE *out)
{
	OP_CLEANUP(sessions_deinit) struct sessions sessions = { 0 };
	bool no_header = report->view.no_header;

	if (format != &pp_text_format && format != &pp_csv_format && format != &pp_json_format)
		return op_error_new(EINVAL, "--sessions is written as text, csv or json, not %s",
				    format->name);
	OP_TRY(refuse_selection(report));
	OP_TRY(find_sessions(report, &sessions));
	op_for_each (session, &sessions)
		if (session->summary.problem)
			op_notify(report->options->names.notifier, OP_WARNING, "%s",
				  session->summary.problem);
	if (format == &pp_text_format)
		write_text(&sessions, no_header, out);
	else if (format == &pp_json_format)
		write_records(&sessions, PP_RECORDS_JSON, out);
	else
		write_records(&sessions, no_header ? PP_RECORDS_CSV_NO_HEADER : PP_RECORDS_CSV,
			      out);
	return NULL;
}
