/* Keeping the symbols of modules, from a made-up kallsyms. */
#include "daemon/collect/keeper.h"

#include <sys/mman.h>

#include "libop/base/file.h"
#include "libop/store/writer.h"
#include "tests/unit/test.h"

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
	machine->keeper = opd_keeper_create(
		&(struct opd_keeper_options){ machine->writer, .host = &machine->host });
}

static void machine_deinit(struct machine *machine)
{
	opd_keeper_destroy(machine->keeper);
	op_writer_destroy(machine->writer);
	test_dir_remove(&machine->dir);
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
	OP_AUTO_BUF table = { 0 };

	module->file.start = start;
	module->listed_ns = listed_ns;
	opd_keeper_offer(machine->keeper, module, -1, -1);
	opd_image_unref(module);

	OP_AUTO_CLOSE int fd = op_kept_open(machine->writer, &known.id, OP_KEPT_SYMBOLS);

	op_buf_extend(&table, (size_t)OP_MAX(lseek(fd, 0, SEEK_END), 0));
	assert_true(op_read_at(fd, table.items, table.count, 0));
	assert_non_null(memmem(table.items, table.count, function, strlen(function) + 1));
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_reading_of_kallsyms_serves_every_module),
		cmocka_unit_test(a_module_that_was_loaded_again_gets_its_new_symbols),
		cmocka_unit_test(the_copy_goes_after_a_flush_that_did_not_need_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
