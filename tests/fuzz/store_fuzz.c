/*
 * Sample files. Checksums would stop nearly every mutation, so the input is also read as a list of
 * sections (a type, two bytes of size, the columns) and given sound headers. What the reader
 * accepts must then survive being written and sealed.
 */
#include "libop/base/file.h"
#include "libop/store/buckets.h"
#include "libop/store/part.h"
#include "tests/unit/sessions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void wrap_sections(struct op_cursor input, struct op_buf *out)
{
	OP_AUTO_PACKER packer = { 0 };

	while (op_cursor_left(&input)) {
		struct op_cursor columns[OP_MAX_COLUMNS];
		uint8_t type = op_cursor_u8(&input);
		uint16_t size = op_cursor_u16(&input);

		if (!op_columns_read(op_cursor_slice(&input, size), columns))
			continue;
		for (size_t i = 0; i < OP_MAX_COLUMNS; i++)
			op_buf_append(&packer.columns[i], columns[i].bytes, columns[i].size);
		op_section_write(out, &packer, type, (struct op_span){ 0 });
	}
}

static void note_warning(void *warned, enum op_level level OP_UNUSED, const char *text OP_UNUSED)
{
	*(bool *)warned = true;
}

/* Returns the samples of all time after the first second. */
static uint64_t read_as_one(const char *dir, struct op_buckets *buckets, bool *ret_warned)
{
	OP_AUTO(op_pack) *pack = op_pack_create();
	struct op_read_options options = {
		.session_dir = dir,
		.selection = { { OP_SECOND, 0 }, OP_DETAIL_OFFSETS, OP_ONE_WINDOW },
		.buckets = buckets,
		.notifier = { note_warning, ret_warned },
	};
	uint64_t samples = 0;

	op_error_destroy(op_session_read(&options, pack));
	op_for_each (count, &pack->counts)
		samples += count->samples;
	for (uint32_t image = 0; buckets && image < pack->images.count; image++) {
		OP_AUTO_FREE struct op_bucket_rows rows = { 0 };

		op_buckets_take(buckets, image, &rows);
		op_for_each (row, &rows) {
			assert_true(row->context < pack->contexts.count &&
				    row->event < pack->events.count);
			samples += row->samples;
		}
	}
	return samples;
}

static void read_every_way(const char *dir)
{
	OP_AUTO_BUCKETS buckets = { 0 };
	bool warned = false;
	uint64_t at_once = read_as_one(dir, NULL, &warned);
	uint64_t deferred = read_as_one(dir, &buckets, &warned);

	assert_true(warned || at_once == deferred);
	for (enum op_detail detail = OP_DETAIL_STACKS; detail <= OP_DETAIL_IMAGES; detail++) {
		OP_AUTO(op_pack) *pack = op_pack_create();
		struct op_read_options options = {
			.session_dir = dir,
			.session = OP_CURRENT_SESSION,
			.selection = { .detail = detail, .window_ns = detail * OP_MINUTE }
		};

		op_error_destroy(op_session_read(&options, pack));
		test_pack_sum(pack, true);
	}
}

/* The journal of one empty flush, which confirms nothing after it. */
static void start_journal(struct op_buf *ret, struct op_head *ret_head)
{
	TEST_DIR(dir);
	OP_AUTO_FREE char *path = op_asprintf("%s/samples/current/journal", dir);
	OP_AUTO(op_writer) *writer = test_writer_create(dir);
	OP_AUTO(op_pack) *empty = op_pack_create();
	OP_AUTO_SESSION_INFO info = { 0 };

	assert_ok(op_writer_append(writer, empty));
	assert_ok(op_file_read(AT_FDCWD, path, 4096, ret));
	assert_ok(op_session_describe(
		&(struct op_read_options){ .session_dir = dir, .session = OP_CURRENT_SESSION },
		&info));
	*ret_head = (struct op_head){ .session = info.id, .first = 2, .last = 2 };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct op_buf first_frame;
	static struct op_head next_head;
	TEST_DIR(dir);
	OP_AUTO_PACKER packer = { 0 };
	OP_AUTO_BUF journal = { 0 };
	OP_AUTO_BUF body = { 0 };

	if (size >= strlen(OP_MAGIC) && !memcmp(data, OP_MAGIC, strlen(OP_MAGIC))) {
		test_file_write(dir, "samples/current/journal", data, size);
		test_file_write(dir, "samples/current/00000004-00000004/index", data, size);
		read_every_way(dir);
		return 0;
	}
	if (!first_frame.count)
		start_journal(&first_frame, &next_head);
	struct op_head head = next_head;

	op_buf_append(&journal, first_frame.items, first_frame.count);
	wrap_sections(op_cursor_over(data, size), &body);
	head.body_size = body.count;
	head.span.end_wall_ns = size % 2 ? OP_HOUR : OP_SECOND;
	op_head_write(&journal, &packer, OP_FILE_FRAME, &head);
	op_buf_append(&journal, body.items, body.count);
	test_file_write(dir, "samples/current/journal", journal.items, journal.count);
	read_every_way(dir);
	OP_AUTO(op_writer) *writer = NULL;

	op_error_destroy(
		op_writer_create(&(struct op_writer_options){ .session_dir = dir }, &writer));
	if (writer)
		op_error_destroy(op_writer_seal(writer));
	read_every_way(dir);
	return 0;
}
