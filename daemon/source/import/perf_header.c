#include "daemon/source/import/perf_header.h"

#include <errno.h>

#include "daemon/source/import/foreign.h"
#include "daemon/source/perf/decode.h"

#define MAX_SECTION_SIZE ((size_t)64 << 20)
#define MAX_IDS (4 << 20)
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"

enum {
	SECTION_SIZE = 16,
	BUILD_ID_FIELD_SIZE = 24,
	SHA1_SIZE = 20,
	BUILD_ID_HAS_SIZE = 1 << 15, /* in misc */
	UPDATE_NAME = 2,
};

void opd_perf_header_deinit(struct opd_perf_header *header)
{
	op_vec_deinit(&header->events);
	op_table_deinit(&header->ids);
	op_table_deinit(&header->binaries);
	op_interner_deinit(&header->strings);
}

/* Attributes grow with the kernel, so one may be shorter or longer than ours. */
static bool add_event(struct opd_perf_header *header, struct op_cursor attr, struct op_cursor ids)
{
	struct opd_perf_event event = { 0 };

	if (attr.failed || attr.size < PERF_ATTR_SIZE_VER0 ||
	    header->events.count >= OPD_PERF_MAX_EVENTS)
		return false;
	memcpy(&event.attr, attr.bytes, OP_MIN(attr.size, sizeof(event.attr)));
	while (op_cursor_left(&ids) >= 8 && header->ids.count < MAX_IDS)
		op_table_id(&header->ids, event,
			    { op_cursor_u64(&ids), (uint32_t)header->events.count });
	op_vec_push(&header->events, event);
	return true;
}

static const char *intern_field(struct opd_perf_header *header, struct op_cursor field)
{
	size_t length = strnlen((const char *)field.bytes, field.size);

	return length ? op_intern_bytes(&header->strings, field.bytes, length) : NULL;
}

static const char *read_string(struct opd_perf_header *header, struct op_cursor *cursor)
{
	return intern_field(header, op_cursor_slice(cursor, op_cursor_u32(cursor)));
}

/* Those of `perf record` whose value is sure to be the next word. */
static bool takes_next_word(const char *option)
{
	static const char *const names[] = {
		"affinity",   "branch-filter",
		"call-graph", "cgroup",
		"clockid",    "control",
		"count",      "cpu",
		"delay",      "event",
		"filter",     "freq",
		"max-size",   "mmap-flush",
		"mmap-pages", "output",
		"pid",	      "proc-map-timeout",
		"realtime",   "switch-max-files",
		"synth",      "tid",
		"uid",	      "vmlinux",
	};

	if (option[1] != '-')
		return strpbrk(option, "cCDeFGjkmoprtu") == option + strlen(option) - 1 &&
		       !strpbrk(option, "ISz");
	for (size_t i = 0; i < OP_ARRAY_SIZE(names); i++)
		if (!strcmp(option + 2, names[i]))
			return true;
	return false;
}

/*
 * The words are perf's own command line. The program is the first after "record" that is no option
 * or value. A mistake must never make it one of the program's arguments, so it errs to the left.
 */
static void read_command(struct opd_perf_header *header, struct op_cursor *cursor)
{
	OP_AUTO_BUF text = { 0 };
	bool in_options = false, is_value = false;

	header->program = NULL;
	for (uint32_t count = op_cursor_u32(cursor); count && !cursor->failed; count--) {
		const char *word = read_string(header, cursor) ?: "";

		op_buf_printf(&text, "%s%s", text.count ? " " : "", word);
		if (!in_options)
			in_options = !strcmp(word, "record");
		else if (!is_value && *word != '-')
			header->program = header->program ?: word;
		is_value = !is_value && *word == '-' && takes_next_word(word);
	}
	header->command = op_intern(&header->strings, op_buf_text(&text));
}

static void name_event(struct opd_perf_header *header, uint64_t id, size_t index, const char *name)
{
	uint32_t row = op_table_find(&header->ids, event, { .id = id });

	if (row != OP_NONE)
		index = header->ids.items[row].event;
	if (name && index < header->events.count)
		header->events.items[index].name = name;
}

static void read_event_names(struct opd_perf_header *header, struct op_cursor *cursor)
{
	uint32_t count = op_cursor_u32(cursor), attr_size = op_cursor_u32(cursor);

	for (uint32_t i = 0; i < count && !cursor->failed; i++) {
		op_cursor_bytes(cursor, attr_size);

		uint64_t id_count = op_cursor_u32(cursor);
		const char *name = read_string(header, cursor);
		struct op_cursor ids = op_cursor_slice(cursor, id_count * 8);

		name_event(header, op_cursor_u64(&ids), i, name);
	}
}

/* Until it stored their size, perf padded the shorter ids (MD5 and xxHash) with zeros. */
static size_t build_id_size(const uint8_t *field, uint16_t misc)
{
	static const uint8_t zeros[SHA1_SIZE];

	if (misc & BUILD_ID_HAS_SIZE)
		return OP_MIN(field[SHA1_SIZE], SHA1_SIZE);
	for (size_t size = 0; size < SHA1_SIZE; size += 8)
		if (!memcmp(field + size, zeros, SHA1_SIZE - size))
			return size;
	return SHA1_SIZE;
}

static void read_build_id(struct opd_perf_header *header, uint16_t misc, struct op_cursor *body)
{
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	op_cursor_u32(body); /* the guest's pid */

	const uint8_t *field = op_cursor_bytes(body, BUILD_ID_FIELD_SIZE);
	const char *path = intern_field(header, op_cursor_slice(body, op_cursor_left(body)));

	if (!field || !path || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return;

	struct op_id id = op_id_from_bytes(field, build_id_size(field, misc));
	struct opd_perf_binary *binary =
		op_table_row(&header->binaries, build_id, { .path = path, .build_id = id });

	binary->doubtful |= !id.size || !op_id_equal(&binary->build_id, &id);
}

static void read_build_ids(struct opd_perf_header *header, struct op_cursor *cursor)
{
	while (op_cursor_left(cursor)) {
		op_cursor_u32(cursor);

		uint16_t misc = op_cursor_u16(cursor);
		uint64_t size = op_cursor_u16(cursor);
		struct op_cursor body =
			op_cursor_slice(cursor, size - sizeof(struct perf_event_header));

		read_build_id(header, misc, &body);
	}
}

static void read_clock(struct opd_perf_header *header, struct op_cursor *cursor)
{
	uint32_t version = op_cursor_u32(cursor);

	op_cursor_u32(cursor); /* which clock */

	uint64_t wall_ns = op_cursor_u64(cursor), time_ns = op_cursor_u64(cursor);

	header->has_wall_offset = version == 1 && !cursor->failed;
	header->wall_offset_ns = (int64_t)(wall_ns - time_ns);
}

static void read_feature(struct opd_perf_header *header, uint64_t feature, struct op_cursor *cursor)
{
	switch (feature) {
	case OPD_FEATURE_BUILD_ID:
		read_build_ids(header, cursor);
		break;
	case OPD_FEATURE_HOSTNAME:
		header->hostname = read_string(header, cursor);
		break;
	case OPD_FEATURE_OSRELEASE:
		header->os_release = read_string(header, cursor);
		break;
	case OPD_FEATURE_ARCH:
		header->arch = read_string(header, cursor);
		break;
	case OPD_FEATURE_NRCPUS:
		/* Those present, then those online. */
		op_cursor_u32(cursor);
		header->cpu_count = op_cursor_u32(cursor);
		break;
	case OPD_FEATURE_CPUDESC:
		header->cpu_name = read_string(header, cursor);
		break;
	case OPD_FEATURE_CMDLINE:
		read_command(header, cursor);
		break;
	case OPD_FEATURE_EVENT_DESC:
		read_event_names(header, cursor);
		break;
	case OPD_FEATURE_DIR_FORMAT:
		header->has_thread_files = op_cursor_u64(cursor) > 0;
		break;
	case OPD_FEATURE_CLOCK_DATA:
		read_clock(header, cursor);
		break;
	default:
		break;
	}
}

void opd_perf_header_follow(struct opd_perf_header *header, const void *record, size_t size)
{
	struct op_cursor cursor = op_cursor_over(record, size);
	uint32_t type = op_cursor_u32(&cursor);
	uint16_t misc = op_cursor_u16(&cursor);

	op_cursor_u16(&cursor);
	if (type == OPD_PERF_ATTR) {
		struct op_cursor start = cursor;
		uint32_t attr_size = (uint32_t)(op_cursor_u64(&start) >> 32);
		struct op_cursor attr = op_cursor_slice(&cursor, attr_size ?: PERF_ATTR_SIZE_VER0);

		add_event(header, attr, cursor);
	} else if (type == OPD_PERF_BUILD_ID) {
		read_build_id(header, misc, &cursor);
	} else if (type == OPD_PERF_FEATURE) {
		uint64_t feature = op_cursor_u64(&cursor);

		read_feature(header, feature, &cursor);
	} else if (type == OPD_PERF_EVENT_UPDATE && op_cursor_u64(&cursor) == UPDATE_NAME) {
		uint64_t id = op_cursor_u64(&cursor);

		name_event(header, id, SIZE_MAX,
			   intern_field(header, op_cursor_slice(&cursor, op_cursor_left(&cursor))));
	}
}

/* Reads the section whose offset and size come next. */
static bool read_section(const struct opd_input *input, struct op_cursor *cursor,
			 struct op_buf *ret)
{
	uint64_t offset = op_cursor_u64(cursor), size = op_cursor_u64(cursor);

	return !cursor->failed && opd_input_read_at(input, offset, size, MAX_SECTION_SIZE, ret);
}

static bool read_events(const struct opd_input *input, struct op_cursor *fields,
			struct opd_perf_header *header)
{
	OP_AUTO_BUF section = { 0 };
	OP_AUTO_BUF ids = { 0 };
	uint64_t entry_size = op_cursor_u64(fields), ids_size = 0;

	if (entry_size < SECTION_SIZE || !read_section(input, fields, &section))
		return false;
	for (struct op_cursor all = op_cursor_over(section.items, section.count);
	     op_cursor_left(&all);) {
		struct op_cursor attr = op_cursor_slice(&all, entry_size - SECTION_SIZE);

		if (!read_section(input, &all, &ids) ||
		    (ids_size += ids.count) > MAX_SECTION_SIZE ||
		    !add_event(header, attr, op_cursor_over(ids.items, ids.count)))
			return false;
	}
	return header->events.count > 0;
}

/* A table after the data has a section for each bit that is set. */
static void read_features(const struct opd_input *input, const uint8_t *bits,
			  struct opd_perf_header *header)
{
	OP_AUTO_BUF entry = { 0 };
	OP_AUTO_BUF section = { 0 };
	uint64_t entry_offset = header->data_end;

	for (unsigned feature = 0; feature < OPD_FEATURE_BITS; feature++) {
		if (!(bits[feature / 8] >> feature % 8 & 1))
			continue;
		if (!opd_input_read_at(input, entry_offset, SECTION_SIZE, SECTION_SIZE, &entry)) {
			header->lacks_features = true;
			return;
		}
		entry_offset += SECTION_SIZE;

		struct op_cursor place = op_cursor_over(entry.items, entry.count);

		if (read_section(input, &place, &section)) {
			struct op_cursor cursor = op_cursor_over(section.items, section.count);

			read_feature(header, feature, &cursor);
		} else {
			header->lacks_features = true;
		}
	}
}

static struct op_error *read_file_form(struct opd_input *input, struct opd_perf_header *header)
{
	if (!input->seekable)
		OP_TRY(opd_input_spool(input, false));

	const uint8_t *bytes = opd_input_peek(input, OPD_PERF_FILE_HEADER_SIZE);
	struct op_cursor fields = op_cursor_over(bytes, bytes ? OPD_PERF_FILE_HEADER_SIZE : 0);

	op_cursor_seek(&fields, OPD_PERF_PIPE_HEADER_SIZE);
	if (!read_events(input, &fields, header))
		return op_error_new(EINVAL,
				    "%s is a perf.data file, but is cut or damaged within its list "
				    "of events, so no sample can be read",
				    input->name);
	header->data_start = op_cursor_u64(&fields);

	uint64_t data_size = op_cursor_u64(&fields);

	header->unfinished = !data_size;
	if (header->unfinished ||
	    __builtin_add_overflow(header->data_start, data_size, &header->data_end))
		header->data_end = UINT64_MAX;
	op_cursor_bytes(&fields, SECTION_SIZE); /* event types, long unused */
	if (!header->unfinished)
		read_features(input, op_cursor_bytes(&fields, OPD_FEATURE_BITS / 8), header);
	opd_input_seek(input, header->data_start);
	return NULL;
}

struct op_error *opd_perf_header_read(struct opd_input *input, struct opd_perf_header *header)
{
	const uint8_t *bytes = opd_input_peek(input, strlen(ZSTD_MAGIC));

	if (bytes && !memcmp(bytes, ZSTD_MAGIC, strlen(ZSTD_MAGIC)))
		OP_TRY(opd_input_spool(input, true));
	bytes = opd_input_peek(input, OPD_PERF_PIPE_HEADER_SIZE);
	if (!bytes || memcmp(bytes, OPD_PERF_MAGIC, strlen(OPD_PERF_MAGIC)) != 0)
		return opd_foreign_error(input);

	struct op_cursor size = op_cursor_over(bytes + strlen(OPD_PERF_MAGIC), 8);

	if (op_cursor_u64(&size) != OPD_PERF_PIPE_HEADER_SIZE)
		return read_file_form(input, header);
	header->data_start = OPD_PERF_PIPE_HEADER_SIZE;
	header->data_end = UINT64_MAX;
	opd_input_skip(input, OPD_PERF_PIPE_HEADER_SIZE);
	return NULL;
}

const struct opd_perf_event *opd_perf_event_of(const struct opd_perf_header *header,
					       const void *record, size_t size)
{
	const struct opd_perf_event *events = header->events.items;

	if (header->events.count == 1)
		return events;

	uint32_t row = op_table_find(&header->ids, event,
				     { .id = opd_perf_record_id(&events->attr, record, size) });

	return row == OP_NONE ? events : &events[header->ids.items[row].event];
}

struct opd_perf_binary *opd_perf_binary_find(struct opd_perf_header *header, const char *path)
{
	uint32_t row = op_table_find(&header->binaries, build_id,
				     { .path = op_intern(&header->strings, path) });

	return row == OP_NONE ? NULL : &header->binaries.items[row];
}
