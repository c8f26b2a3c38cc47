#include "libop/store/ages.h"

#include "libop/base/bisect.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/store/span.h"

enum { SESSION_ID_SIZE = 16, MAX_FILE_SIZE = 16 << 20 };

struct op_now op_now_read(void)
{
	OP_AUTO_FREE char *boot = op_file_read_value(AT_FDCWD, "/proc/sys/kernel/random/boot_id");

	return (struct op_now){ .wall_ns = op_clock_ns(CLOCK_REALTIME),
				.time_ns = op_clock_ns(CLOCK_MONOTONIC),
				.boot = boot ? op_hash64(boot, strlen(boot)) : 0 };
}

void op_ages_deinit(struct op_ages *ages)
{
	op_vec_deinit(&ages->marks);
	*ages = (struct op_ages){ 0 };
}

bool op_ages_decode(const void *bytes, size_t size, struct op_ages *ret)
{
	struct op_cursor cursor = op_cursor_over(bytes, size);
	const void *session = op_cursor_bytes(&cursor, SESSION_ID_SIZE);

	ret->boot = op_cursor_u64(&cursor);
	ret->time_ns = op_cursor_u64(&cursor);
	for (uint32_t left = op_cursor_u32(&cursor); left && !cursor.failed; left--) {
		uint64_t last_flush = op_cursor_u64(&cursor), age_ns = op_cursor_u64(&cursor);

		op_vec_push(&ret->marks, { last_flush, age_ns });
	}
	size_t checked = size - op_cursor_left(&cursor);

	if (op_cursor_u32(&cursor) != op_checksum(bytes, checked) || cursor.failed) {
		ret->marks.count = 0;
		return false;
	}
	ret->session = op_id_from_bytes(session, SESSION_ID_SIZE);
	return true;
}

/* In place, so that it works on a full disk, and unsynced: the checksum tells of a torn note. */
void op_ages_store(const struct op_ages *ages, const struct op_current *current)
{
	OP_AUTO_BUF bytes = { 0 };

	if (current->fd < 0 || !op_id_equal(&ages->session, &current->id))
		return;
	op_buf_append(&bytes, ages->session.bytes, SESSION_ID_SIZE);
	op_buf_uint(&bytes, ages->boot, 8);
	op_buf_uint(&bytes, ages->time_ns, 8);
	op_buf_uint(&bytes, ages->marks.count, 4);
	op_for_each (mark, &ages->marks) {
		op_buf_uint(&bytes, mark->last_flush, 8);
		op_buf_uint(&bytes, mark->age_ns, 8);
	}
	op_buf_uint(&bytes, op_checksum(bytes.items, bytes.count), 4);

	OP_AUTO_CLOSE int fd = op_folder_open_file(current->fd, OP_AGES_FILE, O_WRONLY);

	if (fd < 0)
		fd = op_folder_create_file(current->fd, OP_AGES_FILE, current->access);
	if (fd >= 0)
		op_write_all(fd, bytes.items, bytes.count);
}

static void load(struct op_ages *ages, const struct op_current *current)
{
	OP_AUTO_CLOSE int fd = op_folder_open_file(current->fd, OP_AGES_FILE, O_RDONLY);
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);

	ages->marks.count = 0;
	if (size > 0 && size <= MAX_FILE_SIZE) {
		OP_AUTO_FREE void *bytes = op_calloc((size_t)size, 1);

		if (op_read_at(fd, bytes, (size_t)size, 0))
			op_ages_decode(bytes, (size_t)size, ages);
	}
	if (!op_id_equal(&ages->session, &current->id))
		ages->marks.count = 0;
	/* Nothing shows that this is still the same boot. */
	if (!ages->boot)
		ages->time_ns = UINT64_MAX;
	/* A session that was restored from an older copy uses those numbers again. */
	while (ages->marks.count &&
	       ages->marks.items[ages->marks.count - 1].last_flush > current->last_flush)
		ages->marks.count--;
	ages->session = current->id;
}

uint64_t op_ages_of(const struct op_ages *ages, uint64_t flush)
{
	size_t at = op_bisect(i, ages->marks.count, ages->marks.items[i].last_flush < flush);

	return at < ages->marks.count ? ages->marks.items[at].age_ns : 0;
}

/* The time that recording `later` is proof of. One that is too long holds a step of the clock. */
static uint64_t time_recorded_after(const struct op_epoch *earlier, const struct op_epoch *later)
{
	struct op_span span = { OP_MAX(earlier->span.end_wall_ns, later->span.start_wall_ns),
				later->span.end_wall_ns };
	uint64_t longest_ns = OP_MAX_SEALED_SPAN_NS + (later->name.stage ? OP_DAY : 0);

	return op_span_length(later->span) <= longest_ns ? op_span_length(span) : 0;
}

/* An epoch that nobody has aged, as in the first release's sessions, is as old as what follows. */
static void mark_parts(struct op_ages *ages, const struct op_current *current)
{
	const struct op_epoch *epochs = current->epochs.items;
	uint64_t known =
		ages->marks.count ? ages->marks.items[ages->marks.count - 1].last_flush : 0;
	__typeof__(ages->marks) marks = { 0 };

	op_for_each (epoch, &current->epochs)
		op_vec_push(&marks, { epoch->name.last, op_ages_of(ages, epoch->name.last) });
	for (size_t i = marks.count; i > 1; i--) {
		struct op_age *mark = &marks.items[i - 2];
		uint64_t between_ns = mark->last_flush > known ?
					      time_recorded_after(&epochs[i - 2], &epochs[i - 1]) :
					      0;

		mark->age_ns = OP_MAX(mark->age_ns, mark[1].age_ns + between_ns);
	}
	if (current->last_flush > current->last_sealed)
		op_vec_push(&marks, { current->last_flush, op_ages_of(ages, current->last_flush) });
	op_vec_deinit(&ages->marks);
	ages->marks = marks;
}

void op_ages_advance(struct op_ages *ages, const struct op_current *current, struct op_now now)
{
	if (!op_id_equal(&ages->session, &current->id))
		load(ages, current);
	if (now.boot == ages->boot && now.time_ns > ages->time_ns)
		op_for_each (mark, &ages->marks)
			mark->age_ns += now.time_ns - ages->time_ns;
	ages->boot = now.boot;
	ages->time_ns = now.time_ns;
	mark_parts(ages, current);
}
