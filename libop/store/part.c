#include "libop/store/part.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "libop/base/parallel.h"
#include "libop/store/folder.h"
#include "libop/store/span.h"
#include "libop/store/tables.h"
#include "libop/store/trie.h"

enum { SESSION_ID_SIZE = 16 };

uint32_t op_head_owner(const struct op_head *head)
{
	OP_AUTO_BUF bytes = { 0 };

	op_buf_append(&bytes, head->session.bytes, SESSION_ID_SIZE);
	op_buf_uint(&bytes, head->first, 8);
	op_buf_uint(&bytes, head->grain_ns, 8);
	return op_checksum(bytes.items, bytes.count);
}

void op_recorder_merge(char recorder[OP_RECORDER_SIZE], const char *of_part, bool is_first)
{
	if (is_first)
		snprintf(recorder, OP_RECORDER_SIZE, "%s", of_part);
	else if (strcmp(recorder, of_part) != 0)
		*recorder = '\0';
}

void op_head_write(struct op_buf *out, struct op_packer *packer, enum op_file_kind kind,
		   const struct op_head *head)
{
	struct op_buf *column = &packer->columns[0];

	op_header_write(out, kind, op_head_owner(head));
	op_buf_append(column, head->session.bytes, SESSION_ID_SIZE);
	op_buf_varint(column, head->first);
	op_buf_varint(column, head->last);
	op_buf_varint(column, head->span.start_wall_ns);
	op_buf_varint(column, head->span.end_wall_ns - head->span.start_wall_ns);
	op_buf_varint(column, head->grain_ns);
	op_buf_varint(column, head->body_size);
	op_buf_varint(&packer->columns[1], head->written_wall_ns);
	op_buf_string(&packer->columns[2], head->recorder);
	op_section_write(out, packer, OP_SECTION_HEAD, (struct op_span){ 0 });
}

struct op_error *op_head_read(struct op_input *input, enum op_file_kind kind, struct op_head *ret)
{
	struct op_cursor columns[OP_MAX_COLUMNS], *column = &columns[0];
	struct op_section section;
	uint32_t owner;

	OP_TRY(op_header_read(input, kind, &owner));
	OP_TRY(op_section_next(input, &section));
	OP_TRY(op_section_load(input, &section, columns));
	const void *session = op_cursor_bytes(column, SESSION_ID_SIZE);

	ret->session = op_id_from_bytes(session, session ? SESSION_ID_SIZE : 0);
	ret->first = op_cursor_varint(column);
	ret->last = op_cursor_varint(column);
	ret->span.start_wall_ns = op_cursor_varint(column);
	ret->span.end_wall_ns = ret->span.start_wall_ns + op_cursor_varint(column);
	ret->grain_ns = op_cursor_varint(column);
	ret->body_size = op_cursor_varint(column);
	/* Version 1 has neither of these columns. */
	ret->written_wall_ns = op_cursor_varint(&columns[1]) ?: ret->span.end_wall_ns;
	snprintf(ret->recorder, sizeof(ret->recorder), "%s", op_cursor_string(&columns[2]));
	ret->has_newer_columns = op_columns_are_newer(OP_SECTION_HEAD, columns);
	if (section.type != OP_SECTION_HEAD || column->failed || owner != op_head_owner(ret))
		return op_error_damaged("its head is malformed");
	return NULL;
}

static struct op_error *open_file(int dir_fd, const char *name, int *ret_fd, uint64_t *ret_size)
{
	struct stat status;

	*ret_fd = op_folder_open_file(dir_fd, name, O_RDONLY);
	if (*ret_fd < 0 && errno == ENOENT)
		return op_error_new(ENOENT, "it is missing");
	if (*ret_fd < 0 && errno == EINVAL)
		return op_error_damaged("it is not a regular file");
	if (*ret_fd < 0 || fstat(*ret_fd, &status) < 0)
		return op_error_errno("it cannot be opened");
	*ret_size = (uint64_t)status.st_size;
	return NULL;
}

struct op_error *op_part_open_epoch(struct op_unpacker *unpacker, int session_fd,
				    const struct op_epoch_name *name, struct op_part *ret)
{
	*ret = (struct op_part){ .unpacker = unpacker,
				 .fd = -1,
				 .dir_fd = op_folder_open_dir(session_fd, name->text) };
	if (ret->dir_fd < 0)
		return op_error_errno("its folder cannot be opened");
	OP_TRY(open_file(ret->dir_fd, OP_INDEX_FILE, &ret->fd, &ret->end));
	struct op_input input = op_input_over(unpacker, ret->fd, 0, ret->end);

	OP_TRY(op_head_read(&input, OP_FILE_INDEX, &ret->head));
	if (ret->head.first != name->first || ret->head.last != name->last)
		return op_error_damaged("it belongs to another epoch");
	ret->start = input.position;
	return NULL;
}

void op_part_deinit(struct op_part *part)
{
	if (part->dir_fd >= 0)
		op_cleanup_close(&part->fd);
	op_cleanup_close(&part->dir_fd);
	op_pack_destroy(op_steal(part->tables));
	op_vec_deinit(&part->file_sizes);
	op_string_vec_deinit(&part->losses);
}

static bool decode_own(struct op_part *part, uint64_t type, struct op_cursor *columns)
{
	if (op_section_is_table(type))
		return op_table_decode(type, columns, part->tables);
	while (op_cursor_left(&columns[0])) {
		if (type == OP_SECTION_FILES)
			op_vec_push(&part->file_sizes, op_cursor_varint(&columns[0]));
		else
			op_vec_push(&part->losses, op_strdup(op_cursor_string(&columns[0])));
	}
	return !op_columns_failed(columns);
}

struct op_error *op_part_load(struct op_part *part)
{
	struct op_input input = op_input_over(part->unpacker, part->fd, part->start, part->end);
	struct op_cursor columns[OP_MAX_COLUMNS];
	struct op_section section;

	part->tables = op_pack_create();
	part->has_newer_columns = part->head.has_newer_columns;
	while (input.position < input.end) {
		OP_TRY(op_section_next(&input, &section));
		part->has_totals |= section.type == OP_SECTION_SUMMARY;
		part->has_load |= section.type == OP_SECTION_LOAD;
		if (!op_section_is_table(section.type) && section.type != OP_SECTION_FILES &&
		    section.type != OP_SECTION_LOSSES)
			continue;
		OP_TRY(op_section_load(&input, &section, columns));
		if (!decode_own(part, section.type, columns))
			return op_error_malformed("a table is malformed");
		part->has_newer_columns |= op_columns_are_newer(section.type, columns);
	}
	/* The list of files is an index's last section, so it also shows that nothing is cut. */
	if (part->dir_fd >= 0 &&
	    part->file_sizes.count != OP_FIRST_IMAGE_FILE + part->tables->images.count)
		return op_error_damaged("it is cut short");
	return NULL;
}

struct op_error *op_part_check_sections(const struct op_part *part)
{
	struct op_input input = op_input_over(part->unpacker, part->fd, part->start, part->end);
	struct op_section section;

	while (input.position < input.end)
		OP_TRY(op_section_next(&input, &section));
	return NULL;
}

struct op_error *op_part_verify(const struct op_part *part)
{
	struct op_input input = op_input_over(part->unpacker, part->fd, part->start, part->end);
	struct op_section section;

	while (input.position < input.end) {
		OP_TRY(op_section_next(&input, &section));
		OP_TRY(op_section_load(&input, &section, NULL));
	}
	return NULL;
}

struct op_error *op_error_newer_columns(void)
{
	return op_error_new(
		OP_ENEWER,
		"it has columns from a newer release, which this one cannot carry along; use a newer oplens");
}

struct visit {
	const struct op_part *part;
	enum op_section_type type;
	const struct op_visitor *visitor;
	struct op_row_vec rows;
	bool carries; /* the unknown sections; each file is visited so only once */

	/* A block of stacks or arcs is decoded while the one before it is delivered. */
	uint64_t decoded_type;
	struct op_cursor *decoded_columns;
	struct op_trie decoded, waiting;
	bool is_decoded, has_waiting;
};

static void decode_graph(void *context)
{
	struct visit *visit = context;
	struct op_trie trie = { 0 };

	visit->is_decoded =
		visit->decoded_type == OP_SECTION_ARCS ?
			op_arcs_decode(visit->decoded_columns, visit->part->tables, &trie) :
			op_stacks_decode(visit->decoded_columns, visit->part->tables, &trie);
	visit->decoded = trie;
}

static void deliver_waiting(void *context)
{
	struct visit *visit = context;
	struct op_graph graph = op_trie_graph(&visit->waiting);

	if (visit->has_waiting)
		visit->visitor->graph(visit->visitor->context, &graph);
	op_trie_deinit(&visit->waiting);
	visit->has_waiting = false;
}

static bool take_graph(struct visit *visit, uint64_t type, struct op_cursor *columns)
{
	visit->decoded_type = type;
	visit->decoded_columns = columns;
	if (visit->has_waiting)
		op_parallel_pair(deliver_waiting, decode_graph, visit);
	else
		decode_graph(visit);
	visit->waiting = visit->decoded;
	visit->has_waiting = visit->is_decoded;
	if (!visit->has_waiting || !visit->visitor->decodes_ahead)
		deliver_waiting(visit);
	return visit->is_decoded;
}

static bool deliver(struct visit *visit, uint64_t type, struct op_cursor *columns)
{
	const struct op_visitor *visitor = visit->visitor;
	const struct op_pack *tables = visit->part->tables;

	if (type == OP_SECTION_SYMBOLS) {
		OP_AUTO(op_pack) *names = op_pack_create();

		if (!op_symbols_decode(columns, tables, names))
			return false;
		visitor->symbols(visitor->context, names);
	} else if (type == OP_SECTION_LOAD) {
		OP_AUTO_FREE struct op_load_vec rows = { 0 };

		if (!op_load_decode(columns, tables, &rows))
			return false;
		visitor->load(visitor->context, &rows);
	} else if (type == OP_SECTION_STACKS || type == OP_SECTION_ARCS) {
		return take_graph(visit, type, columns);
	} else {
		if (!op_rows_decode_rest(columns, tables, visitor->take_group, visitor->context,
					 &visit->rows))
			return false;
		visitor->rows(visitor->context, &visit->rows);
	}
	return true;
}

static struct op_error *carry_section(const struct op_visitor *visitor, struct op_input *input,
				      const struct op_section *section)
{
	struct op_cursor whole = { 0 };

	OP_TRY(op_section_load(input, section, NULL));
	OP_TRY(op_input_peek(input, section->start,
			     (size_t)(section->offset + section->size - section->start), &whole));
	visitor->carry(visitor->context, &whole);
	return NULL;
}

static struct op_error *visit_section(struct visit *visit, struct op_input *input,
				      const struct op_section *section)
{
	const struct op_visitor *visitor = visit->visitor;
	bool receives = visit->type == OP_SECTION_SYMBOLS ? !!visitor->symbols :
			visit->type == OP_SECTION_STACKS  ? !!visitor->graph :
			visit->type == OP_SECTION_LOAD	  ? !!visitor->load :
							    !!visitor->rows;
	uint64_t type = section->type == OP_SECTION_ARCS ? OP_SECTION_STACKS : section->type;
	struct op_cursor columns[OP_MAX_COLUMNS];

	if (visit->carries && !op_section_known_columns(type))
		return carry_section(visitor, input, section);
	if (type != visit->type || !op_span_meets(section->scope, visitor->span) ||
	    (visitor->is_stopped && *visitor->is_stopped))
		return NULL;
	OP_TRY(op_section_load(input, section, receives ? columns : NULL));
	if (receives && visitor->carry && op_columns_are_newer(section->type, columns))
		return op_error_newer_columns();
	if (receives && !deliver(visit, section->type, columns))
		return op_error_malformed("a section is malformed");
	return NULL;
}

static void keep_first(struct op_error **first, struct op_error *error)
{
	if (*first)
		op_error_destroy(error);
	else
		*first = error;
}

static struct op_error *visit_sections(struct visit *visit, struct op_input *input)
{
	struct op_error *first = NULL;
	struct op_section section;

	while (input->position < input->end) {
		struct op_error *error = op_section_next(input, &section);

		if (error) {
			keep_first(&first, error);
			break;
		}
		keep_first(&first, visit_section(visit, input, &section));
	}
	deliver_waiting(visit);
	return first;
}

static struct op_error *visit_file(struct visit *visit, uint32_t file, const char *name)
{
	const struct op_part *part = visit->part;
	enum op_file_kind kind = file == OP_STACKS_FILE ? OP_FILE_STACKS :
				 file == OP_NAMES_FILE	? OP_FILE_NAMES :
							  OP_FILE_SAMPLES;
	uint64_t size = 0, expected = part->file_sizes.items[file];
	OP_AUTO_CLOSE int fd = -1;
	uint32_t owner;

	OP_TRY(open_file(part->dir_fd, name, &fd, &size));
	struct op_input input = op_input_over(part->unpacker, fd, 0, OP_MIN(size, expected));

	OP_TRY(op_header_read(&input, kind, &owner));
	if (owner != (op_head_owner(&part->head) ^ file))
		return op_error_damaged("it belongs to another epoch or image");
	OP_TRY(visit_sections(visit, &input));
	if (size != expected)
		return op_error_damaged(size < expected ? "it is cut short" :
							  "it has bytes after its end");
	return NULL;
}

static bool report(const struct op_visitor *visitor, const char *file, struct op_error *error)
{
	bool is_sound = !error;

	if (error && visitor->fail)
		visitor->fail(visitor->context, file, error);
	else
		op_error_destroy(error);
	return is_sound;
}

bool op_part_visit(const struct op_part *part, enum op_section_type type,
		   const struct op_visitor *visitor)
{
	bool in_own_file = part->dir_fd < 0 || type == OP_SECTION_TOTALS ||
			   type == OP_SECTION_SUMMARY || type == OP_SECTION_LOAD;
	struct visit visit = { part, type, visitor,
			       .carries = visitor->carry &&
					  (!in_own_file || type == OP_SECTION_LOAD) };
	bool sound = true;

	if (in_own_file) {
		struct op_input input =
			op_input_over(part->unpacker, part->fd, part->start, part->end);

		sound = report(visitor, part->dir_fd < 0 ? NULL : OP_INDEX_FILE,
			       visit_sections(&visit, &input));
	} else {
		uint32_t file = type == OP_SECTION_STACKS  ? OP_STACKS_FILE :
				type == OP_SECTION_SYMBOLS ? OP_NAMES_FILE :
							     OP_ANON_FILE;
		size_t end = type == OP_SECTION_SAMPLES ? part->file_sizes.count : file + 1;
		char name[OP_FILE_NAME_SIZE];

		for (; file < end; file++) {
			if (!part->file_sizes.items[file] ||
			    (visitor->wanted_files && !visitor->wanted_files[file]))
				continue;
			op_file_name(part->tables, file, name);
			sound &= report(visitor, name, visit_file(&visit, file, name));
		}
	}
	op_vec_deinit(&visit.rows);
	return sound;
}
