/* Annotation of code that only a pack or a kernel holds, and the parts that it is made of. */
#include "libpp/annotate/annotate.h"

#include <inttypes.h>

#include "libop/base/file.h"
#include "libpp/annotate/disassembler.h"
#include "libpp/annotate/tree.h"
#include "libpp/symbol/binary.h"
#include "tests/unit/test.h"

#define SLIDE UINT64_C(0xffffffff80000000)

struct scene {
	struct op_pack *pack;
	struct pp_options options;
	struct pp_annotator_options extra;
	struct pp_profile *profile;
	struct pp_annotator *annotator;
	struct pp_annotations *all;
};

static void scene_deinit(struct scene *scene)
{
	pp_annotations_destroy(scene->all);
	pp_annotator_destroy(scene->annotator);
	pp_profile_destroy(scene->profile);
	op_pack_destroy(scene->pack);
}
#define AUTO_SCENE OP_CLEANUP(scene_deinit) struct scene

static struct scene scene_on(const char *arch)
{
	struct scene scene = { .pack = op_pack_create() };

	if (arch)
		op_pack_set_fact(scene.pack, OP_FACT_ARCH, arch);
	op_pack_window(scene.pack, (struct op_span){ 1, 2 });
	op_pack_event(scene.pack, &(struct op_event_info){ .name = "cycles", .count = 1 });
	op_pack_context(scene.pack, &(struct op_context){ .application = "/bin/app" });
	return scene;
}

static void sample(struct scene *scene, uint32_t image, uint64_t offset, uint64_t samples)
{
	op_pack_count(scene->pack,
		      &(struct op_count){ .location = op_pack_location(scene->pack, image, offset),
					  .callers = OP_STACK_UNRECORDED,
					  .samples = samples,
					  .period = samples });
}

static void annotate_all(struct scene *scene)
{
	OP_AUTO_FREE struct op_u32_vec functions = { 0 };

	assert_ok(pp_profile_from_pack(scene->pack, &(struct pp_spec){ 0 }, &scene->options,
				       &scene->profile));
	if (!scene->profile)
		abort();
	scene->annotator = pp_annotator_create(scene->profile, &scene->options, &scene->extra);
	for (uint32_t id = 0; id < scene->profile->names->functions.count; id++)
		op_vec_push(&functions, id);
	scene->all = pp_annotations_create(scene->annotator, &functions, PP_ANNOTATE_ALL);
}

/* `expected` has "ADDRESS=SAMPLES" for each instruction, with a "?" after those without code. */
static void assert_listing(const struct pp_annotation *annotation, const char *expected)
{
	OP_AUTO_BUF text = { 0 };

	op_for_each (instruction, &annotation->instructions)
		op_buf_printf(&text, "%s%" PRIx64 "=%" PRIu64 "%s", text.count ? " " : "",
			      instruction->vma,
			      instruction->amounts ? instruction->amounts->samples : 0,
			      instruction->text ? "" : "?");
	assert_string_equal(op_buf_text(&text), expected);
}

#ifdef __aarch64__
#define FOREIGN "x86_64"
/* nop; subs x0, x0, #1; b.ne back to the subs; ret */
static const uint8_t loop[] = { 0x1f, 0x20, 0x03, 0xd5, 0x00, 0x04, 0x00, 0xf1,
				0xe1, 0xff, 0xff, 0x54, 0xc0, 0x03, 0x5f, 0xd6 };
#else
#define FOREIGN "s390x"
/* The same, in instructions of four bytes each. */
static const uint8_t loop[] = { 0x0f, 0x1f, 0x40, 0x00, 0x48, 0x83, 0xef, 0x01,
				0x3e, 0x3e, 0x75, 0xf8, 0x3e, 0x3e, 0x3e, 0xc3 };
#endif

static uint32_t add_region(struct scene *scene)
{
	return op_pack_image(scene->pack, &(struct op_image){ .name = "anon",
							      .id = op_id_from_hash("1", 1),
							      .start = 0x1000,
							      .end = 0x9000,
							      .kind = OP_IMAGE_ANON });
}

static void add_loop(struct scene *scene, uint32_t image, const char *name, uint64_t offset)
{
	op_pack_symbol(scene->pack, &(struct op_symbol){ name, offset, image, sizeof(loop), loop });
}

static void each_compilation_keeps_its_own_samples(void **state OP_UNUSED)
{
	AUTO_SCENE scene = scene_on(NULL);
	uint32_t image = add_region(&scene);

	add_loop(&scene, image, "hot", 0);
	add_loop(&scene, image, "hot", 0x100);
	sample(&scene, image, 4, 3);
	sample(&scene, image, 0x108, 5);
	annotate_all(&scene);
	assert_int_equal(scene.all->list.count, 2);
	assert_listing(&scene.all->list.items[0], "1000=0 1004=3 1008=0 100c=0");
	assert_listing(&scene.all->list.items[1], "1100=0 1104=0 1108=5 110c=0");

	const struct pp_instruction *jump = &scene.all->list.items[1].instructions.items[2];

	assert_int_equal(jump->target, 1);
	assert_non_null(strstr(jump->text, "1104 <hot+0x4>"));
}

static void saved_code_is_shown_from_the_top_of_its_loop(void **state OP_UNUSED)
{
	AUTO_SCENE scene = scene_on(NULL);
	uint32_t image = add_region(&scene);

	add_loop(&scene, image, "", 0);
	sample(&scene, image, 8, 7);
	sample(&scene, image, 0x2000, 2);
	annotate_all(&scene);
	assert_listing(scene.all->list.items, "1004=0 1008=7 100c=0 3000=2?");
	assert_non_null(strstr(scene.all->list.items->code_problem, "--keep-code missed some"));
}

static void code_that_was_never_saved_says_how_to_save_it(void **state OP_UNUSED)
{
	AUTO_SCENE scene = scene_on(NULL);

	sample(&scene, add_region(&scene), 8, 7);
	annotate_all(&scene);
	assert_listing(scene.all->list.items, "1008=7?");
	assert_non_null(strstr(scene.all->list.items->code_problem, "record with --keep-code"));
}

static void a_lacking_architecture_is_named(void **state OP_UNUSED)
{
	OP_AUTO(pp_disassembler) *disassembler = NULL;
	OP_AUTO(op_error) *error =
		pp_disassembler_create(pp_architecture_named(FOREIGN), NULL, &disassembler);
	AUTO_SCENE scene = scene_on(error ? FOREIGN : "vax");
	uint32_t image = add_region(&scene);

	add_loop(&scene, image, "hot", 0);
	sample(&scene, image, 4, 3);
	annotate_all(&scene);
	assert_listing(scene.all->list.items, "1004=3?");
	assert_non_null(strstr(scene.all->list.items->code_problem,
			       error ? "cannot disassemble " FOREIGN : "cannot be disassembled"));
}

/* This program stands in for a kernel. */
static uint64_t link_address_of(struct pp_binary *binary, const char *name)
{
	op_for_each (symbol, pp_binary_symbols(binary))
		if (symbol->raw_name && !strcmp(symbol->raw_name, name))
			return symbol->vma;
	return 0;
}

static uint32_t add_boot(struct scene *scene, struct pp_binary *self, const char *boot,
			 uint64_t slide)
{
	return op_pack_image(
		scene->pack,
		&(struct op_image){ .name = OP_KERNEL_NAME,
				    .id = op_id_from_hash(boot, strlen(boot)),
				    .kind = OP_IMAGE_KERNEL,
				    .build_id = pp_binary_image(self)->build_id,
				    .anchor = "main",
				    .anchor_addr = link_address_of(self, "main") + slide });
}

static void vmlinux_serves_every_boot(void **state OP_UNUSED)
{
	AUTO_SCENE scene = scene_on(NULL);
	OP_AUTO(pp_binary) *self = NULL;

	assert_ok(pp_binary_open("/proc/self/exe", NULL, &self));
	uint64_t start = link_address_of(self, "pp_path_tidy");

	scene.options.names.search.vmlinux = "/proc/self/exe";
	sample(&scene, add_boot(&scene, self, "one", SLIDE), SLIDE + start, 3);
	sample(&scene, add_boot(&scene, self, "two", SLIDE + 4096), SLIDE + 4096 + start, 4);
	annotate_all(&scene);

	const struct pp_annotation *annotation = scene.all->list.items;
	bool names_a_call = false;

	assert_null(annotation->code_problem);
	assert_int_equal(annotation->instructions.items->vma, SLIDE + start);
	assert_int_equal(annotation->instructions.items->amounts->samples, 7);
	op_for_each (instruction, &annotation->instructions)
		names_a_call |= strstr(instruction->text, "<op_buf_append>") != NULL;
	assert_true(names_a_call);
}

static void kcore_serves_only_this_boot(void **state OP_UNUSED)
{
	OP_AUTO_FREE char *boot = op_file_read_value(AT_FDCWD, "/proc/sys/kernel/random/boot_id");
	OP_AUTO(pp_binary) *self = NULL;

	assert_non_null(boot);
	assert_ok(pp_binary_open("/proc/self/exe", NULL, &self));
	for (int is_this_boot = 0; is_this_boot < 2; is_this_boot++) {
		AUTO_SCENE scene = scene_on(NULL);

		scene.extra.kcore = "/proc/self/exe";
		sample(&scene, add_boot(&scene, self, is_this_boot ? boot : "other", 0),
		       link_address_of(self, "main"), 1);
		annotate_all(&scene);

		const struct pp_annotation *annotation = scene.all->list.items;

		assert_int_equal(annotation->instructions.items->text != NULL, is_this_boot);
		assert_true(is_this_boot || strstr(annotation->code_problem, "not of the boot"));
	}
}

static void paths_stay_inside_a_tree(void **state OP_UNUSED)
{
	static const char *const cases[][3] = {
		{ "/a/./b//c.c", "/a/b/c.c", "a/b/c.c" },
		{ "/a/../../../etc/x", "/etc/x", "etc/x" },
		{ "../../a/../b", "../../b", "b" },
		{ "./a/..", ".", "" },
		{ "a/.../..b", "a/.../..b", "a/.../..b" },
	};

	for (size_t i = 0; i < OP_ARRAY_SIZE(cases); i++) {
		OP_AUTO_FREE char *tidy = pp_path_tidy(cases[i][0]);
		OP_AUTO_FREE char *place = pp_path_in_tree(cases[i][0]);

		assert_string_equal(tidy, cases[i][1]);
		assert_string_equal(place, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_compilation_keeps_its_own_samples),
		cmocka_unit_test(saved_code_is_shown_from_the_top_of_its_loop),
		cmocka_unit_test(code_that_was_never_saved_says_how_to_save_it),
		cmocka_unit_test(a_lacking_architecture_is_named),
		cmocka_unit_test(vmlinux_serves_every_boot),
		cmocka_unit_test(kcore_serves_only_this_boot),
		cmocka_unit_test(paths_stay_inside_a_tree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
