#include "libop/store/kept.h"

#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/store/scan.h"

#define NEW_FILE ".new"
enum { MAX_ASKED = 32 * 1024, BLOCK_SIZE = 4096 };

struct op_error *op_kept_init(struct op_kept *kept, int dir_fd, const char *session_dir,
			      struct op_access access)
{
	*kept = (struct op_kept){ .fd = -1,
				  .shown = op_asprintf("%s/" OP_SYMBOLS_DIR, session_dir),
				  .access = access };
	OP_TRY(op_folder_open(dir_fd, OP_SYMBOLS_DIR, kept->shown, access, &kept->fd));
	unlinkat(kept->fd, NEW_FILE, 0);
	if (!op_folder_has_access(kept->fd, access) &&
	    !op_folder_set_access_below(dir_fd, OP_SYMBOLS_DIR, access))
		return op_error_errno("cannot set who may read %s", kept->shown);
	return NULL;
}

void op_kept_deinit(struct op_kept *kept)
{
	if (!kept->shown)
		return;
	op_cleanup_close(&kept->fd);
	free(op_steal(kept->shown));
	op_table_deinit(&kept->saved);
	op_table_deinit(&kept->asked);
	op_table_deinit(&kept->asked_before);
}

static uint64_t hash_id(const struct op_id *id)
{
	char text[OP_ID_HEX_SIZE];

	return op_hash64(op_id_format(id, text), 2 * (size_t)id->size);
}

void op_kept_age(struct op_kept *kept)
{
	op_table_deinit(&kept->asked_before);
	kept->asked_before = kept->asked;
	kept->asked = (union op_hash_set){ 0 };
}

static char *ask_for(struct op_kept *kept, const struct op_id *id, const char *suffix)
{
	char text[OP_ID_HEX_SIZE];

	if (kept->asked.count == MAX_ASKED)
		op_kept_age(kept);
	op_set_id(&kept->asked, hash_id(id));
	return op_asprintf("%s.%s", op_id_format(id, text), suffix);
}

static bool size_of(const struct op_kept *kept, const char *name, uint64_t *ret_size)
{
	struct stat status;
	bool found = fstatat(kept->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		     S_ISREG(status.st_mode);

	if (ret_size)
		*ret_size = found ? (uint64_t)status.st_size : 0;
	return found;
}

bool op_kept_has(struct op_kept *kept, const struct op_id *id, const char *suffix,
		 uint64_t *ret_size)
{
	OP_AUTO_FREE char *name = ask_for(kept, id, suffix);

	return size_of(kept, name, ret_size);
}

/* Trimmed tables are small, and many. */
static uint64_t in_blocks(uint64_t size)
{
	return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

struct entry {
	const char *name;
	uint64_t id_hash, size;
};

static DIR *open_listing(const struct op_kept *kept)
{
	OP_AUTO_CLOSE int fd = op_folder_open_dir(kept->fd, ".");
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (dir)
		op_steal_fd(&fd);
	return dir;
}

/* Files with other names are not ours. */
static bool next_entry(const struct op_kept *kept, DIR *dir, struct entry *ret)
{
	for (const struct dirent *found; dir && (found = readdir(dir));) {
		size_t length = strspn(found->d_name, "0123456789abcdef");

		ret->name = found->d_name;
		ret->id_hash = op_hash64(ret->name, length);
		if (length && length % 2 == 0 && ret->name[length] == '.' &&
		    size_of(kept, ret->name, &ret->size)) {
			ret->size = in_blocks(ret->size);
			return true;
		}
	}
	return false;
}

uint64_t op_kept_size(struct op_kept *kept)
{
	if (!kept->size_known) {
		OP_AUTO_CLOSEDIR DIR *dir = open_listing(kept);

		kept->size = 0;
		for (struct entry entry; next_entry(kept, dir, &entry);)
			kept->size += entry.size;
		kept->size_known = dir;
	}
	return kept->size;
}

uint64_t op_kept_own_size(struct op_kept *kept)
{
	return op_kept_size(kept) - OP_MIN(op_kept_size(kept), kept->saved_size);
}

int op_kept_scratch_file(struct op_kept *kept)
{
	unlinkat(kept->fd, NEW_FILE, 0);
	int fd = op_folder_create_file(kept->fd, NEW_FILE, kept->access);

	if (fd >= 0)
		unlinkat(kept->fd, NEW_FILE, 0);
	return fd;
}

static struct op_error *publish(struct op_kept *kept, int fd, const char *name, uint64_t max_size)
{
	bool is_saved = op_set_find(&kept->saved, op_hash64(name, strcspn(name, "."))) != OP_NONE;
	uint64_t own_size = op_kept_own_size(kept), old_size, size;

	size_of(kept, name, &old_size);
	size_of(kept, NEW_FILE, &size);
	old_size = in_blocks(old_size);
	size = in_blocks(size);
	if (!is_saved && size > old_size && own_size + size - old_size > max_size)
		return op_error_new(EDQUOT,
				    "%s/%s would take the room of samples; raise --max-size",
				    kept->shown, name);
	if (fsync(fd) < 0 || renameat(kept->fd, NEW_FILE, kept->fd, name) < 0)
		return op_error_errno("cannot write %s/%s", kept->shown, name);
	kept->size += size - OP_MIN(old_size, kept->size);
	if (is_saved)
		kept->saved_size += size - OP_MIN(old_size, kept->saved_size);
	if (kept->path_synced ? fsync(kept->fd) < 0 : !op_folder_sync_path(kept->fd))
		return op_error_errno("cannot write %s", kept->shown);
	kept->path_synced = true;
	return NULL;
}

struct op_error *op_kept_add(struct op_kept *kept, const struct op_id *id, const char *suffix,
			     uint64_t max_size, struct op_error *(*fill)(void *context, int fd),
			     void *context)
{
	OP_AUTO_FREE char *name = ask_for(kept, id, suffix);

	if (!id->size || strchr(suffix, '/'))
		return op_error_new(EINVAL, "'%s' cannot name a kept file", name);
	unlinkat(kept->fd, NEW_FILE, 0);
	OP_AUTO_CLOSE int fd = op_folder_create_file(kept->fd, NEW_FILE, kept->access);
	struct op_error *error = fd < 0 ? op_error_errno("cannot write %s/%s", kept->shown, name) :
					  fill(context, fd);

	if (!error)
		error = publish(kept, fd, name, max_size);
	if (error)
		unlinkat(kept->fd, NEW_FILE, 0);
	return error;
}

struct survey {
	union op_needs *needs;
	bool saved, counts_samples;
	const struct op_pack *tables; /* of the part at hand */
};

static void need(union op_needs *needs, uint64_t id_hash, uint64_t last_flush)
{
	uint32_t id = op_table_find(needs, size, { .id_hash = id_hash });

	if (id != OP_NONE && needs->items[id].last_flush < last_flush)
		needs->items[id].last_flush = last_flush;
}

static void count_samples(void *context, const struct op_row_vec *rows)
{
	const struct survey *survey = context;
	uint32_t image = OP_NONE, id = OP_NONE;

	op_for_each (row, rows) {
		if (row->image != image)
			id = op_table_find(
				survey->needs, size,
				{ hash_id(&survey->tables->images.items[row->image].id) });
		image = row->image;
		if (id != OP_NONE)
			survey->needs->items[id].samples += row->samples;
	}
}

static void survey_part(struct op_scan *scan, struct op_part *part)
{
	struct survey *survey = scan->context;
	uint64_t last_flush = survey->saved ? OP_NEEDED_BY_SAVED : part->head.last;

	if (!op_scan_load(scan, part))
		return;
	op_for_each (image, &part->tables->images) {
		need(survey->needs, hash_id(&image->id), last_flush);
		need(survey->needs, hash_id(&image->build_id), last_flush);
	}
	survey->tables = part->tables;
	if (survey->counts_samples && !survey->saved)
		op_part_visit(part,
			      part->has_totals && part->dir_fd >= 0 ? OP_SECTION_SUMMARY :
								      OP_SECTION_SAMPLES,
			      &(struct op_visitor){ .rows = count_samples, .context = survey });
}

static struct op_error *survey_sessions(struct op_kept *kept, int samples_fd, const char *current,
					bool counts_samples, union op_needs *ret)
{
	OP_AUTO_CLOSEDIR DIR *dir = open_listing(kept);
	OP_AUTO_STRINGS folders = { 0 };

	for (struct entry entry; next_entry(kept, dir, &entry);)
		op_table_row(ret, size, { .id_hash = entry.id_hash })->size += entry.size;
	if (ret->count)
		OP_TRY(op_list_dir(samples_fd, ".", &folders));
	op_for_each (folder, &folders) {
		struct survey survey = { ret, strcmp(*folder, current) != 0, counts_samples };
		OP_CLEANUP(op_scan_deinit)
		struct op_scan scan = { .samples_fd = samples_fd,
					.folder = *folder,
					.shown = *folder,
					.visit = survey_part,
					.context = &survey };

		if (**folder != '.')
			op_scan_run(&scan);
		if (scan.stale && !scan.error)
			scan.error = op_error_new(EAGAIN, "the session %s is changing", *folder);
		OP_TRY(op_error_prefix(op_steal(scan.error), "nothing is removed from %s",
				       kept->shown));
	}
	kept->saved_size = 0;
	op_table_clear(&kept->saved);
	op_for_each (row, ret)
		if (row->last_flush == OP_NEEDED_BY_SAVED) {
			kept->saved_size += row->size;
			op_set_id(&kept->saved, row->id_hash);
		}
	return NULL;
}

struct op_error *op_kept_survey(struct op_kept *kept, int samples_fd, const char *current,
				union op_needs *ret)
{
	OP_TRY(survey_sessions(kept, samples_fd, current, false, ret));
	op_for_each (id_hash, &kept->asked)
		need(ret, *id_hash, OP_NEEDED_NOW);
	op_for_each (id_hash, &kept->asked_before)
		need(ret, *id_hash, OP_NEEDED_NOW);
	return NULL;
}

void op_kept_sweep(struct op_kept *kept, const union op_needs *needs, uint64_t last_flush)
{
	OP_AUTO_CLOSEDIR DIR *dir = open_listing(kept);
	uint64_t count = 0, size = 0;

	for (struct entry entry; next_entry(kept, dir, &entry);) {
		uint32_t id = op_table_find(needs, size, { .id_hash = entry.id_hash });

		if (id != OP_NONE && needs->items[id].last_flush <= last_flush &&
		    !unlinkat(kept->fd, entry.name, 0)) {
			count++;
			size += entry.size;
		}
	}
	kept->size_known = false;
	if (count)
		op_notify(kept->notifier, OP_INFO,
			  "removed the files in %s that no samples need (%" PRIu64 ", of %" PRIu64
			  " bytes)",
			  kept->shown, count, size);
}

double op_kept_worth(uint64_t samples, uint64_t size)
{
	/* An image with no samples of its own still names callers. */
	return ((double)samples + 1) / (double)OP_MAX(size, BLOCK_SIZE);
}

struct victim {
	char *name;
	uint64_t size, samples;
	double worth;
};

struct victim_vec OP_VEC_BODY(struct victim);

static int compare_victims(const void *left, const void *right)
{
	const struct victim *a = left, *b = right;

	return OP_COMPARE(a->worth, b->worth) ?: strcmp(a->name, b->name);
}

static void list_victims(struct op_kept *kept, const union op_needs *needs, struct victim_vec *ret)
{
	OP_AUTO_CLOSEDIR DIR *dir = open_listing(kept);

	for (struct entry entry; next_entry(kept, dir, &entry);) {
		uint32_t id = op_table_find(needs, size, { .id_hash = entry.id_hash });

		if (id == OP_NONE || needs->items[id].last_flush == OP_NEEDED_BY_SAVED)
			continue;
		const struct op_need *need = &needs->items[id];
		double worth = op_kept_worth(need->samples, entry.size);

		if (!need->last_flush)
			worth = op_set_find(&kept->asked, entry.id_hash) != OP_NONE ? INFINITY : 0;
		op_vec_push(ret, { op_strdup(entry.name), entry.size, need->samples, worth });
	}
	op_vec_sort(ret, compare_victims);
}

uint64_t op_kept_evict(struct op_kept *kept, int samples_fd, const char *current,
		       const struct op_eviction *eviction)
{
	OP_CLEANUP(op_table_deinit) union op_needs needs = { 0 };
	OP_AUTO(op_error) *error = survey_sessions(kept, samples_fd, current, true, &needs);
	OP_AUTO_FREE struct victim_vec victims = { 0 };
	uint64_t count = 0, size = 0, samples = 0;

	if (!error)
		list_victims(kept, &needs, &victims);
	op_for_each (victim, &victims) {
		if (size < eviction->size && victim->worth <= eviction->max_worth &&
		    !unlinkat(kept->fd, victim->name, 0)) {
			count++;
			size += victim->size;
			samples = OP_MAX(samples, victim->samples);
		}
		free(victim->name);
	}
	kept->size_known = false;
	if (count)
		op_notify(kept->notifier, OP_INFO,
			  "%s removed the files in %s that were worth least (%" PRIu64
			  ", of %" PRIu64 " bytes, none for more than %" PRIu64 " samples)",
			  eviction->bound, kept->shown, count, size, samples);
	return size;
}
