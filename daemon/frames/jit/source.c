#include "daemon/frames/jit/source.h"

#include <sys/stat.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"

enum { CHUNK_SIZE = 64 * 1024, HEAD_SIZE = 256, STDIO_BLOCK_SIZE = 4096 };

#define MAX_FILE_SIZE (UINT64_C(16) << 30)
/* A file's times come from a clock that is up to one tick behind. */
#define FILE_CLOCK_TICK_NS (10 * OP_MILLISECOND)

struct opd_jit_source *opd_jit_source_create(const struct opd_jit_format *format, int fd,
					     const char *path)
{
	struct opd_jit_source *source = op_new(struct opd_jit_source);
	struct stat status;

	source->format = format;
	source->fd = fd;
	source->path = op_strdup(path);
	source->inode = fstat(fd, &status) == 0 ? status.st_ino : 0;
	return source;
}

struct opd_jit_source *opd_jit_source_copy(const struct opd_jit_source *source)
{
	int fd = fcntl(source->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return NULL;

	struct opd_jit_source *copy = op_memdup(source, sizeof(*source));

	copy->fd = fd;
	copy->path = op_strdup(source->path);
	copy->codes.items =
		op_memdup(source->codes.items, source->codes.count * sizeof(*source->codes.items));
	copy->codes.capacity = source->codes.count;
	return copy;
}

void opd_jit_source_destroy(struct opd_jit_source *source)
{
	if (!source)
		return;
	close(source->fd);
	op_vec_deinit(&source->codes);
	free(source->path);
	free(source);
}

void opd_jit_details_deinit(struct opd_jit_details *details)
{
	op_vec_deinit(&details->name);
	op_vec_deinit(&details->code);
	op_vec_deinit(&details->lines);
	op_interner_deinit(&details->files);
}

void opd_jit_source_add(struct opd_jit_source *source, struct opd_jit_code code, uint64_t time_ns)
{
	if (!code.size || code.start + code.size < code.start)
		return;
	code.possible_ns = time_ns ? time_ns : OP_MIN(source->known_until_ns, source->written_ns);
	code.certain_ns = time_ns ? time_ns : source->written_ns;
	code.serial = ++source->last_serial;
	op_vec_push(&source->codes, code);
}

/* One that was killed with a buffer unwritten leaves whole blocks, and most likely half a name. */
bool opd_jit_source_ends_after(const struct opd_jit_source *source, size_t size)
{
	return source->writer_has_ended && source->offset + size == source->size &&
	       source->size % STDIO_BLOCK_SIZE;
}

static uint64_t hash_head(const struct opd_jit_source *source)
{
	uint8_t head[HEAD_SIZE];

	return op_read_at(source->fd, head, source->head_size, 0) ?
		       op_hash64(head, source->head_size) :
		       0;
}

/* Some runtimes write the whole file again each time that they are asked for it. */
static void restart_if_rewritten(struct opd_jit_source *source, uint64_t size)
{
	if (!source->offset || (size >= source->size && hash_head(source) == source->head_hash))
		return;
	source->offset = source->known_until_ns = 0;
	source->codes.count = 0;
	source->is_skipping = false;
}

static void read_entries(struct opd_jit_source *source, size_t budget)
{
	OP_AUTO_FREE uint8_t *chunk = op_malloc(CHUNK_SIZE);

	source->search_budget = budget;
	for (size_t spent = 0; spent < budget && source->offset < source->size &&
			       !source->is_abandoned && source->search_budget;) {
		size_t size = (size_t)OP_MIN(source->size - source->offset, CHUNK_SIZE);

		if (!op_read_at(source->fd, chunk, size, source->offset))
			return;

		uint64_t taken = source->format->parse(source, chunk, size);

		if (!taken)
			return;
		source->offset += taken;
		spent += size;
	}
}

static uint64_t creation_time_ns(int fd, struct opd_jit_clock clock)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) || !(status.stx_mask & STATX_BTIME))
		return 0;

	uint64_t time_ns = (uint64_t)status.stx_btime.tv_sec * OP_SECOND +
			   status.stx_btime.tv_nsec - (uint64_t)clock.wall_offset_ns;

	return time_ns <= clock.now_ns ? time_ns : 0;
}

void opd_jit_source_follow(struct opd_jit_source *source, struct opd_jit_clock clock, size_t budget)
{
	struct stat status;

	if (source->is_abandoned || fstat(source->fd, &status) < 0)
		return;

	uint64_t size = (uint64_t)status.st_size;
	uint64_t age_ns =
		clock.now_ns + (uint64_t)clock.wall_offset_ns - op_timespec_ns(status.st_ctim);

	if (size > MAX_FILE_SIZE) {
		source->complaint = "it is larger than 16 GiB";
		source->is_abandoned = true;
		return;
	}
	if (!source->written_ns)
		source->created_ns = creation_time_ns(source->fd, clock);
	restart_if_rewritten(source, size);
	source->size = size;
	/* The ctime, which its owner cannot set. After a step of the clock, only "by now" is sure.
	 */
	source->written_ns = clock.now_ns;
	if (age_ns > FILE_CLOCK_TICK_NS && age_ns < clock.now_ns &&
	    clock.now_ns - age_ns + FILE_CLOCK_TICK_NS >= source->known_until_ns)
		source->written_ns -= age_ns - FILE_CLOCK_TICK_NS;
	if (source->offset < size) {
		read_entries(source, budget);
		source->head_size = (size_t)OP_MIN(source->offset, HEAD_SIZE);
		source->head_hash = hash_head(source);
	}
	/* A writer that buffers leaves nothing, or whole blocks, and most likely half an entry. */
	if (source->offset == size && size % STDIO_BLOCK_SIZE)
		source->known_until_ns = clock.now_ns;
	else if (source->has_times && source->codes.count)
		source->known_until_ns =
			OP_MAX(source->known_until_ns,
			       source->codes.items[source->codes.count - 1].certain_ns);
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
	       newer->start <= older->start &&
	       newer->start + newer->size >= older->start + older->size;
}

void opd_jit_source_prune(struct opd_jit_source *source, uint64_t time_ns, size_t limit)
{
	struct opd_jit_code *codes = source->codes.items;
	size_t count = source->codes.count, kept = 0;
	uint64_t reach = 0; /* the furthest end of those that are kept */

	op_vec_sort(&source->codes, compare_starts);
	/* Only what is wholly covered may go: otherwise something still older would show through.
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
	source->pruned_count = OP_MIN(kept, limit);
	source->codes.count = kept;
	op_vec_sort(&source->codes, compare_serials);
	if (kept <= limit)
		return;
	op_vec_splice(&source->codes, 0, kept - limit, 0);
	source->codes.items = op_realloc(source->codes.items, limit, sizeof(*codes));
	source->codes.capacity = limit;
	source->complaint =
		"it has more functions than can be held, so the oldest lose their names";
}
