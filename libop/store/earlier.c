#include "libop/store/earlier.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/base/text.h"
#include "libop/store/current.h"

#define SAVED_FILE "saved"

/* The N of "previous-N", or of the folder of that session; 0 for any other name. */
static unsigned number_of(const char *name)
{
	size_t length = strlen(name);

	if (op_ends_with(name, OP_BESIDE_SUFFIX))
		length -= strlen(OP_BESIDE_SUFFIX);
	OP_AUTO_FREE char *plain = op_strndup(name, length);
	const char *dash = strrchr(plain, '-');
	unsigned number = dash ? (unsigned)strtoul(dash + 1, NULL, 10) : 1;
	OP_AUTO_FREE char *expected = op_session_numbered(OP_PREVIOUS_SESSION, number);

	return strcmp(plain, expected) ? 0 : number;
}

static char *folder_of(const struct op_earlier *earlier, unsigned number)
{
	OP_AUTO_FREE char *name = op_session_numbered(OP_PREVIOUS_SESSION, number);

	return op_session_folder(earlier->samples_fd, name);
}

bool op_earlier_owns(const struct op_earlier *earlier, const char *folder, struct op_summary *ret)
{
	OP_AUTO_CLOSE int fd = op_folder_open_dir(earlier->samples_fd, folder);
	struct stat status;

	op_summary_init(ret, earlier->samples_fd, folder, folder);
	return fd >= 0 && fstatat(fd, SAVED_FILE, &status, AT_SYMLINK_NOFOLLOW) < 0 &&
	       errno == ENOENT && !ret->problem && *ret->recorder &&
	       !strcmp(ret->recorder, earlier->recorder);
}

struct op_error *op_earlier_protect(const struct op_earlier *earlier, const char *folder,
				    const char *name)
{
	if (!number_of(name))
		return NULL;
	OP_AUTO_CLOSE int dir_fd = op_folder_open_dir(earlier->samples_fd, folder);
	OP_AUTO_CLOSE int fd =
		dir_fd < 0 ? -1 :
			     op_folder_create_file(dir_fd, SAVED_FILE, (struct op_access){ 0 });

	if ((fd < 0 && errno != EEXIST) || fsync(dir_fd) < 0)
		return op_error_errno("cannot write %s/" OP_SAMPLES_DIR "/%s/" SAVED_FILE,
				      earlier->session_dir, folder);
	return NULL;
}

struct op_error *op_earlier_shift(const struct op_earlier *earlier)
{
	unsigned gap = op_session_free_number(earlier->samples_fd, OP_PREVIOUS_SESSION);
	OP_AUTO_FREE char *first = folder_of(earlier, 1);
	OP_AUTO_SUMMARY summary = { 0 };
	bool is_anothers = gap > 1 && !op_earlier_owns(earlier, first, &summary);

	/* From the back, so that a crash leaves a gap, and the order as it was. */
	for (unsigned number = gap; number > 1; number--) {
		OP_AUTO_FREE char *from = folder_of(earlier, number - 1);
		OP_AUTO_FREE char *to = folder_of(earlier, number);

		if (renameat(earlier->samples_fd, from, earlier->samples_fd, to) < 0)
			return op_error_errno("cannot rename %s/" OP_SAMPLES_DIR "/%s to %s",
					      earlier->session_dir, from, to);
	}
	if (is_anothers)
		op_notify(earlier->notifier, OP_INFO,
			  "what was session:" OP_PREVIOUS_SESSION
			  " is now session:" OP_PREVIOUS_SESSION "-2");
	return NULL;
}

/* The kept files of one id. Its size falls to 0 once a run has been charged with it. */
struct kept_size {
	uint64_t id_hash, size;
};

union kept_sizes OP_TABLE_BODY(struct kept_size);

static void measure_kept(const struct op_earlier *earlier, union kept_sizes *ret)
{
	OP_AUTO_CLOSE int fd = op_folder_open_dir(earlier->dir_fd, OP_SYMBOLS_DIR);
	OP_AUTO_STRINGS names = { 0 };

	op_error_destroy(op_list_dir(fd, ".", &names));
	op_for_each (name, &names)
		op_table_row(ret, size, { op_hash64(*name, strcspn(*name, ".")) })->size +=
			op_folder_size(fd, *name);
}

/* The size of a run, with the kept files that no later one has. */
static uint64_t charge(union kept_sizes *kept, const struct op_summary *run)
{
	uint64_t total = run->size;
	char text[OP_ID_HEX_SIZE];

	op_for_each (image, &run->tables->images) {
		op_id_format(&image->id, text);
		struct kept_size *files =
			op_table_row(kept, size, { op_hash64(text, strlen(text)) });

		total += files->size;
		files->size = 0;
	}
	return OP_MAX(total, OP_MIN_RUN_SIZE);
}

static int compare_numbers(const void *left, const void *right)
{
	return OP_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void list_numbers(const struct op_earlier *earlier, struct op_u32_vec *ret)
{
	OP_AUTO_STRINGS entries = { 0 };

	op_error_destroy(op_list_dir(earlier->samples_fd, ".", &entries));
	op_for_each (entry, &entries) {
		unsigned number = number_of(*entry);
		OP_AUTO_FREE char *folder = folder_of(earlier, number);

		if (number && !strcmp(folder, *entry))
			op_vec_push(ret, number);
	}
	op_vec_sort(ret, compare_numbers);
}

static bool remove_run(const struct op_earlier *earlier, unsigned number, const char *folder,
		       const struct op_summary *run)
{
	struct op_error *error = op_discard(earlier->samples_fd, folder);
	bool removed = !error;

	op_notify_error(earlier->notifier,
			op_error_prefix(error, "in %s/" OP_SAMPLES_DIR, earlier->session_dir));
	if (removed)
		op_notify(earlier->notifier, OP_INFO,
			  "removed session:" OP_PREVIOUS_SESSION "-%u (%" PRIu64
			  " samples), since the earlier runs in %s take more than %.4gM",
			  number, run->samples, earlier->session_dir,
			  (double)earlier->max_size / (1 << 20));
	return removed;
}

bool op_earlier_trim(const struct op_earlier *earlier)
{
	OP_CLEANUP(op_table_deinit) union kept_sizes kept = { 0 };
	OP_AUTO_FREE struct op_u32_vec numbers = { 0 };
	uint64_t total = 0;
	bool removed = false;

	if (!*earlier->recorder || earlier->max_size == UINT64_MAX)
		return false;
	list_numbers(earlier, &numbers);
	if (!numbers.count || numbers.items[numbers.count - 1] == 1)
		return false;
	measure_kept(earlier, &kept);
	op_for_each (number, &numbers) {
		OP_AUTO_FREE char *folder = folder_of(earlier, *number);
		OP_AUTO_SUMMARY run = { 0 };
		bool is_own = op_earlier_owns(earlier, folder, &run);
		uint64_t size = charge(&kept, &run);

		if (!is_own || *number == 1)
			continue;
		total += size;
		if (total > earlier->max_size)
			removed |= remove_run(earlier, *number, folder, &run);
	}
	return removed;
}
