#include "daemon/frames/jit/file.h"

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"

enum { CHUNK_SIZE = 64 * 1024, END_SIZE = 256, STDIO_BLOCK_SIZE = 4096 };

#define MAX_FILE_SIZE (UINT64_C(16) << 30)
/* A file's times come from a clock that is up to one tick behind. */
#define FILE_CLOCK_TICK_NS (10 * OP_MILLISECOND)

struct opd_jit_file *opd_jit_file_create(const struct opd_host *host,
					 const struct opd_jit_format *format, int fd,
					 const char *path)
{
	struct opd_jit_file *file = op_new(struct opd_jit_file);
	struct stat status;

	file->host = host;
	file->format = format;
	file->fd = fd;
	file->replaced_fd = -1;
	file->path = op_strdup(path);
	file->inode = host->stat_file(host->context, fd, &status, NULL) ? status.st_ino : 0;
	return file;
}

struct opd_jit_file *opd_jit_file_copy(const struct opd_jit_file *file)
{
	int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return NULL;

	struct opd_jit_file *copy = op_memdup(file, sizeof(*file));

	copy->fd = fd;
	copy->replaced_fd = fcntl(file->replaced_fd, F_DUPFD_CLOEXEC, 0);
	copy->path = op_strdup(file->path);
	copy->codes.items =
		op_memdup(file->codes.items, file->codes.count * sizeof(*file->codes.items));
	copy->codes.capacity = file->codes.count;
	return copy;
}

void opd_jit_file_destroy(struct opd_jit_file *file)
{
	if (!file)
		return;
	op_cleanup_close(&file->fd);
	op_cleanup_close(&file->replaced_fd);
	op_vec_deinit(&file->codes);
	free(file->path);
	free(file);
}

void opd_jit_details_deinit(struct opd_jit_details *details)
{
	op_vec_deinit(&details->name);
	op_vec_deinit(&details->code);
	op_vec_deinit(&details->lines);
	op_interner_deinit(&details->files);
}

void opd_jit_file_add(struct opd_jit_file *file, struct opd_jit_code code, uint64_t time_ns)
{
	if (!code.size || code.start + code.size < code.start)
		return;
	code.possible_ns = time_ns ? time_ns : OP_MIN(file->known_until_ns, file->written_ns);
	code.certain_ns = time_ns ? time_ns : file->written_ns;
	code.serial = ++file->last_serial;
	op_vec_push(&file->codes, code);
}

/* One that was killed with a buffer unwritten leaves whole blocks, and most likely half a name. */
bool opd_jit_file_ends_after(const struct opd_jit_file *file, size_t size)
{
	return file->writer_has_ended && file->offset + size == file->size &&
	       file->size % STDIO_BLOCK_SIZE;
}

static uint64_t hash_ends(const struct opd_jit_file *file)
{
	size_t size = (size_t)OP_MIN(file->offset, END_SIZE);
	uint8_t ends[2 * END_SIZE];

	return op_read_at(file->fd, ends, size, 0) &&
			       op_read_at(file->fd, ends + size, size, file->offset - size) ?
		       op_hash64(ends, 2 * size) :
		       0;
}

/*
 * Some JITs write the whole file again each time that they are asked for it. What is new in it may
 * have come at any time since the last writing. What was there stays, since it tells that earlier
 * samples are not of the new code.
 */
static void restart(struct opd_jit_file *file)
{
	file->known_until_ns = OP_MIN(file->known_until_ns, file->written_ns);
	file->offset = 0;
	file->is_skipping = false;
}

void opd_jit_file_take_over(struct opd_jit_file *file, struct opd_jit_file *successor)
{
	op_cleanup_close(&file->replaced_fd);
	file->replaced_fd = file->fd;
	file->fd = op_steal_fd(&successor->fd);
	file->inode = successor->inode;
	file->is_abandoned = false;
	opd_jit_file_destroy(successor);
	restart(file);
}

static void read_entries(struct opd_jit_file *file, size_t budget)
{
	OP_AUTO_FREE uint8_t *chunk = op_malloc(CHUNK_SIZE);

	file->search_budget = budget;
	for (size_t spent = 0; spent < budget && file->offset < file->size && !file->is_abandoned &&
			       file->search_budget;) {
		size_t size = (size_t)OP_MIN(file->size - file->offset, CHUNK_SIZE);

		if (!op_read_at(file->fd, chunk, size, file->offset))
			return;

		uint64_t taken = file->format->parse(file, chunk, size);

		if (!taken)
			return;
		file->offset += taken;
		spent += size;
	}
}

void opd_jit_file_follow(struct opd_jit_file *file, struct opd_jit_clock clock, size_t budget)
{
	struct stat status;
	uint64_t birth_wall_ns = 0;

	if (file->is_abandoned || !file->host->stat_file(file->host->context, file->fd, &status,
							 file->written_ns ? NULL : &birth_wall_ns))
		return;

	uint64_t size = (uint64_t)status.st_size;
	uint64_t age_ns =
		clock.now_ns + (uint64_t)clock.wall_offset_ns - op_timespec_ns(status.st_ctim);

	if (size > MAX_FILE_SIZE) {
		file->complaint = "it is larger than 16 GiB";
		file->is_abandoned = true;
		return;
	}
	if (birth_wall_ns && birth_wall_ns - (uint64_t)clock.wall_offset_ns <= clock.now_ns)
		file->created_ns = birth_wall_ns - (uint64_t)clock.wall_offset_ns;
	if (file->offset && (size < file->size || hash_ends(file) != file->ends_hash))
		restart(file);
	file->size = size;
	/*
	 * The ctime, which its owner cannot set. After a step of the clock, only "by now" is sure.
	 */
	file->written_ns = clock.now_ns;
	if (age_ns > FILE_CLOCK_TICK_NS && age_ns < clock.now_ns &&
	    clock.now_ns - age_ns + FILE_CLOCK_TICK_NS >= file->known_until_ns)
		file->written_ns -= age_ns - FILE_CLOCK_TICK_NS;
	if (file->offset < size) {
		read_entries(file, budget);
		file->ends_hash = hash_ends(file);
	}
	/* A writer that buffers leaves nothing, or whole blocks, and most likely half an entry. */
	if (file->offset == size && size % STDIO_BLOCK_SIZE)
		file->known_until_ns = clock.now_ns;
	else if (file->has_times && file->codes.count)
		file->known_until_ns = OP_MAX(file->known_until_ns,
					      file->codes.items[file->codes.count - 1].certain_ns);
}

bool opd_jit_file_fetch(const struct opd_jit_file *file, const struct opd_jit_code *code,
			struct opd_jit_details *ret)
{
	struct opd_jit_file replaced = *file;

	replaced.fd = file->replaced_fd;
	return file->format->fetch(file, code, ret) ||
	       (replaced.fd >= 0 && file->format->fetch(&replaced, code, ret));
}

static int compare_starts(const void *a, const void *b)
{
	const struct opd_jit_code *left = a, *right = b;

	return left->start != right->start ? OP_COMPARE(left->start, right->start) :
					     OP_COMPARE(left->serial, right->serial);
}

static int compare_serials(const void *a, const void *b)
{
	return OP_COMPARE(((const struct opd_jit_code *)a)->serial,
			  ((const struct opd_jit_code *)b)->serial);
}

static bool replaces(const struct opd_jit_code *newer, const struct opd_jit_code *older,
		     uint64_t time_ns)
{
	return newer->serial > older->serial && newer->certain_ns <= time_ns &&
	       (!newer->is_of_fork || older->is_of_fork) && newer->start <= older->start &&
	       newer->start + newer->size >= older->start + older->size;
}

void opd_jit_file_prune(struct opd_jit_file *file, uint64_t time_ns, size_t limit)
{
	struct opd_jit_code *codes = file->codes.items;
	size_t count = file->codes.count, kept = 0;
	uint64_t reach = 0; /* the furthest end of those that are kept */

	op_vec_sort(&file->codes, compare_starts);
	/*
	 * Only what is wholly covered may go: otherwise something still older would show through.
	 */
	for (size_t i = 0; i < count; i++) {
		const struct opd_jit_code *code = &codes[i],
					  *next = i + 1 < count ? code + 1 : NULL;
		bool hides_nothing = code->file_offset == OPD_JIT_GONE &&
				     code->certain_ns <= time_ns && reach <= code->start &&
				     (!next || next->start - code->start >= code->size);

		if (hides_nothing || (next && replaces(next, code, time_ns)) ||
		    (kept && replaces(&codes[kept - 1], code, time_ns)))
			continue;
		reach = OP_MAX(reach, code->start + code->size);
		codes[kept++] = *code;
	}
	file->pruned_count = OP_MIN(kept, limit);
	file->codes.count = kept;
	op_vec_sort(&file->codes, compare_serials);
	if (kept <= limit)
		return;
	op_vec_splice(&file->codes, 0, kept - limit, 0);
	file->codes.items = op_realloc(file->codes.items, limit, sizeof(*codes));
	file->codes.capacity = limit;
	file->complaint = "it has more functions than can be held, so the oldest lose their names";
}
