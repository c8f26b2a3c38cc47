/*
 * A session of a chosen size, with stacks, for growth.sh:
 *
 *	growth SESSION SAMPLES IMAGES SYMBOLS_AN_IMAGE DAYS
 *
 * Each day has SAMPLES. Every frame is in a symbol drawn evenly from all of them, which is the
 * worst case: nearly every sample has an address and a stack of its own. Stacks share their outer
 * frames.
 */
#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/elf/symtab.h"
#include "libop/store/history.h"
#include "libop/store/writer.h"

enum { SYMBOL_SIZE = 256, DEPTH = 8, FIRST_DAY = 20000 };

struct size {
	uint32_t samples, images, symbols, days;
};

static void must(struct op_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "growth: %s\n", error->message);
	exit(1);
}

static void write_symbols(const char *session_dir, uint32_t image, uint32_t count)
{
	struct op_id id = op_id_from_hash(&image, sizeof(image));
	char hex[OP_ID_HEX_SIZE], name[32];
	OP_AUTO_FREE char *path =
		op_asprintf("%s/symbols/%s.symbols", session_dir, op_id_format(&id, hex));
	OP_AUTO_CLOSE int fd = creat(path, 0600);
	OP_AUTO_SYMTAB_WRITER writer = { 0 };

	if (fd < 0)
		must(op_error_errno("cannot write %s", path));
	op_symtab_writer_init(&writer, fd, OP_SYMTAB_MAX_SIZE,
			      &(struct op_symtab_header){ id, OP_RICHNESS_FULL + count, true });
	for (uint32_t i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "function_%u", i);
		op_symtab_put_named(&writer,
				    (struct op_symtab_entry){ .address = (uint64_t)i * SYMBOL_SIZE,
							      .size = SYMBOL_SIZE,
							      .kind = OP_SYMTAB_FUNCTION },
				    name);
	}
	must(op_symtab_finish(&writer));
}

static void add_tables(struct op_pack *pack, struct size size)
{
	struct op_segment text = { 0, (uint64_t)size.symbols * SYMBOL_SIZE, 0 };

	op_pack_event(pack, &(struct op_event_info){ .name = "cpu-clock",
						     .count = 1000000,
						     .flags = OP_EVENT_USER | OP_EVENT_CLOCK });
	op_pack_context(pack, &(struct op_context){ "/usr/bin/program", "", "", OP_NOT_SEPARATED,
						    OP_NOT_SEPARATED, OP_NOT_SEPARATED, 0 });
	for (uint32_t i = 0; i < size.images; i++) {
		OP_AUTO_FREE char *name = op_asprintf("/usr/lib/lib%u.so", i);

		op_pack_image(pack,
			      &(struct op_image){ .name = name,
						  .id = op_id_from_hash(&i, sizeof(i)),
						  .build_id = op_id_from_hash(name, strlen(name)),
						  .kind = OP_IMAGE_FILE,
						  .segments = &text,
						  .segment_count = 1 });
	}
}

static uint32_t scatter(uint64_t a, uint64_t b)
{
	return op_table_hash((uint64_t[]){ a, b }, 2 * sizeof(uint64_t));
}

static void add_sample(struct op_pack *pack, struct size size, uint32_t draw)
{
	struct op_count count = { .callers = OP_STACK_ROOT, .samples = 1, .period = 1000000 };

	for (unsigned depth = 0; depth < DEPTH; depth++) {
		uint64_t branch =
			draw & ((UINT64_C(1) << (depth + 1 < DEPTH ? 2 * depth : 32)) - 1);

		if (depth)
			count.callers = op_pack_stack(pack, count.callers, count.location);
		count.location = op_pack_location(pack, scatter(branch, depth) % size.images,
						  scatter(branch, DEPTH + depth) %
							  (size.symbols * SYMBOL_SIZE));
	}
	op_pack_count(pack, &count);
}

static void write_day(struct op_current *current, struct size size, uint64_t day)
{
	struct op_span span = { day * OP_DAY, day * OP_DAY + OP_HOUR };
	OP_CLEANUP(op_draft_deinit) struct op_draft draft = { 0 };
	OP_AUTO(op_pack) *pack = op_pack_create();

	add_tables(pack, size);
	op_pack_window(pack, span);
	op_pack_cover(pack, span);
	op_pack_tally(pack, &(struct op_tally){ 0, 0, OP_RECEIVED, 0, size.samples });
	op_pack_tally(pack, &(struct op_tally){ 0, 0, OP_STORED, 0, size.samples });
	for (uint32_t i = 0; i < size.samples; i++)
		add_sample(pack, size, scatter(day, i));
	must(op_draft_init(&draft, current, current->last_flush + 1, OP_HOUR));
	op_builder_add_pack(draft.builder, pack);
	must(op_draft_publish(&draft, current->last_flush + 1, OP_EPOCH_COARSE));
}

static uint32_t number(const char *text)
{
	uint32_t value = (uint32_t)strtoul(text, NULL, 10);

	if (!value)
		must(op_error_new(EINVAL, "%s is no positive number", text));
	return value;
}

int main(int argc, char **argv)
{
	OP_AUTO(op_writer) *writer = NULL;

	if (argc != 6)
		must(op_error_new(EINVAL, "growth.sh shows how to run this"));
	struct size size = { number(argv[2]), number(argv[3]), number(argv[4]), number(argv[5]) };

	must(op_writer_create(&(struct op_writer_options){ .session_dir = argv[1] }, &writer));
	OP_AUTO_CLOSE int samples_fd = op_folder_open_dir(op_writer_dir_fd(writer), OP_SAMPLES_DIR);
	OP_CLEANUP(op_current_deinit) struct op_current current = { 0 };

	mkdirat(op_writer_dir_fd(writer), "symbols", 0700);
	for (uint32_t image = 0; image < size.images; image++)
		write_symbols(argv[1], image, size.symbols);
	op_current_init(&current, samples_fd, argv[1], (struct op_access){ 0 },
			(struct op_notifier){ 0 });
	mkdirat(samples_fd, OP_CURRENT_SESSION, 0700);
	must(op_current_recover(&current));
	for (uint32_t day = 0; day < size.days; day++)
		write_day(&current, size, FIRST_DAY + day);
	return 0;
}
