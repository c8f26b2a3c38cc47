#include "libprobe/find/lines.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/utsname.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libpp/symbol/named.h"
#include "libpp/symbol/source.h"

enum { MAX_SOURCE_SIZE = 64 << 20 };

static bool path_ends_with(const char *path, const char *end)
{
	while (op_starts_with(end, "./"))
		end += 2;
	if (*end == '/' && *path != '/')
		return path_ends_with(end, path);
	return op_ends_with(path, end) &&
	       (strlen(path) == strlen(end) || path[strlen(path) - strlen(end) - 1] == '/');
}

/*
 * A statement's row can lie just outside the ranges of the inlined copy that it belongs to, so the
 * source decides which function it is of, and the address only which copy.
 */
static struct pr_instance *owner_of(const struct pr_image *image, struct pr_instance *body,
				    const struct pr_line *row)
{
	const struct pr_unit *unit = body->unit;
	struct pr_instance *best = NULL;
	uint64_t best_distance = 0;

	for (struct pr_instance *at = body; at < unit->instances.items + unit->instances.count;
	     at++) {
		if (at->body < body->body)
			break;
		if (at->body != body->body)
			continue;
		pr_instance_declare(at);
		if (at->line > row->line || (best && at->line < best->line) ||
		    strcmp(op_basename(at->file), op_basename(row->file)) != 0)
			continue;

		bool holds = dwarf_haspc(&at->die, row->address - image->slide) > 0;
		uint64_t distance = holds ? 0 : row->address - at->entry;

		/* A lambda stands in the middle of another function's lines. */
		if (!holds && op_ends_with(at->name, "operator()"))
			continue;
		if (!best || at->line > best->line || distance <= best_distance) {
			best = at;
			best_distance = distance;
		}
	}
	return best ?: body;
}

static int compare_rows(const void *left, const void *right)
{
	const struct pr_line *a = left, *b = right;

	return OP_COMPARE(a->line, b->line)	      ?:
		       OP_COMPARE(a->owner, b->owner) ?:
							OP_COMPARE(a->address, b->address);
}

/*
 * GCC, when it optimises, marks where each statement begins in every copy of it. Other compilers
 * also mark where code for a line resumes, so only the first of their rows can be trusted.
 */
static bool marks_statements(struct pr_unit *unit)
{
	Dwarf_Attribute attribute;
	const char *producer = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_producer, &attribute));

	if (!producer || !op_starts_with(producer, "GNU"))
		return false;
	if (strstr(producer, " -"))
		return strstr(producer, " -O") && !strstr(producer, " -O0");
	return unit->has_other_rows;
}

static void keep_first_statements(struct pr_line_vec *rows, bool every_copy,
				  struct pr_line_vec *ret)
{
	op_vec_sort(rows, compare_rows);
	for (size_t first = 0, end = 0; first < rows->count; first = end) {
		const struct pr_line *group = &rows->items[first];
		uint32_t column = group->column;

		for (; end < rows->count && rows->items[end].line == group->line &&
		       rows->items[end].owner == group->owner;
		     end++)
			column = OP_MIN(column, rows->items[end].column);
		for (size_t i = first; i < (every_copy ? end : first + 1); i++)
			if (!every_copy || rows->items[i].column == column)
				op_vec_push(ret, rows->items[i]);
	}
}

static int compare_statements(const void *left, const void *right)
{
	const struct pr_statement *a = left, *b = right;

	return OP_COMPARE(a->address, b->address) ?: OP_COMPARE(a->order, b->order);
}

static void read_statements(struct pr_image *image, struct pr_unit *unit)
{
	if (unit->statements_read)
		return;
	unit->statements_read = true;

	struct pp_line_sections sections = pp_line_sections_of(pr_image_dwarf(image));
	OP_CLEANUP(pp_line_table_deinit) struct pp_line_table table;
	struct pp_line_reader reader = { .table = &table };
	const struct pp_line_row *row = &reader.row;
	Dwarf_Attribute attribute;

	pp_line_table_init(
		&table, &sections, pr_die_number(&unit->skeleton, DW_AT_stmt_list, UINT64_MAX),
		dwarf_formstring(dwarf_attr(&unit->skeleton, DW_AT_comp_dir, &attribute)));
	for (uint32_t order = 0; pp_line_reader_next(&reader); order++) {
		const char *file = pp_line_table_path(&table, row->file, &image->strings);

		unit->has_other_rows |= !row->is_statement;
		if (row->is_statement && !row->ends_sequence && row->line && file)
			op_vec_push(&unit->statements,
				    { reader.address + image->slide, file, row->line, row->column,
				      order, row->ends_prologue });
	}
	op_vec_sort(&unit->statements, compare_statements);
}

/* With `bodies`, only the rows in those. */
static void collect(struct pr_image *image, struct pr_unit *unit, const char *file,
		    const bool *bodies, struct pr_line_vec *ret)
{
	OP_AUTO_FREE struct pr_line_vec found = { 0 };

	read_statements(image, unit);
	op_for_each (at, &unit->statements) {
		const struct pr_line *last = found.count ? &found.items[found.count - 1] : NULL;
		struct pr_line row = { at->address, NULL, at->file, at->line, at->column };

		if (!path_ends_with(row.file, file))
			continue;
		pr_unit_index(image, unit);

		struct pr_instance *body = pr_unit_body_at(unit, row.address);

		if (!body || (bodies && !bodies[body->body]))
			continue;
		row.owner = owner_of(image, body, &row);
		/* The statements of a macro all have its line and column. */
		if (!last || last->line != row.line || last->owner != row.owner ||
		    last->column > row.column)
			op_vec_push(&found, row);
	}
	keep_first_statements(&found, marks_statements(unit), ret);
}

void pr_lines_of_function(struct pr_image *image, const struct pr_instance_refs *copies,
			  struct pr_line_vec *ret)
{
	for (size_t next = 0; next < copies->count;) {
		struct pr_instance *first = copies->items[next];
		struct pr_unit *unit = first->unit;
		OP_AUTO_FREE bool *bodies = op_calloc(unit->instances.count, sizeof(*bodies));
		OP_AUTO_FREE struct pr_line_vec found = { 0 };

		for (; next < copies->count && copies->items[next]->unit == unit; next++)
			bodies[copies->items[next]->body] = true;
		pr_instance_declare(first);
		collect(image, unit, op_basename(first->file), bodies, &found);
		op_for_each (row, &found)
			if (row->owner->line == first->line && row->line >= first->line &&
			    !strcmp(op_basename(row->owner->file), op_basename(first->file)))
				op_vec_push(ret, *row);
	}
}

void pr_lines_of_file(struct pr_image *image, const char *file, struct pr_line_vec *ret)
{
	struct pr_units *units = pr_image_units(image);
	/* Reading every line table of a kernel takes gigabytes. */
	bool by_name = image->is_kernel && op_ends_with(file, ".c");

	op_for_each (unit, &units->all)
		if (!by_name || path_ends_with(dwarf_diename(&unit->die) ?: "", file))
			collect(image, unit, file, NULL, ret);
}

uint32_t pr_lines_nearest(const struct pr_line_vec *lines, uint32_t line)
{
	uint64_t best_distance = UINT64_MAX;
	uint32_t best = 0;

	op_for_each (row, lines) {
		uint64_t distance = row->line >= line ? 2 * (uint64_t)(row->line - line) :
							2 * (uint64_t)(line - row->line) + 1;

		if (distance < best_distance) {
			best_distance = distance;
			best = row->line;
		}
	}
	return best;
}

uint64_t pr_lines_prologue_end(struct pr_image *image, struct pr_instance *body)
{
	uint64_t first = 0, next_line = 0;

	read_statements(image, body->unit);
	op_for_each (row, &body->unit->statements) {
		if (row->address < body->entry || pr_unit_body_at(body->unit, row->address) != body)
			continue;
		if (row->ends_prologue)
			return row->address;
		if (!first)
			first = row->address;
		else if (!next_line && row->address > first)
			next_line = row->address;
	}
	/* Go marks every prologue that it makes. */
	return dwarf_srclang(&body->unit->die) == DW_LANG_Go ? 0 : next_line;
}

/* The search for a source, which is read only if the binary's owner could read it. */
struct source_search {
	const struct pr_image *image;
	struct op_owners owners;
	struct op_buf *text;
	struct op_error *refusal;
};

static bool try_file(struct source_search *search, const char *folder, const char *path)
{
	OP_AUTO_FREE char *whole = op_asprintf("%s/%s", folder, path + (*path == '/'));
	OP_AUTO_CLOSE int fd =
		pp_open_named(&search->image->search->files, &search->image->search->source_dirs,
			      &search->owners, whole);
	struct stat status;

	if (fd < 0 && errno == OP_EREFUSED && !search->refusal)
		search->refusal = op_owners_refusal(&search->owners, whole);
	if (fd < 0 || fstat(fd, &status) || status.st_size > MAX_SOURCE_SIZE)
		return false;
	size_t size = (size_t)status.st_size;

	search->text->count = 0;
	return !size || op_read_at(fd, op_buf_extend(search->text, size), size, 0);
}

/* Under the folder, by ever less of the path. */
static bool try_folder(struct source_search *search, const char *folder, const char *path)
{
	for (const char *rest = path; rest; rest = strchr(rest + 1, '/'))
		if (*rest && try_file(search, folder, rest))
			return true;
	return false;
}

static bool find_source(struct source_search *search, struct pr_instance *function)
{
	const struct pr_image *image = search->image;
	const char *path = function->file;
	Dwarf_Attribute attribute;
	struct utsname system;
	const char *built_in =
		dwarf_formstring(dwarf_attr(&function->unit->skeleton, DW_AT_comp_dir, &attribute));

	op_for_each (folder, &image->search->source_dirs)
		if (try_folder(search, *folder, path))
			return true;
	if (*path == '/' ?
		    try_file(search, "", path) :
		    (built_in && try_file(search, built_in, path)) || try_file(search, ".", path))
		return true;
	if (!image->is_kernel || uname(&system))
		return false;

	size_t major = strcspn(system.release, "."),
	       minor = strspn(system.release + major + 1, "0123456789");
	OP_AUTO_FREE char *packaged =
		op_asprintf("/usr/src/linux-source-%.*s", (int)(major + 1 + minor), system.release);

	return try_folder(search, packaged, path);
}

/* Counts the braces of a line that are outside its comments and quotes. */
static void count_braces(const char *at, bool *in_comment, int *opened, int *closed)
{
	for (; *at && (*in_comment || !op_starts_with(at, "//")); at++) {
		if (op_starts_with(at, *in_comment ? "*/" : "/*")) {
			*in_comment = !*in_comment;
			at++;
		} else if (!*in_comment && (*at == '"' || *at == '\'')) {
			const char *end = at + 1;

			while (*end && *end != *at)
				end += end[0] == '\\' && end[1] ? 2 : 1;
			at = *end ? end : at;
		} else if (!*in_comment) {
			*opened += *at == '{';
			*closed += *at == '}';
		}
	}
}

struct op_error *pr_source_read(const struct pr_image *image, struct pr_instance *function,
				const struct pr_line_vec *lines, struct op_string_vec *ret)
{
	uint32_t last_code = pr_lines_nearest(lines, UINT32_MAX), number = 0;
	OP_AUTO_BUF text = { 0 };
	bool in_comment = false;
	int opened = 0, closed = 0;

	pr_instance_declare(function);
	struct source_search search = { image, pp_binary_owners(image->binary), &text };
	bool is_found = find_source(&search, function);
	OP_AUTO(op_error) *refusal = search.refusal;

	if (!is_found && refusal)
		return op_error_advise(
			op_steal(refusal),
			"put a copy that all may read in a folder, and name that with --source-dir");
	if (!is_found)
		return op_error_new(ENOENT,
				    "cannot find %s, the source of %s; name its folder with "
				    "--source-dir",
				    function->file, function->name);
	for (char *rest = op_skip_bom(op_buf_text(&text)), *line; (line = op_next_line(&rest));) {
		if (++number < function->line)
			continue;
		op_vec_push(ret, op_strdup(line));
		count_braces(line, &in_comment, &opened, &closed);
		if (opened ? closed >= opened : number >= last_code)
			return NULL;
	}
	while (ret->count && function->line + ret->count - 1 > last_code)
		free(ret->items[--ret->count]);
	return NULL;
}
