/*
 * The history of a busy machine, for month.sh: 64 CPUs at 99 Hz, 200 services and 2,000 images.
 *
 *	month write SESSION LARGE.so SMALL.so FOLDER DAYS END_SECONDS
 *	month maintain SESSION NOW_SECONDS
 *
 * The first copies the two libraries into FOLDER under 2,000 build-ids, and writes DAYS of history
 * up to a midnight. Every window has its full number of samples. The last hour is drawn sample by
 * sample, and goes through the journal; the others draw fewer addresses, and weigh them more.
 */
#include <elf.h>
#include <math.h>
#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/store/history.h"
#include "libop/store/writer.h"

enum {
	SAMPLES_A_SECOND = 64 * 99,
	IMAGES = 2000,
	LARGE_IMAGES = 20, /* which every service uses */
	SERVICES = 200,
	OWN_IMAGES = 10,
	THIN_DRAWS_AN_HOUR = 6000,
};

/* What month.sh links the libraries with. */
#define BUILD_ID "oplens month bench.."

struct month {
	struct op_image images[IMAGES];
	struct op_segment segments[2];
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

static struct op_segment text_of(const struct op_buf *file)
{
	const Elf64_Ehdr *header = (const void *)file->items;
	const Elf64_Phdr *segment = (const void *)(file->items + header->e_phoff);

	while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
		segment++;
	return (struct op_segment){ segment->p_offset, segment->p_filesz, segment->p_vaddr };
}

static void make_images(struct month *month, char **libraries, const char *folder)
{
	for (uint32_t size = 0; size < 2; size++) {
		OP_AUTO_BUF file = { 0 };

		must(op_file_read(AT_FDCWD, libraries[size], 1 << 26, &file));
		uint8_t *id = memmem(file.items, file.count, BUILD_ID, 20);

		month->segments[size] = text_of(&file);
		for (uint32_t i = size ? LARGE_IMAGES : 0; i < (size ? IMAGES : LARGE_IMAGES);
		     i++) {
			struct op_image *image = &month->images[i];

			memcpy(id, op_id_from_hash(&i, sizeof(i)).bytes, 16);
			*image = (struct op_image){ .name = op_asprintf("%s/lib%u.so", folder, i),
						    .id = op_id_from_bytes(id, 20),
						    .build_id = op_id_from_bytes(id, 20),
						    .kind = OP_IMAGE_FILE,
						    .segments = &month->segments[size],
						    .segment_count = 1,
						    .address_size = 8 };
			OP_AUTO_CLOSE int fd = creat(image->name, 0644);

			if (fd < 0 || !op_write_all(fd, file.items, file.count))
				must(op_error_errno("cannot write %s", image->name));
		}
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

/* In proportion to n^-1.5: the number of addresses grows as that of samples to the power 2/3. */
static uint32_t draw_steeply(struct month *month, uint64_t count)
{
	double root = 1 - draw_share(month) * (1 - 1 / sqrt((double)count + 1));

	return (uint32_t)(1 / (root * root)) - 1;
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

/* Half of a service's time is in the large images, and half in its own. */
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
		uint32_t image = in_turn ? (uint32_t)i :
				 i % 2	 ? draw(month, LARGE_IMAGES) :
					   service * OWN_IMAGES + draw(month, OWN_IMAGES);
		const struct op_segment *text = month->images[image].segments;
		uint64_t instructions = text->file_size / 4;
		uint64_t instruction =
			draw_steeply(month, instructions) * UINT64_C(7919) % instructions;

		count.context = service;
		count.location = op_pack_location(pack, image, text->file_offset + 4 * instruction);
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
	must(op_draft_publish(&draft, current->last_flush + length_ns / (10 * OP_SECOND), merged));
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
	bool writes = argc == 8 && !strcmp(argv[1], "write");
	OP_AUTO(op_writer) *writer = NULL;

	if (!writes && (argc != 4 || strcmp(argv[1], "maintain") != 0))
		must(op_error_new(EINVAL, "month.sh shows how to run this"));
	uint64_t wall_ns = strtoull(argv[argc - 1], NULL, 10) * OP_SECOND;

	must(op_writer_create(&(struct op_writer_options){ .session_dir = argv[2] }, &writer));
	if (writes) {
		static struct month month;

		make_images(&month, argv + 3, argv[5]);
		write_month(&month, writer, argv[2], strtoull(argv[6], NULL, 10), wall_ns);
	}
	/* A merge takes several flushes. */
	for (int flush = 0; !writes && flush < 100; flush++)
		must(op_writer_maintain(writer, wall_ns));
	return 0;
}
