/*
 * A jitdump, as tools/perf/Documentation/jitdump-specification.txt in Linux describes it. A load
 * with an empty name says that the code at its addresses has gone: libopagent writes those.
 */
#include "daemon/frames/jit/file.h"
#include "libop/base/clock.h"
#include "libop/base/cursor.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"

enum {
	MAGIC = 0x4a695444,
	FILE_HEADER_SIZE = 40,
	FLAG_ARCH_TIMESTAMP = 1,
	PID_IN_FILE_HEADER = 20,
	RECORD_HEADER_SIZE = 16,
	LOAD_FIELDS_SIZE = 40,
	MOVE_FIELDS_SIZE = 48,
	LINE_FIELDS_SIZE = 16,
	SPOILT_SIZE = 16,
	/* The most of a record that is needed to place its code. */
	RECORD_START_SIZE = RECORD_HEADER_SIZE + MOVE_FIELDS_SIZE,
	MAX_RECORD_SIZE = 64 << 20,
	MAX_LINES_SIZE = 1 << 20,
	/* Lines come before their load, with at most a record of unwinding rules between. */
	MAX_RECORDS_BEFORE_LOAD = 4,
};

enum { CODE_LOAD, CODE_MOVE, CODE_DEBUG_INFO, CODE_CLOSE, CODE_UNWINDING_INFO };

struct record {
	uint32_t type, size;
	uint64_t time_ns;
};

static struct record read_header(struct op_cursor *cursor)
{
	struct record record;

	record.type = op_cursor_u32(cursor);
	record.size = op_cursor_u32(cursor);
	record.time_ns = op_cursor_u64(cursor);
	return record;
}

static uint64_t abandon(struct opd_jit_file *file, const char *complaint)
{
	file->complaint = complaint;
	file->is_abandoned = true;
	return 0;
}

static uint64_t parse_file_header(struct opd_jit_file *file, struct op_cursor cursor)
{
	uint32_t magic = op_cursor_u32(&cursor);

	op_cursor_u32(&cursor);

	uint32_t size = op_cursor_u32(&cursor);

	op_cursor_seek(&cursor, PID_IN_FILE_HEADER);
	file->pid = op_cursor_u32(&cursor);
	op_cursor_seek(&cursor, FILE_HEADER_SIZE - 8);
	file->has_times = !(op_cursor_u64(&cursor) & FLAG_ARCH_TIMESTAMP);
	file->lead_offset = 0;
	if (cursor.failed)
		return 0;
	if (magic != MAGIC || size < FILE_HEADER_SIZE)
		return abandon(file, "it does not begin as a jitdump does");
	return size <= file->size ? size : 0;
}

/* 0 for a time that is not of the samples' clock. */
static uint64_t usable_time(struct opd_jit_file *file, uint64_t time_ns)
{
	if (time_ns > file->written_ns + OP_SECOND)
		file->has_times = false;
	return file->has_times ? time_ns : 0;
}

static uint32_t check_of(struct record record)
{
	return (uint32_t)op_hash64(&record, sizeof(record));
}

/* Passes over the pid, the tid and the vma. */
static bool read_is_of_fork(const struct opd_jit_file *file, struct op_cursor *fields)
{
	uint32_t pid = op_cursor_u32(fields);

	op_cursor_bytes(fields, 12);
	return pid && file->pid && pid != file->pid;
}

static void add_load(struct opd_jit_file *file, struct op_cursor *fields, uint64_t file_offset,
		     struct record record)
{
	uint64_t time_ns = usable_time(file, record.time_ns);
	struct opd_jit_code code = { .file_offset =
					     file->lead_offset ? file->lead_offset : file_offset };

	code.check = check_of(record);
	code.is_of_fork = read_is_of_fork(file, fields);
	code.start = op_cursor_u64(fields);

	uint64_t size = op_cursor_u64(fields);

	op_cursor_u64(fields);
	code.size = size <= UINT32_MAX ? (uint32_t)size : 0;
	if (!op_cursor_u8(fields))
		code.file_offset = OPD_JIT_GONE;
	if (fields->failed)
		file->complaint = "some of its records are garbled";
	else
		opd_jit_file_add(file, code, time_ns);
}

static void add_move(struct opd_jit_file *file, struct op_cursor *fields, uint64_t time_ns)
{
	bool is_of_fork = read_is_of_fork(file, fields);
	uint64_t from = op_cursor_u64(fields), to = op_cursor_u64(fields),
		 size = op_cursor_u64(fields);
	struct opd_jit_code gone = { from, .file_offset = OPD_JIT_GONE, .size = (uint32_t)size,
				     .is_of_fork = is_of_fork };
	struct opd_jit_code moved = gone;
	size_t place = file->codes.count;

	if (fields->failed || size > UINT32_MAX)
		return;
	while (place && file->codes.items[place - 1].start != from)
		place--;
	if (place) {
		moved.file_offset = file->codes.items[place - 1].file_offset;
		moved.check = file->codes.items[place - 1].check;
	}
	file->search_budget -= OP_MIN(file->search_budget, file->codes.count - place);
	moved.start = to;
	opd_jit_file_add(file, gone, time_ns);
	opd_jit_file_add(file, moved, time_ns);
}

static uint64_t parse(struct opd_jit_file *file, const uint8_t *bytes, size_t size)
{
	uint64_t taken = 0;

	if (!file->offset)
		return parse_file_header(file, op_cursor_over(bytes, size));
	while (taken < size && file->search_budget) {
		struct op_cursor cursor = op_cursor_over(bytes + taken, size - (size_t)taken);
		struct record record = read_header(&cursor);
		uint64_t file_offset = file->offset + taken;

		if (cursor.failed)
			break;
		if (record.size < RECORD_HEADER_SIZE || record.size > MAX_RECORD_SIZE)
			return abandon(file,
				       "it is garbled, and what follows the fault is left unread");
		if (record.size > file->size - file_offset ||
		    cursor.size < OP_MIN(record.size, RECORD_START_SIZE))
			break;
		cursor.size = OP_MIN(cursor.size, record.size);
		if (record.type == CODE_LOAD)
			add_load(file, &cursor, file_offset, record);
		else if (record.type == CODE_MOVE)
			add_move(file, &cursor, usable_time(file, record.time_ns));
		if (record.type != CODE_UNWINDING_INFO)
			file->lead_offset = record.type == CODE_DEBUG_INFO ? file_offset : 0;
		taken += record.size;
	}
	return taken;
}

static struct op_cursor read_part(const struct opd_jit_file *file, uint64_t file_offset,
				  size_t size, struct op_buf *buffer)
{
	buffer->count = 0;
	if (!op_read_at(file->fd, op_buf_extend(buffer, size), size, file_offset))
		buffer->count = 0;
	return op_cursor_over(buffer->items, buffer->count);
}

static int compare_lines(const void *a, const void *b)
{
	const struct op_line *left = a, *right = b;

	return left->offset != right->offset ? OP_COMPARE(left->offset, right->offset) :
					       OP_COMPARE(left->line, right->line);
}

/* V8 leaves a mark in the file's header. */
static bool is_by_v8(const struct opd_jit_file *file)
{
	OP_AUTO_BUF buffer = { 0 };
	struct op_cursor mark = read_part(file, 16, 4, &buffer);

	return op_cursor_u32(&mark) == 0xdeadbeef;
}

struct line_entries {
	struct op_cursor fields;
	uint64_t count, code_addr, code_size;
};

static void add_line(struct line_entries *entries, struct op_cursor entry, const char *file,
		     struct opd_jit_details *ret)
{
	uint64_t offset = op_cursor_u64(&entry) - entries->code_addr;
	uint32_t line = op_cursor_u32(&entry);

	if (offset < entries->code_size)
		op_vec_push(&ret->lines, { file, (uint32_t)offset, line });
}

static bool read_entries(struct line_entries entries, struct opd_jit_details *ret)
{
	const char *file = "";

	while (entries.count--) {
		struct op_cursor entry = op_cursor_slice(&entries.fields, LINE_FIELDS_SIZE);
		const char *name = op_cursor_string(&entries.fields);

		if (entries.fields.failed)
			return false;
		if (strcmp(name, "\xff") != 0) /* which is "the same file" */
			file = op_intern(&ret->files, name);
		add_line(&entries, entry, file, ret);
	}
	return op_cursor_left(&entries.fields) <= 8;
}

/*
 * Node.js 18 and 20 free a script's path before writing it, so that its first bytes are often
 * malloc's, with NULs that put the entries out of step. This path is taken if the first entry has
 * its length and its tail, and the others have the same bytes (20) or say "the same file" (18).
 */
static bool read_spoilt_entries(struct line_entries entries, const uint8_t *path, size_t path_size,
				struct opd_jit_details *ret)
{
	size_t spoilt = OP_MIN(path_size, SPOILT_SIZE), size = LINE_FIELDS_SIZE + path_size + 1;
	size_t left = op_cursor_left(&entries.fields);
	size_t later_size = entries.count == left / size ? size : LINE_FIELDS_SIZE + 2;
	const uint8_t *first = op_cursor_bytes(&entries.fields, size);
	const uint8_t *later = op_cursor_array(&entries.fields, entries.count - 1, later_size);

	if (!first || !later || op_cursor_left(&entries.fields) >= 8 || first[size - 1] ||
	    memcmp(first + LINE_FIELDS_SIZE + spoilt, path + spoilt, path_size - spoilt) != 0)
		return false;
	const void *expected = later_size == size ? first + LINE_FIELDS_SIZE : (const void *)"\xff";

	for (size_t i = 0; i + 1 < entries.count; i++)
		if (memcmp(later + i * later_size + LINE_FIELDS_SIZE, expected,
			   later_size - LINE_FIELDS_SIZE) != 0)
			return false;
	const char *file = op_intern_bytes(&ret->files, path, path_size);

	ret->lines.count = 0;
	add_line(&entries, op_cursor_over(first, size), file, ret);
	for (size_t i = 0; i + 1 < entries.count; i++)
		add_line(&entries, op_cursor_over(later + i * later_size, later_size), file, ret);
	return true;
}

/* Where ":NUMBER" begins, if the text ends so; else `end`. */
static const uint8_t *before_number(const uint8_t *start, const uint8_t *end)
{
	const uint8_t *at = end;

	while (at > start && at[-1] >= '0' && at[-1] <= '9')
		at--;
	return at > start && at < end && at[-1] == ':' ? at - 1 : end;
}

/* A function's name ends in " PATH:LINE", and maybe ":COLUMN". Both parts may hold spaces. */
static bool mend_entries(struct line_entries entries, struct opd_jit_details *ret)
{
	const uint8_t *name = ret->name.items;
	const uint8_t *end = before_number(name, before_number(name, name + ret->name.count));

	for (const uint8_t *at = name; at < end; at++)
		if (*at == ' ' && read_spoilt_entries(entries, at + 1, (size_t)(end - at - 1), ret))
			return true;
	return false;
}

/* The name is in `ret` already. */
static void read_lines(const struct opd_jit_file *file, struct op_cursor fields, uint64_t code_addr,
		       uint64_t code_size, struct opd_jit_details *ret)
{
	if (op_cursor_u64(&fields) != code_addr)
		return;
	uint64_t count = op_cursor_u64(&fields);
	bool is_v8 = is_by_v8(file);
	/* V8 adds 64 to each address, for the ELF header that perf puts before the code. */
	struct line_entries entries = { fields, count, code_addr + (is_v8 ? 64 : 0), code_size };

	if (!read_entries(entries, ret) &&
	    !(is_v8 && ret->name.count && mend_entries(entries, ret)))
		ret->lines.count = 0;
	op_vec_sort(&ret->lines, compare_lines);
}

static bool read_load(const struct opd_jit_file *file, uint64_t file_offset, struct record record,
		      const struct opd_jit_code *code, struct opd_jit_details *ret,
		      uint64_t *ret_addr)
{
	size_t body_size = record.size - RECORD_HEADER_SIZE;
	OP_AUTO_BUF buffer = { 0 };
	struct op_cursor fields =
		read_part(file, file_offset + RECORD_HEADER_SIZE,
			  OP_MIN(body_size, LOAD_FIELDS_SIZE + OPD_JIT_MAX_NAME), &buffer);

	op_cursor_bytes(&fields, 16);
	*ret_addr = op_cursor_u64(&fields);

	uint64_t size = op_cursor_u64(&fields);

	op_cursor_u64(&fields);
	if (fields.failed || size != code->size)
		return false;

	const char *name = (const char *)buffer.items + LOAD_FIELDS_SIZE;
	size_t length = strnlen(name, op_cursor_left(&fields));
	size_t code_offset = LOAD_FIELDS_SIZE + length + 1;

	op_buf_append(&ret->name, name, length);
	/* A record may leave out the code. */
	if (length < op_cursor_left(&fields) && size <= OPD_JIT_MAX_CODE_SIZE &&
	    code_offset + size <= body_size)
		read_part(file, file_offset + RECORD_HEADER_SIZE + code_offset, (size_t)size,
			  &ret->code);
	return true;
}

static bool fetch(const struct opd_jit_file *file, const struct opd_jit_code *code,
		  struct opd_jit_details *ret)
{
	uint64_t file_offset = code->file_offset, code_addr;
	OP_AUTO_BUF header = { 0 };
	OP_AUTO_BUF lines = { 0 };

	for (int i = 0; i <= MAX_RECORDS_BEFORE_LOAD; i++) {
		struct op_cursor cursor = read_part(file, file_offset, RECORD_HEADER_SIZE, &header);
		struct record record = read_header(&cursor);

		if (record.size < RECORD_HEADER_SIZE)
			return false;
		if (record.type == CODE_DEBUG_INFO)
			read_part(file, file_offset + RECORD_HEADER_SIZE,
				  OP_MIN(record.size - RECORD_HEADER_SIZE, MAX_LINES_SIZE), &lines);
		if (record.type == CODE_LOAD) {
			if (check_of(record) != code->check ||
			    !read_load(file, file_offset, record, code, ret, &code_addr))
				return false;
			read_lines(file, op_cursor_over(lines.items, lines.count), code_addr,
				   code->size, ret);
			return true;
		}
		file_offset += record.size;
	}
	return false;
}

const struct opd_jit_format opd_jitdump_format = { "jitdump", parse, fetch };
