/*
 * The history of a busy machine, for month.sh: 64 CPUs at 99 Hz, 200 services and 2,000 images.
 *
 *	month write SESSION DAYS END_SECONDS
 *	month maintain SESSION NOW_SECONDS
 *
 * The first writes DAYS of history up to a midnight, and the kept symbols of each image. A service
 * is like one of five real programs (month_model.h has the measurements and the method), but has
 * a binary and nine libraries of its own. That the n-th service is busy in proportion to 1/n is an
 * assumption. Every window has its full number of samples. The last hour is drawn sample by sample,
 * and goes through the journal; the others draw fewer addresses, and weigh them more.
 *
 * There are no stacks. Reports by image and by symbol never read them, so theirs are the true
 * costs; but a service's session is several times larger, its journal fills sooner, and sealing
 * and merging cost more. report.sh measures the reports that read stacks.
 */
#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/elf/symtab.h"
#include "libop/store/history.h"
#include "libop/store/writer.h"
#include "tests/bench/month_model.h"

enum {
	SAMPLES_A_SECOND = 64 * 99,
	SERVICES = 200,
	OWN_IMAGES = 10,
	IMAGES = SERVICES * OWN_IMAGES,
	/* These two stand in for libraries of the last service. */
	LIBC_IMAGE = IMAGES - 2,
	KERNEL_IMAGE = IMAGES - 1,
	THIN_DRAWS_AN_HOUR = 6000,
	BYTES_A_FUNCTION = 400,
	LEAST_FUNCTION_SIZE = 16,
};

/* The code of one shape: samples fall evenly on its first `hot_size` bytes. */
struct text {
	struct pareto addresses, symbols;
	struct op_segment segment;
	uint64_t hot_size;
};

struct month {
	struct op_image images[IMAGES];
	struct text texts[SHAPES];
	uint64_t seed;
};

/* Nothing here has to outlast a power cut, and 100,000 files would take minutes to sync. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
int __wrap_fsync(int fd);
int __wrap_fsync(int fd OP_UNUSED)
{
	return 0;
}

int __wrap_sync_file_range(int fd, off_t offset, off_t size, unsigned flags);
int __wrap_sync_file_range(int fd OP_UNUSED, off_t offset OP_UNUSED, off_t size OP_UNUSED,
			   unsigned flags OP_UNUSED)
{
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void must(struct op_error *error)
{
	if (!error)
		return;
	fprintf(stderr, "month: %s\n", error->message);
	exit(1);
}

static uint32_t shape_of(uint32_t image)
{
	if (image >= LIBC_IMAGE)
		return image == LIBC_IMAGE ? LIBC : KERNEL;
	return image % OWN_IMAGES ? SMALL_LIBRARY : image / OWN_IMAGES % PROGRAMS;
}

/* A linker's table is in no order of address, so nor is this. */
static void write_symbols(const struct month *month, uint32_t image, const char *session_dir)
{
	const struct op_id *id = &month->images[image].id;
	const struct text *text = &month->texts[shape_of(image)];
	uint32_t count = shapes[shape_of(image)].functions;
	OP_AUTO_FREE uint64_t *starts = op_calloc(count + 1, sizeof(*starts));
	char hex[OP_ID_HEX_SIZE], name[64];
	OP_AUTO_FREE char *path =
		op_asprintf("%s/symbols/%s.symbols", session_dir, op_id_format(id, hex));
	OP_AUTO_CLOSE int fd = creat(path, 0600);
	OP_AUTO_SYMTAB_WRITER writer = { 0 };

	if (fd < 0)
		must(op_error_errno("cannot write %s", path));
	for (uint32_t i = 1; i <= count; i++)
		starts[i] = OP_MAX(
			starts[i - 1] + LEAST_FUNCTION_SIZE,
			(uint64_t)((double)text->hot_size * (1 - pareto_tail(text->symbols, i))));
	starts[count] = OP_MAX(starts[count], text->hot_size);
	op_symtab_writer_init(&writer, fd, OP_SYMTAB_MAX_SIZE,
			      &(struct op_symtab_header){ *id, OP_RICHNESS_FULL + count, true });
	for (uint32_t i = 0; i < count; i++) {
		uint64_t function = i * UINT64_C(1000003) % count;

		snprintf(name, sizeof(name), "function_%u_of_image_%u", (unsigned)function, image);
		op_symtab_put_named(
			&writer,
			(struct op_symtab_entry){
				.address = starts[function],
				.size = (uint32_t)(starts[function + 1] - starts[function]),
				.kind = OP_SYMTAB_FUNCTION },
			name);
	}
	must(op_symtab_finish(&writer));
}

static void make_images(struct month *month, const char *session_dir)
{
	OP_AUTO_FREE char *folder = op_asprintf("%s/symbols", session_dir);

	mkdir(folder, 0700);
	for (size_t i = 0; i < SHAPES; i++) {
		uint64_t size = (uint64_t)shapes[i].functions * BYTES_A_FUNCTION;

		month->texts[i] = (struct text){ pareto_fit(shapes[i].samples, shapes[i].addresses),
						 pareto_fit(shapes[i].addresses, shapes[i].symbols),
						 { 0, 2 * size, 0 },
						 size };
	}
	for (uint32_t i = 0; i < IMAGES; i++) {
		struct op_id id = op_id_from_hash(&i, sizeof(i));

		month->images[i] =
			(struct op_image){ .name = op_asprintf("/usr/lib/lib%u.so", i),
					   .id = id,
					   .build_id = id,
					   .kind = OP_IMAGE_FILE,
					   .segments = &month->texts[shape_of(i)].segment,
					   .segment_count = 1,
					   .address_size = 8 };
		write_symbols(month, i, session_dir);
	}
}

static double draw_share(struct month *month)
{
	month->seed = month->seed * 6364136223846793005U + 1442695040888963407U;
	return (double)(month->seed >> 11) / (double)(UINT64_C(1) << 53);
}

/* Zipf's law: the n-th of `count` things is drawn in proportion to 1/n. */
static uint32_t draw(struct month *month, uint64_t count)
{
	return (uint32_t)exp(draw_share(month) * log((double)count + 1)) - 1;
}

static uint32_t draw_image(struct month *month, uint32_t service)
{
	const double *share = shares[service % PROGRAMS];
	double at = draw_share(month);

	if (at < share[0])
		return service * OWN_IMAGES;
	if (at < share[0] + share[1] + share[2])
		return at < share[0] + share[1] ? KERNEL_IMAGE : LIBC_IMAGE;
	return service * OWN_IMAGES + 1 + draw(month, OWN_IMAGES - 1);
}

static uint64_t draw_offset(struct month *month, uint32_t image)
{
	const struct text *text = &month->texts[shape_of(image)];
	uint64_t rank = (uint64_t)fmin(pareto_rank(text->addresses, 1 - draw_share(month)), 1e15);

	return op_table_hash(&rank, sizeof(rank)) % text->hot_size;
}

static struct op_pack *pack_create(const struct month *month)
{
	struct op_pack *pack = op_pack_create();

	op_pack_event(pack, &(struct op_event_info){ .name = "cpu-clock",
						     .frequency_hz = 99,
						     .flags = OP_EVENT_USER | OP_EVENT_CLOCK });
	op_pack_set_fact(pack, OP_FACT_CPU_COUNT, "64");
	for (uint32_t i = 0; i < IMAGES; i++)
		op_pack_image(pack, &month->images[i]);
	for (uint32_t i = 0; i < SERVICES; i++) {
		OP_AUTO_FREE char *name = op_asprintf("/usr/sbin/service%u", i);
		OP_AUTO_FREE char *cgroup = op_asprintf("/system.slice/service%u.service", i);

		op_pack_context(pack, &(struct op_context){ name, cgroup, op_basename(name),
							    OP_NOT_SEPARATED, OP_NOT_SEPARATED,
							    OP_NOT_SEPARATED, 0 });
	}
	return pack;
}

static void add_window(struct month *month, struct op_pack *pack, uint64_t start_wall_ns,
		       uint64_t length_ns, uint64_t draws)
{
	struct op_span span = { start_wall_ns, start_wall_ns + length_ns };
	uint64_t samples = SAMPLES_A_SECOND * (length_ns / OP_SECOND);
	struct op_count count = { .window = op_pack_window(pack, span),
				  .callers = OP_STACK_UNRECORDED };

	op_pack_cover(pack, span);
	op_pack_tally(pack, &(struct op_tally){ count.window, 0, OP_RECEIVED, 0, samples });
	op_pack_tally(pack, &(struct op_tally){ count.window, 0, OP_STORED, 0, samples });
	for (uint64_t i = 0; i < draws; i++) {
		/* A few draws take each image in turn, so that all of them are in every epoch. */
		bool in_turn = i < IMAGES && draws < samples;
		uint32_t service = in_turn ? (uint32_t)i / OWN_IMAGES : draw(month, SERVICES);
		uint32_t image = in_turn ? (uint32_t)i : draw_image(month, service);

		count.context = service;
		count.location = op_pack_location(pack, image, draw_offset(month, image));
		count.samples = samples / draws + (i < samples % draws);
		count.period = count.samples * (OP_SECOND / 99);
		op_pack_count(pack, &count);
	}
}

static void write_epoch(struct month *month, struct op_current *current, uint64_t start_wall_ns,
			uint64_t length_ns)
{
	bool merged = length_ns == OP_DAY;
	uint64_t grain_ns = merged ? OP_HOUR : OP_MINUTE;
	OP_CLEANUP(op_draft_deinit) struct op_draft draft = { 0 };
	OP_AUTO(op_pack) *pack = pack_create(month);

	for (uint64_t at = 0; at < length_ns; at += grain_ns)
		add_window(month, pack, start_wall_ns + at, grain_ns,
			   merged ? THIN_DRAWS_AN_HOUR : THIN_DRAWS_AN_HOUR / 2);
	must(op_draft_init(&draft, current, current->last_flush + 1, grain_ns));
	op_builder_add_pack(draft.builder, pack);
	must(op_draft_publish(&draft, current->last_flush + length_ns / (10 * OP_SECOND),
			      merged ? OP_EPOCH_COARSE : OP_EPOCH_SEALED));
}

static void write_month(struct month *month, struct op_writer *writer, const char *session_dir,
			uint64_t days, uint64_t end_wall_ns)
{
	OP_AUTO_CLOSE int samples_fd = op_folder_open_dir(op_writer_dir_fd(writer), OP_SAMPLES_DIR);
	OP_CLEANUP(op_current_deinit) struct op_current current = { 0 };
	uint64_t at = end_wall_ns - days * OP_DAY;

	op_current_init(&current, samples_fd, session_dir, (struct op_access){ 0 },
			(struct op_notifier){ 0 });
	mkdirat(samples_fd, OP_CURRENT_SESSION, 0700);
	must(op_current_recover(&current));
	for (; at < end_wall_ns - OP_DAY; at += OP_DAY)
		write_epoch(month, &current, at, OP_DAY);
	for (; at < end_wall_ns - OP_HOUR; at += OP_HOUR)
		write_epoch(month, &current, at, OP_HOUR);
	for (; at < end_wall_ns; at += 10 * OP_SECOND) {
		OP_AUTO(op_pack) *pack = pack_create(month);

		add_window(month, pack, at, 10 * OP_SECOND, UINT64_C(10) * SAMPLES_A_SECOND);
		must(op_current_append(&current, pack));
		if (current.journal.size > OP_MAX_JOURNAL_SIZE)
			must(op_current_seal(&current));
	}
}

int main(int argc, char **argv)
{
	bool writes = argc == 5 && !strcmp(argv[1], "write");
	OP_AUTO(op_writer) *writer = NULL;

	if (!writes && (argc != 4 || strcmp(argv[1], "maintain") != 0))
		must(op_error_new(EINVAL, "month.sh shows how to run this"));
	uint64_t wall_ns = strtoull(argv[argc - 1], NULL, 10) * OP_SECOND;

	must(op_writer_create(&(struct op_writer_options){ .session_dir = argv[2] }, &writer));
	if (writes) {
		static struct month month;

		make_images(&month, argv[2]);
		write_month(&month, writer, argv[2], strtoull(argv[3], NULL, 10), wall_ns);
	}
	/* A merge takes several flushes, and waits for a day to be seen to pass. */
	for (int flush = 0; !writes && flush < 100; flush++)
		must(op_writer_maintain(writer, (struct op_now){ wall_ns, flush ? OP_DAY : 0, 1 }));
	return 0;
}
