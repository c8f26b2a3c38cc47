/* Keeping symbols, mostly from a made-up kallsyms. */
#include "daemon/collect/keeper.h"

#include <sys/mman.h>

#include "daemon/track/offers.h"
#include "libop/base/file.h"
#include "libop/store/writer.h"
#include "tests/unit/test.h"

enum { QUOTA = 256 << 10 };

struct machine {
	const char *kallsyms;
	uint64_t now_ns;
	int readings;
	char *dir;
	struct opd_host host;
	struct op_writer *writer;
	struct opd_keeper *keeper;
};

static uint64_t now_ns(void *machine)
{
	return ++((struct machine *)machine)->now_ns;
}

static int open_kallsyms(void *context, const char *path OP_UNUSED)
{
	struct machine *machine = context;
	int fd = memfd_create("kallsyms", MFD_CLOEXEC);

	machine->readings++;
	assert_true(op_write_all(fd, machine->kallsyms, strlen(machine->kallsyms)));
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static void machine_init(struct machine *machine)
{
	*machine = (struct machine){ "1000 T _stext\n1100 T _etext\n"
				     "8000 t read_block\t[disk]\n9000 t send_packet\t[net]\n",
				     .dir = test_dir_create(),
				     .host = { .context = machine,
					       .now_ns = now_ns,
					       .kallsyms_path = "kallsyms",
					       .open_kallsyms = open_kallsyms } };
	assert_ok(op_writer_create(&(struct op_writer_options){ .session_dir = machine->dir },
				   &machine->writer));
	machine->keeper = opd_keeper_create(&(struct opd_keeper_options){
		machine->writer, .keep.quota = QUOTA, .host = &machine->host });
}

static void machine_deinit(struct machine *machine)
{
	opd_keeper_destroy(machine->keeper);
	op_writer_destroy(machine->writer);
	test_dir_remove(&machine->dir);
}

static bool is_kept(struct machine *machine, const struct op_id *id, const char *function)
{
	OP_AUTO_CLOSE int fd = op_kept_open(machine->writer, id, OP_KEPT_SYMBOLS);
	OP_AUTO_BUF table = { 0 };

	op_buf_extend(&table, (size_t)OP_MAX(lseek(fd, 0, SEEK_END), 0));
	return fd >= 0 && op_read_at(fd, table.items, table.count, 0) &&
	       memmem(table.items, table.count, function, strlen(function) + 1);
}

/* Offers a module, and finds the function in what was kept of it. */
static void check_kept(struct machine *machine, const char *name, uint64_t start,
		       uint64_t listed_ns, const char *function)
{
	struct op_image known = { .name = name,
				  .kind = OP_IMAGE_MODULE,
				  .id = op_id_from_hash(function, strlen(function)),
				  .start = start,
				  .end = start + 0x100 };
	struct opd_image *module = opd_image_create(&known);

	module->file.start = start;
	module->listed_ns = listed_ns;
	opd_keeper_offer(machine->keeper, &(struct opd_offer){ module, -1, -1 });
	opd_image_unref(module);
	assert_true(is_kept(machine, &known.id, function));
}

TEST(one_reading_of_kallsyms_serves_every_module)
{
	OP_CLEANUP(machine_deinit) struct machine machine;

	machine_init(&machine);
	check_kept(&machine, "disk", 0x8000, 0, "read_block");
	check_kept(&machine, "net", 0x9000, 0, "send_packet");
	assert_int_equal(machine.readings, 1);
}

TEST(a_module_that_was_loaded_again_gets_its_new_symbols)
{
	OP_CLEANUP(machine_deinit) struct machine machine;

	machine_init(&machine);
	check_kept(&machine, "disk", 0x8000, 0, "read_block");
	machine.kallsyms = "8000 t read_sector\t[disk]\n";
	check_kept(&machine, "disk", 0x8000, now_ns(&machine), "read_sector");
}

TEST(the_copy_goes_after_a_flush_that_did_not_need_it)
{
	OP_CLEANUP(machine_deinit) struct machine machine;
	OP_AUTO(op_pack) *pack = op_pack_create();

	machine_init(&machine);
	check_kept(&machine, "disk", 0x8000, 0, "read_block");
	for (int i = 0; i < 2; i++)
		opd_keeper_take_pack(machine.keeper, pack, now_ns(&machine));
	check_kept(&machine, "net", 0x9000, 0, "send_packet");
	assert_int_equal(machine.readings, 2);
}

static struct op_error *fill_up(void *size, int fd)
{
	assert_int_equal(ftruncate(fd, *(off_t *)size), 0);
	return NULL;
}

static void take_pack_with(struct machine *machine, const struct op_image *image, uint64_t offset)
{
	OP_AUTO(op_pack) *pack = op_pack_create();

	op_pack_location(pack, op_pack_image(pack, image), offset);
	opd_keeper_take_pack(machine->keeper, pack, now_ns(machine));
}

TEST(a_table_that_gave_up_its_room_names_the_next_pack_without_another_offer)
{
	struct op_image known = { "kallsyms", .kind = OP_IMAGE_KERNEL,
				  .id = op_id_from_hash("k", 1) };
	struct opd_image *kernel = opd_image_create(&known);
	struct op_id other = op_id_from_hash("other", 5);
	OP_CLEANUP(machine_deinit) struct machine machine;
	OP_AUTO_BUF kallsyms = { 0 };

	machine_init(&machine);
	for (unsigned i = 0; i < 2000; i++)
		op_buf_printf(&kallsyms, "%x T function_%u\n", 0x10000 + i * 0x100, i);
	machine.kallsyms = op_buf_text(&kallsyms);
	opd_keeper_offer(machine.keeper, &(struct opd_offer){ kernel, -1, -1 });
	assert_ok(op_writer_keep(machine.writer, &other, OP_KEPT_BINARY, fill_up,
				 &(off_t){ QUOTA * 3 / 4 }));
	take_pack_with(&machine, &known, 0x10000 + 7 * 0x100);
	assert_true(is_kept(&machine, &known.id, "function_7"));
	assert_false(is_kept(&machine, &known.id, "function_900"));
	take_pack_with(&machine, &known, 0x10000 + 900 * 0x100);
	assert_true(is_kept(&machine, &known.id, "function_7"));
	assert_true(is_kept(&machine, &known.id, "function_900"));
	opd_image_unref(kernel);
}

TEST(a_file_that_was_rewritten_after_its_offer_neither_identifies_nor_names_the_image)
{
	struct opd_image *image =
		opd_image_create(&(struct op_image){ "app", .kind = OP_IMAGE_FILE });
	OP_AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	OP_CLEANUP(machine_deinit) struct machine machine;
	struct stat status;

	machine_init(&machine);
	assert_int_equal(fstat(fd, &status), 0);

	struct opd_offer offer = { image, fd, -1, opd_file_stamp(&status) };

	status.st_mtim.tv_sec--;
	assert_false(opd_image_identify(image, fd, opd_file_stamp(&status)));
	assert_int_equal(opd_image_best(image)->id.size, 0);
	assert_true(opd_image_identify(image, fd, offer.stamp));
	offer.stamp = opd_file_stamp(&status);
	opd_keeper_offer(machine.keeper, &offer);
	assert_int_equal(op_writer_kept_size(machine.writer), 0);
	opd_image_unref(image);
}

static bool count_offer(void *count, const struct opd_offer *offer OP_UNUSED)
{
	return ++*(int *)count;
}

TEST(an_image_that_was_offered_but_never_stored_is_offered_again_after_a_pack_without_it)
{
	struct opd_image *image =
		opd_image_create(&(struct op_image){ "disk", .kind = OP_IMAGE_MODULE });
	int count = 0;
	struct opd_offers offers = { .sink = { count_offer, &count }, .round = 1 };

	opd_offer_kernel_image(&offers, 1, image);
	opd_offer_kernel_image(&offers, 2, image);
	assert_int_equal(count, 1);
	opd_offer_kernel_image(&offers, 3, image);
	assert_int_equal(count, 2);
	opd_image_unref(image);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_reading_of_kallsyms_serves_every_module),
		cmocka_unit_test(a_module_that_was_loaded_again_gets_its_new_symbols),
		cmocka_unit_test(
			a_table_that_gave_up_its_room_names_the_next_pack_without_another_offer),
		cmocka_unit_test(
			a_file_that_was_rewritten_after_its_offer_neither_identifies_nor_names_the_image),
		cmocka_unit_test(
			an_image_that_was_offered_but_never_stored_is_offered_again_after_a_pack_without_it),
		cmocka_unit_test(the_copy_goes_after_a_flush_that_did_not_need_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
