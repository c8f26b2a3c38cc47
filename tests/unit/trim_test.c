/* A trimmed table must name each needed place just as the whole one does. */
#include <sys/mman.h>

#include "libop/elf/trim.h"
#include "libpp/symbol/lookup.h"
#include "tests/unit/test.h"

enum { CODE_SIZE = 40000, ENTRY_COUNT = 400, LINK_ADDRESS = 0x401010 };

static uint32_t below(uint64_t *random, uint32_t limit)
{
	return (uint32_t)test_random(random, limit);
}

static void write_random_table(uint64_t *random, struct op_symtab_writer *writer)
{
	static const char *const prefixes[] = { "f", "f", "_f", "$x", ".L" };
	uint64_t address = LINK_ADDRESS;

	for (unsigned i = 0; i < ENTRY_COUNT; i++) {
		OP_AUTO_FREE char *name =
			op_asprintf("%s%u", prefixes[below(random, 5)], below(random, ENTRY_COUNT));
		struct op_symtab_entry entry = { .kind = (uint8_t)(1 + below(random, 7)),
						 .binding = (uint8_t)below(random, 3) };

		/* Aliases. */
		if (below(random, 4))
			address = LINK_ADDRESS + below(random, CODE_SIZE);
		entry.address = address;
		entry.size = entry.kind == OP_SYMTAB_LABEL ? CODE_SIZE : 1 + below(random, 200);
		op_symtab_put_named(writer, entry, name);
	}
	op_symtab_put_segments(writer, &(struct op_segment){ 0x10, CODE_SIZE, LINK_ADDRESS }, 1);
	assert_ok(op_symtab_finish(writer));
}

static void trim(const struct op_buf *from, const union op_needed *needed,
		 struct op_symtab_writer *writer)
{
	OP_AUTO_CLOSE int fd = memfd_create("table", MFD_CLOEXEC);

	assert_int_equal(write(fd, from->items, from->count), from->count);
	op_symtab_writer_init(writer, -1, UINT64_MAX,
			      &(struct op_symtab_header){ .trimmed = true });
	op_symtab_trim(fd, needed, writer);
	assert_ok(op_symtab_finish(writer));
}

static struct pp_match *look_up(const struct op_buf *bytes, const struct op_u64_vec *addresses)
{
	struct pp_match *matches = op_calloc(addresses->count, sizeof(*matches));
	struct op_symtab table;

	assert_ok(op_symtab_parse(bytes->items, bytes->count, &table));
	pp_lookup(&table, 1, addresses, matches);
	return matches;
}

static void assert_same_names(const struct op_buf *whole, const struct op_buf *trimmed,
			      const struct op_u64_vec *addresses)
{
	OP_AUTO_FREE struct pp_match *expected = look_up(whole, addresses);
	OP_AUTO_FREE struct pp_match *found = look_up(trimmed, addresses);

	for (size_t i = 0; i < addresses->count; i++) {
		assert_int_equal(found[i].entry.kind, expected[i].entry.kind);
		assert_int_equal(found[i].entry.address, expected[i].entry.address);
		if (expected[i].entry.kind && expected[i].entry.kind != OP_SYMTAB_FRAME)
			assert_string_equal(found[i].entry.name, expected[i].entry.name);
		if (expected[i].entry.kind == OP_SYMTAB_LABEL)
			assert_int_equal(found[i].entry.size, expected[i].entry.size);
	}
}

TEST(needed_places_keep_their_names_through_two_trimmings)
{
	for (uint64_t seed = 0; seed < 200; seed++) {
		uint64_t random = seed;
		OP_AUTO_SYMTAB_WRITER whole = { 0 };
		OP_AUTO_SYMTAB_WRITER once = { 0 };
		OP_AUTO_SYMTAB_WRITER twice = { 0 };
		OP_CLEANUP(op_table_deinit) union op_needed needed = { 0 };
		OP_CLEANUP(op_table_deinit) union op_needed stored = { 0 };
		OP_AUTO_FREE struct op_u64_vec addresses = { 0 };
		struct op_symtab table;

		op_symtab_writer_init(&whole, -1, UINT64_MAX, &(struct op_symtab_header){ 0 });
		write_random_table(&random, &whole);
		for (unsigned left = 1 + below(&random, 30); left; left--) {
			uint32_t into = below(&random, CODE_SIZE);

			op_needed_add(&needed, 0x10 + into);
			op_vec_push(&addresses, LINK_ADDRESS + into);
		}
		pp_addresses_sort(&addresses);
		trim(&whole.bytes, &needed, &once);
		assert_in_range(once.bytes.count, 1, whole.bytes.count * 3 / 4);
		assert_same_names(&whole.bytes, &once.bytes, &addresses);
		assert_ok(op_symtab_parse(once.bytes.items, once.bytes.count, &table));
		op_symtab_needed(&table, &stored);
		trim(&once.bytes, &stored, &twice);
		assert_same_names(&whole.bytes, &twice.bytes, &addresses);
	}
}

TEST(a_static_function_brings_its_namesakes_and_their_files)
{
	static const struct op_symtab_entry entries[] = {
		{ 0, 0, OP_SYMTAB_FILE, STB_LOCAL, "a.c" },
		{ 0x1000, 16, OP_SYMTAB_FUNCTION, STB_LOCAL, "helper" },
		{ 0, 0, OP_SYMTAB_FILE, STB_LOCAL, "b.c" },
		{ 0x2000, 16, OP_SYMTAB_FUNCTION, STB_LOCAL, "unused" },
		{ 0, 0, OP_SYMTAB_FILE, STB_LOCAL, "c.c" },
		{ 0x3000, 16, OP_SYMTAB_FUNCTION, STB_LOCAL, "helper" },
	};
	OP_AUTO_SYMTAB_WRITER whole = { 0 };
	OP_AUTO_SYMTAB_WRITER trimmed = { 0 };
	OP_CLEANUP(op_table_deinit) union op_needed needed = { 0 };
	OP_AUTO_BUF names = { 0 };
	struct op_symtab_entry entry;
	struct op_symtab table;

	op_symtab_writer_init(&whole, -1, UINT64_MAX, &(struct op_symtab_header){ 0 });
	for (size_t i = 0; i < OP_ARRAY_SIZE(entries); i++)
		op_symtab_put_named(&whole, entries[i], entries[i].name);
	assert_ok(op_symtab_finish(&whole));
	op_needed_add(&needed, 0x1004);
	trim(&whole.bytes, &needed, &trimmed);
	assert_ok(op_symtab_parse(trimmed.bytes.items, trimmed.bytes.count, &table));
	for (struct op_symtab_reader reader = { .blocks = table.blocks };
	     op_symtab_next(&reader, &entry);)
		op_buf_printf(&names, "%s ", entry.name);
	assert_string_equal(op_buf_text(&names), "a.c helper c.c helper ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(needed_places_keep_their_names_through_two_trimmings),
		cmocka_unit_test(a_static_function_brings_its_namesakes_and_their_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
