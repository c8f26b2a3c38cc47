/* Symbol tables, the choice among their entries, kallsyms, and names that the pack carries. */
#include <errno.h>
#include <sys/mman.h>

#include "libop/base/file.h"
#include "libop/elf/kallsyms.h"
#include "libpp/symbol/binary.h"
#include "libpp/symbol/demangle.h"
#include "libpp/symbol/lookup.h"
#include "tests/unit/test.h"

#define TABLE(writer)                         \
	OP_AUTO_SYMTAB_WRITER writer = { 0 }; \
	op_symtab_writer_init(&(writer), -1, UINT64_MAX, &(struct op_symtab_header){ 0 })

static const struct op_image kernel = { .name = OP_KERNEL_NAME, .kind = OP_IMAGE_KERNEL };

static void put(struct op_symtab_writer *writer, enum op_symtab_kind kind, uint64_t address,
		uint32_t size, const char *name)
{
	op_symtab_put_named(
		writer,
		(struct op_symtab_entry){ .address = address, .size = size, .kind = (uint8_t)kind },
		name);
}

static void look_up(struct op_symtab_writer *writer, const struct op_u64_vec *addresses,
		    struct pp_match *ret)
{
	struct op_symtab table;

	if (writer->hasher)
		assert_ok(op_symtab_finish(writer));
	assert_ok(op_symtab_parse(writer->bytes.items, writer->bytes.count, &table));
	pp_lookup(&table, 1, addresses, ret);
}

static const char *name_at(struct op_symtab_writer *writer, uint64_t address)
{
	struct pp_match match = { 0 };

	look_up(writer, &(struct op_u64_vec){ &address, 1, 1 }, &match);
	if (match.entry.kind == OP_SYMTAB_FRAME)
		return "by address";
	return match.entry.kind ? match.entry.name : "none";
}

TEST(the_innermost_function_wins_and_gaps_have_no_name)
{
	TABLE(table);
	put(&table, OP_SYMTAB_FUNCTION, 0x120, 0x10, "inner");
	put(&table, OP_SYMTAB_FUNCTION, 0x100, 0x80, "outer");
	put(&table, OP_SYMTAB_LABEL, 0x140, 0x10, "loop");
	put(&table, OP_SYMTAB_FRAME, 0x150, 0x40, "");
	assert_string_equal(name_at(&table, 0xff), "none");
	assert_string_equal(name_at(&table, 0x12f), "inner");
	assert_string_equal(name_at(&table, 0x130), "outer");
	assert_string_equal(name_at(&table, 0x148), "outer");
	assert_string_equal(name_at(&table, 0x180), "by address");
	assert_string_equal(name_at(&table, 0x190), "none");
}

TEST(a_label_ends_at_whatever_comes_next)
{
	TABLE(table);
	put(&table, OP_SYMTAB_LABEL, 0x100, 0x1000, "bare");
	put(&table, OP_SYMTAB_LABEL, 0x110, 0x1000, "$x");
	put(&table, OP_SYMTAB_FRAME, 0x200, 0x10, "");
	put(&table, OP_SYMTAB_LABEL, 0x300, 1, "exported");
	put(&table, OP_SYMTAB_FRAME, 0x300, 0x20, "");
	assert_string_equal(name_at(&table, 0x1ff), "bare");
	assert_string_equal(name_at(&table, 0x200), "by address");
	assert_string_equal(name_at(&table, 0x210), "none");
	assert_string_equal(name_at(&table, 0x31f), "exported");
	assert_string_equal(name_at(&table, 0x320), "none");
}

TEST(a_name_does_not_depend_on_what_else_was_sampled)
{
	for (uint64_t round = 1; round <= 200; round++) {
		OP_AUTO_FREE struct op_u64_vec addresses = { 0 };
		struct pp_match together[30] = { 0 };
		uint64_t seed = round;

		TABLE(table);
		for (char name[] = "a"; name[0] <= 'z'; name[0]++) {
			enum op_symtab_kind kind = 1 + (unsigned)test_random(&seed, 6);
			uint64_t address = test_random(&seed, 50) * 8;

			put(&table, kind, address, (uint32_t)test_random(&seed, 40), name);
		}
		for (size_t i = 0; i < OP_ARRAY_SIZE(together); i++)
			op_vec_push(&addresses, test_random(&seed, 450));
		pp_addresses_sort(&addresses);
		look_up(&table, &addresses, together);
		for (size_t i = 0; i < addresses.count; i++) {
			struct pp_match alone = { 0 };

			look_up(&table, &(struct op_u64_vec){ &addresses.items[i], 1, 1 }, &alone);
			assert_ptr_equal(alone.entry.name, together[i].entry.name);
			assert_int_equal(alone.entry.size, together[i].entry.size);
		}
	}
}

TEST(any_damage_to_a_table_is_noticed)
{
	struct op_symtab parsed;

	TABLE(table);
	put(&table, OP_SYMTAB_FUNCTION, 0x100, 0x10, "hot");
	assert_string_equal(name_at(&table, 0x100), "hot");
	for (size_t i = 0; i < table.bytes.count; i++) {
		assert_error(op_symtab_parse(table.bytes.items, i, &parsed), "");
		table.bytes.items[i] ^= 0x10;
		assert_error(op_symtab_parse(table.bytes.items, table.bytes.count, &parsed), "");
		table.bytes.items[i] ^= 0x10;
	}
	table.bytes.items[8] = 3;
	assert_error(op_symtab_parse(table.bytes.items, table.bytes.count, &parsed),
		     "newer oplens");
}

/* Sessions last, so these bytes must always be read, and not only whatever is written today. */
TEST(the_first_format_is_still_read)
{
	static const char stored[] =
		"OPLSYMS\n\1\0\0\0\1\0\0\0\2\0\0\0\0\0\0\0"
		"\1\7\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
		"\1\0\0\0\4\0\0\0hot\0"
		"\x63\0\0\0\1\0\0\0?"
		"\2\0\0\0\x12\0\0\0\0\1\0\0\0\0\0\0\x10\0\0\0\0\0\0\0\1\1"
		"\x48\x48\xc0\x12\xcc\x98\xe1\xce\xdf\xd1\xd3\xbf\x7b\x8d\x83\xa5";
	OP_AUTO_SYMTAB_WRITER table = { 0 };

	op_buf_append(&table.bytes, stored, sizeof(stored) - 1);
	assert_string_equal(name_at(&table, 0x10f), "hot");
}

static struct op_error *extract(const char *text, const struct op_image *image,
				struct op_symtab_writer *writer)
{
	OP_AUTO_CLOSE int fd = memfd_create("kallsyms", 0);

	assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
	return op_kallsyms_extract(fd, image, writer);
}

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
			      "ffffffff81000000 T startup\n"
			      "ffffffff81000000 T _stext\n"
			      "ffffffff81000100 T __do_sys_getpid\r\n"
			      "not a line\n"
			      "ffffffff81000100 T __x64_sys_getpid\n"
			      "ffffffff81000200 T _etext\n"
			      "ffffffff82000000 D jiffies\n"
			      "0000000000000000 t nothing\t[empty]\n"
			      "ffffffffc0001080 t second\t[snd_pcm]\n"
			      "ffffffffc0001000 t first\t[snd_pcm]\n"
			      "ffffffffc0001100 r table\t[snd_pcm]\n"
			      "ffffffffc0001040 t intruder\t[snd]\n";

TEST(kallsyms_names_the_kernel_up_to_its_end)
{
	TABLE(table);
	assert_ok(extract(listing, &kernel, &table));
	assert_string_equal(name_at(&table, 0xffffffff81000000), "startup");
	assert_string_equal(name_at(&table, 0xffffffff810001ff), "__x64_sys_getpid");
	assert_string_equal(name_at(&table, 0xffffffff81000200), "none");
	assert_string_equal(name_at(&table, 0xffffffffc0001000), "none");
}

TEST(kallsyms_names_a_module_only_where_it_lay)
{
	struct op_image module = { .name = "snd-pcm",
				   .kind = OP_IMAGE_MODULE,
				   .start = 0xffffffffc0001000,
				   .end = 0xffffffffc0002000 };

	TABLE(table);
	assert_ok(extract(listing, &module, &table));
	assert_string_equal(name_at(&table, 0xffffffffc0001050), "first");
	assert_string_equal(name_at(&table, 0xffffffffc00010ff), "second");
	assert_string_equal(name_at(&table, 0xffffffffc0001100), "none");

	TABLE(moved);
	module.start = module.end++;
	assert_error(extract(listing, &module, &moved), "no longer where it was");
}

TEST(hidden_addresses_are_refused)
{
	TABLE(table);
	OP_AUTO(op_error) *error = extract(
		"0000000000000000 T _stext\n0000000000000000 T schedule\n", &kernel, &table);

	assert_int_equal(error ? error->code : 0, EPERM);
}

static void assert_demangles(const char *raw_name, enum pp_demangle style, const char *expected)
{
	OP_AUTO_FREE char *name = pp_demangle_name(raw_name, style);

	assert_string_equal(name, expected);
}

#define TEN_TIMES(text) text text text text text text text text text text

TEST(names_are_demangled)
{
	static const char order[] = "_ZN3geo5orderERSt6vectorIiSaIiEEi";

	assert_demangles(order, PP_DEMANGLE_NONE, order);
	assert_demangles(order, PP_DEMANGLE_NORMAL,
			 "geo::order(std::vector<int, std::allocator<int> >&, int)");
	assert_demangles(order, PP_DEMANGLE_SMART, "geo::order(vector<int>&, int)");
	assert_demangles("_Z1fB5cxx11RSt3mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEi"
			 "St4lessIS5_ESaISt4pairIKS5_iEEERSo",
			 PP_DEMANGLE_SMART, "f(map<string, int>&, ostream&)");
	assert_demangles("_D6shapes4work4Grid4fillMFiZv", PP_DEMANGLE_NORMAL,
			 "shapes.work.Grid.fill(int)");
	assert_demangles("_D1a1fFZv.part.0", PP_DEMANGLE_NORMAL, "a.f() [clone .part.0]");
	assert_demangles("_Dmain", PP_DEMANGLE_NORMAL, "D main");
	assert_demangles("_DYNAMIC", PP_DEMANGLE_NORMAL, "_DYNAMIC");
	/* libiberty would parse each of these functions twice for each before it. */
	assert_demangles("_D1a1fF" TEN_TIMES("S1aFS1aFS1aFS1aFS1aF"), PP_DEMANGLE_NORMAL,
			 "a.f(...)");
	assert_demangles("camlStdlib__List__map_233", PP_DEMANGLE_NORMAL, "Stdlib.List.map_233");
	assert_demangles("camlStdlib__List.map_233", PP_DEMANGLE_NORMAL, "Stdlib.List.map_233");
	assert_demangles("camlWork__$2b$2b$2b_81", PP_DEMANGLE_NORMAL, "Work.+++_81");
	assert_demangles("camlWork$churn_87", PP_DEMANGLE_NORMAL, "Work.churn_87");
	assert_demangles("caml_alloc__small", PP_DEMANGLE_NORMAL, "caml_alloc__small");
	assert_demangles("_ZN5mystd1fEv", PP_DEMANGLE_SMART, "mystd::f()");
	assert_demangles("_Znwm@plt", PP_DEMANGLE_NORMAL, "operator new(unsigned long)@plt");
	assert_demangles("_Z1fv.cold", PP_DEMANGLE_NORMAL, "f() [clone .cold]");
	assert_demangles("_ZN3std2rt10lang_start17h0123456789abcdefE", PP_DEMANGLE_SMART,
			 "std::rt::lang_start");
	assert_demangles("_ZN3app3hot17h0123456789abcdefE.llvm.123", PP_DEMANGLE_NORMAL,
			 "app::hot");
	assert_demangles("_RINvCs1234_3app3hothEB2_", PP_DEMANGLE_NORMAL, "app::hot::<u8>");
	assert_demangles("main.(*T).run", PP_DEMANGLE_NORMAL, "main.(*T).run");
	assert_demangles("_Zebra", PP_DEMANGLE_NORMAL, "_Zebra");
}

TEST(a_long_name_is_demangled_but_an_exploding_one_is_not)
{
	OP_AUTO_FREE char *plain = op_asprintf("_Z2000f%01999dv", 0);
	OP_AUTO_FREE char *expected = op_asprintf("f%01999d()", 0);
	OP_AUTO_BUF bomb = { 0 };

	assert_demangles(plain, PP_DEMANGLE_NORMAL, expected);
	op_buf_puts(&bomb, "_Z1f1AIiiE");
	for (const char *id = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *id; id++)
		op_buf_printf(&bomb, "S_IS%c_S%c_E", *id, *id);
	assert_demangles(op_buf_text(&bomb), PP_DEMANGLE_NORMAL, op_buf_text(&bomb));
}

static const struct pp_function *function_at(const struct pp_names *names, uint32_t location)
{
	return &names->functions.items[names->places.items[location].function];
}

TEST(the_pack_names_generated_code_by_version)
{
	const uint64_t later = UINT64_C(1) << OP_ANON_OFFSET_BITS;
	const struct op_line lines[] = { { "a.js", 0, 7 }, { "a.js", 2, 9 } };
	OP_AUTO(op_pack) *pack = op_pack_create();
	uint32_t image = op_pack_image(pack, &(struct op_image){ .name = "anon",
								 .kind = OP_IMAGE_ANON,
								 .tgid = 7,
								 .start = 0x1000,
								 .end = 0x2000 });
	uint8_t code[8];

	op_pack_symbol(pack, &(struct op_symbol){ "old", 0x10, image, 4, NULL, lines, 2 });
	op_pack_symbol(pack, &(struct op_symbol){ "new", later + 0x10, image, 4, NULL, NULL, 0 });
	op_pack_symbol(pack,
		       &(struct op_symbol){ "", 0, image, 3, (const uint8_t *)"abc", NULL, 0 });
	op_pack_location(pack, image, 0x13);
	op_pack_location(pack, image, later + 0x13);
	op_pack_location(pack, image, 1);
	OP_AUTO(pp_names) *names =
		pp_names_create(pack, &(struct pp_names_options){ .lines = true });
	OP_AUTO(pp_binary) *binary = pp_binary_create(pack, image, NULL);

	assert_string_equal(function_at(names, 0)->name, "old");
	assert_int_equal(names->frames.items[names->places.items[0].first_frame].line, 9);
	assert_string_equal(function_at(names, 1)->name, "new");
	assert_int_equal(names->places.items[1].vma, 0x1013);
	assert_string_equal(function_at(names, 2)->name, "anon (tgid:7 range:0x1000-0x1fff)");
	assert_int_equal(pp_binary_read_code(binary, 1, code, sizeof(code)), 2);
	assert_memory_equal(code, "bc", 2);
}

TEST(images_are_kin_through_a_shared_id_or_build_id)
{
	/* The last joins two families that were apart until then. */
	static const uint8_t ids[][2] = { { 1, 10 }, { 0, 0 },	{ 2, 0 }, { 3, 30 },
					  { 0, 0 },  { 4, 10 }, { 2, 10 } };
	static const char *const families[] = { "0256", "1", "0256", "3", "4", "0256", "0256" };
	OP_AUTO(op_pack) *pack = op_pack_create();

	for (size_t i = 0; i < OP_ARRAY_SIZE(ids); i++) {
		OP_AUTO_FREE char *name = op_asprintf("/%zu", i);

		op_pack_image(pack,
			      &(struct op_image){ .name = name,
						  .kind = OP_IMAGE_FILE,
						  .id = { !!ids[i][0], { ids[i][0] } },
						  .build_id = { !!ids[i][1], { ids[i][1] } } });
	}
	OP_AUTO_FREE struct pp_kin *kin = pp_kin_find(pack);

	for (uint32_t image = 0; image < OP_ARRAY_SIZE(ids); image++) {
		OP_AUTO_BUF family = { 0 };

		pp_for_each_kin (id, kin, pack, image)
			op_buf_decimal(&family, id);
		assert_string_equal(op_buf_text(&family), families[image]);
	}
}

TEST(an_image_without_an_id_is_never_named)
{
	OP_AUTO(op_pack) *pack = op_pack_create();
	OP_AUTO(pp_binary) *self = NULL;
	uint64_t offset = 0;

	assert_ok(pp_binary_open("/proc/self/exe", NULL, &self));
	const struct pp_symbol_vec *symbols = pp_binary_symbols(self);
	struct op_image image = *pp_binary_image(self);

	op_for_each (symbol, symbols)
		if (symbol->raw_name && !strcmp(symbol->raw_name, "main"))
			offset = symbol->offset;
	op_pack_location(pack, op_pack_image(pack, &image), offset);
	image.id = (struct op_id){ 0 };
	op_pack_location(pack, op_pack_image(pack, &image), offset);
	OP_AUTO(pp_names) *names = pp_names_create(pack, &(struct pp_names_options){ 0 });

	assert_string_equal(function_at(names, 0)->name, "main");
	assert_int_equal(function_at(names, 1)->kind, PP_FUNCTION_UNNAMED);
	assert_int_equal(names->images.items[1].state, PP_IMAGE_NAMELESS);
}

TEST(the_running_kernel_does_not_name_another_boot)
{
	OP_AUTO(op_pack) *pack = op_pack_create();
	struct op_image image = kernel;

	image.id = op_id_from_hash("another boot", 12);
	uint32_t id = op_pack_image(pack, &image);

	op_pack_location(pack, id, 0xffffffff81100000);
	op_pack_location(pack, id, 0xffff800080100000);
	OP_AUTO(pp_names) *names = pp_names_create(pack, &(struct pp_names_options){ 0 });

	assert_int_equal(names->functions.count, 1);
	assert_string_equal(function_at(names, 0)->name, "/no-vmlinux");
	assert_int_equal(names->images.items[0].state, PP_IMAGE_MISSING);
}

static void put_random_entries(struct op_symtab_writer *writer, uint64_t *seed)
{
	static const char *const names[] = { "a", "_a", "bb", "$x", ".L1", "_stext", "" };

	for (int i = 0; i < 60; i++)
		op_symtab_put_named(
			writer,
			(struct op_symtab_entry){
				.address = 4 * (uint64_t)test_random(seed, 100),
				.size = (uint32_t)test_random(seed,
							      test_random(seed, 10) ? 12 : 200),
				.kind = (uint8_t)(1 + test_random(seed, OP_SYMTAB_FILE)),
				.binding = (uint8_t)test_random(seed, 3) },
			names[test_random(seed, OP_ARRAY_SIZE(names))]);
}

TEST(an_index_names_each_address_as_a_pass_over_the_table_does)
{
	for (uint64_t round = 1, seed = 1; round <= 300; round++) {
		OP_AUTO_SYMTAB_WRITER writer = { 0 };
		OP_AUTO_FREE struct op_u64_vec addresses = { 0 };
		struct pp_match passed[40] = { 0 }, indexed[40] = { 0 };
		struct pp_symbol_index index;
		struct op_symtab table;

		op_symtab_writer_init(&writer, -1, UINT64_MAX, &(struct op_symtab_header){ 0 });
		put_random_entries(&writer, &seed);
		assert_ok(op_symtab_finish(&writer));
		assert_ok(op_symtab_parse(writer.bytes.items, writer.bytes.count, &table));
		while (addresses.count <= round % OP_ARRAY_SIZE(passed))
			op_vec_push(&addresses, test_random(&seed, 450));
		pp_addresses_sort(&addresses);
		pp_lookup(&table, 1, &addresses, passed);
		pp_symbol_index_init(&index, &table, 1);
		pp_lookup_indexed(&index, &addresses, indexed);
		pp_symbol_index_deinit(&index);
		for (size_t i = 0; i < addresses.count; i++) {
			assert_int_equal(indexed[i].entry.kind, passed[i].entry.kind);
			assert_int_equal(indexed[i].order, passed[i].order);
			assert_int_equal(indexed[i].entry.size, passed[i].entry.size);
			assert_ptr_equal(indexed[i].entry.name, passed[i].entry.name);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_index_names_each_address_as_a_pass_over_the_table_does),
		cmocka_unit_test(the_innermost_function_wins_and_gaps_have_no_name),
		cmocka_unit_test(a_label_ends_at_whatever_comes_next),
		cmocka_unit_test(a_name_does_not_depend_on_what_else_was_sampled),
		cmocka_unit_test(any_damage_to_a_table_is_noticed),
		cmocka_unit_test(the_first_format_is_still_read),
		cmocka_unit_test(kallsyms_names_the_kernel_up_to_its_end),
		cmocka_unit_test(kallsyms_names_a_module_only_where_it_lay),
		cmocka_unit_test(hidden_addresses_are_refused),
		cmocka_unit_test(names_are_demangled),
		cmocka_unit_test(a_long_name_is_demangled_but_an_exploding_one_is_not),
		cmocka_unit_test(the_pack_names_generated_code_by_version),
		cmocka_unit_test(an_image_without_an_id_is_never_named),
		cmocka_unit_test(the_running_kernel_does_not_name_another_boot),
		cmocka_unit_test(images_are_kin_through_a_shared_id_or_build_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
