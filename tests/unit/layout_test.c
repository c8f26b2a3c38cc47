/* Moving the fields of a BPF object's structures to where a kernel has them. */
#include "daemon/source/bpf/layout.h"

#include <sys/mman.h>

#include "libop/base/file.h"
#include "tests/unit/test.h"

enum { INT = 1, LONG, TASK, ABSENT = -1 };

static struct btf *numbers(void)
{
	struct btf *btf = btf__new_empty();

	btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	btf__add_int(btf, "long", 8, BTF_INT_SIGNED);
	return btf;
}

/* struct task { int pid; long state; }, as a program declares it. */
static struct btf *own_types(void)
{
	struct btf *btf = numbers();

	btf__add_struct(btf, "task", 16);
	btf__add_field(btf, "pid", INT, 0, 0);
	btf__add_field(btf, "state", LONG, 64, 0);
	return btf;
}

/* Takes `kernel`. Its last `lost` bytes are left out. */
static struct btf *lay_out_cut(struct btf *kernel, uint32_t lost)
{
	OP_AUTO_CLOSE int fd = memfd_create("btf", MFD_CLOEXEC);
	struct btf *own = own_types();
	uint32_t size;
	const void *bytes = btf__raw_data(kernel, &size);
	struct btf *layout = op_write_all(fd, bytes, size - lost) ? opd_btf_lay_out(own, fd) : NULL;

	btf__free(kernel);
	btf__free(own);
	return layout;
}

static int offset_of(const struct btf *layout, const char *name)
{
	const struct btf_type *task = btf__type_by_id(layout, TASK);

	for (int i = 0; i < btf_vlen(task); i++)
		if (!strcmp(btf__name_by_offset(layout, btf_members(task)[i].name_off), name))
			return (int)btf_member_bit_offset(task, (uint32_t)i) / 8;
	return ABSENT;
}

static void check_offsets(struct btf *kernel, int pid, int state)
{
	struct btf *layout = lay_out_cut(kernel, 0);

	assert_non_null(layout);
	assert_int_equal(offset_of(layout, "pid"), pid);
	assert_int_equal(offset_of(layout, "state"), state);
	btf__free(layout);
}

TEST(a_field_is_found_behind_a_typedef_and_within_unnamed_members)
{
	struct btf *kernel = numbers();
	int pid_type = btf__add_typedef(kernel, "pid_t", btf__add_const(kernel, INT));
	int inner = btf__add_struct(kernel, NULL, 16);

	btf__add_field(kernel, "flags", LONG, 0, 0);
	btf__add_field(kernel, "state", LONG, 64, 0);

	int outer = btf__add_union(kernel, NULL, 16);

	btf__add_field(kernel, NULL, inner, 0, 0);
	btf__add_struct(kernel, "task", 4096);
	btf__add_field(kernel, NULL, outer, 8 * 128, 0);
	btf__add_field(kernel, "bit", INT, 8 * 512, 1);
	btf__add_field(kernel, "pid", pid_type, 8 * 1000, 0);
	check_offsets(kernel, 1000, 136);
}

TEST(a_field_that_is_missing_or_of_another_size_has_no_place)
{
	struct btf *kernel = numbers();

	btf__add_struct(kernel, "task", 16);
	btf__add_field(kernel, "state", INT, 32, 0);
	check_offsets(kernel, ABSENT, ABSENT);
}

TEST(a_bitfield_has_no_place)
{
	struct btf *kernel = numbers();

	btf__add_struct(kernel, "task", 32);
	btf__add_field(kernel, "pid", INT, 64, 22);
	btf__add_field(kernel, "state", LONG, 128, 0);
	check_offsets(kernel, ABSENT, 16);
}

TEST(of_two_structures_with_one_name_neither_is_chosen)
{
	struct btf *kernel = numbers();

	for (int i = 0; i < 2; i++) {
		btf__add_struct(kernel, "task", 32);
		btf__add_field(kernel, "pid", INT, 32 * (uint32_t)i, 0);
	}
	check_offsets(kernel, ABSENT, ABSENT);
}

TEST(a_structure_that_holds_itself_is_searched_only_so_far)
{
	struct btf *kernel = numbers();
	int task = btf__add_struct(kernel, "task", 32);

	for (int i = 0; i < 100; i++)
		btf__add_field(kernel, NULL, task, 0, 0);
	check_offsets(kernel, ABSENT, ABSENT);
}

TEST(types_that_are_cut_short_give_no_layout)
{
	assert_null(lay_out_cut(own_types(), 8));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_field_is_found_behind_a_typedef_and_within_unnamed_members),
		cmocka_unit_test(a_field_that_is_missing_or_of_another_size_has_no_place),
		cmocka_unit_test(a_bitfield_has_no_place),
		cmocka_unit_test(of_two_structures_with_one_name_neither_is_chosen),
		cmocka_unit_test(a_structure_that_holds_itself_is_searched_only_so_far),
		cmocka_unit_test(types_that_are_cut_short_give_no_layout),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
