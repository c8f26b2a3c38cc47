#include "libop/store/layout.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

enum { MAX_LABEL_LENGTH = 40 };

static const char *const stage_suffixes[] = {
	[OP_EPOCH_SEALED] = "", [OP_EPOCH_MERGED] = ".merged", [OP_EPOCH_COARSE] = ".coarse"
};

struct op_epoch_name op_epoch_name(uint64_t first, uint64_t last, enum op_epoch_stage stage)
{
	struct op_epoch_name name = { .first = first, .last = last, .stage = stage };

	snprintf(name.text, sizeof(name.text), "%08" PRIu64 "-%08" PRIu64 "%s", first, last,
		 stage_suffixes[stage]);
	return name;
}

static bool parse_epoch_name(const char *text, struct op_epoch_name *ret)
{
	char *end;
	uint64_t first = strtoull(text, &end, 10);
	uint64_t last = *end == '-' ? strtoull(end + 1, &end, 10) : 0;
	enum op_epoch_stage stage = OP_EPOCH_COARSE;

	while (stage && strcmp(end, stage_suffixes[stage]) != 0)
		stage--;
	*ret = op_epoch_name(first, last, stage);
	return first && first <= last && last < UINT64_MAX && !strcmp(ret->text, text);
}

/* Each comes before those that it covers. */
static int compare_epochs(const void *left, const void *right)
{
	const struct op_epoch_name *a = left, *b = right;

	if (a->first != b->first)
		return OP_COMPARE(a->first, b->first);
	return a->last != b->last ? OP_COMPARE(b->last, a->last) : OP_COMPARE(b->stage, a->stage);
}

struct op_error *op_epochs_list(int session_fd, struct op_epoch_names *ret)
{
	OP_AUTO_STRINGS entries = { 0 };
	struct op_epoch_name name;

	ret->count = 0;
	OP_TRY(op_list_dir(session_fd, ".", &entries));
	op_for_each (entry, &entries)
		if (parse_epoch_name(*entry, &name))
			op_vec_push(ret, name);
	op_vec_sort(ret, compare_epochs);
	op_epochs_mark_covered(ret);
	return NULL;
}

void op_epochs_mark_covered(struct op_epoch_names *epochs)
{
	uint64_t reached = 0;

	op_for_each (epoch, epochs) {
		epoch->covered = epoch->last <= reached;
		reached = OP_MAX(reached, epoch->last);
	}
}

uint32_t op_file_of_image(const struct op_pack *tables, uint32_t image)
{
	return tables->images.items[image].kind == OP_IMAGE_ANON ? OP_ANON_FILE :
								   OP_FIRST_IMAGE_FILE + image;
}

char *op_file_name(const struct op_pack *tables, uint32_t file, char ret[OP_FILE_NAME_SIZE])
{
	static const char *const shared[] = { "stacks", "names", "anon" };
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.+-_";

	if (file < OP_FIRST_IMAGE_FILE) {
		snprintf(ret, OP_FILE_NAME_SIZE, "%s", shared[file]);
		return ret;
	}
	uint32_t image = file - OP_FIRST_IMAGE_FILE;

	snprintf(ret, OP_FILE_NAME_SIZE, "%" PRIu32 "-%.*s", image, MAX_LABEL_LENGTH,
		 op_basename(tables->images.items[image].name));
	for (char *at = ret; *(at += strspn(at, plain));)
		*at = '_';
	return ret;
}

static bool exists(int dir_fd, const char *path)
{
	struct stat status;

	return fstatat(dir_fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool op_session_is_foreign(int samples_fd, const char *name)
{
	static const char *const marks[] = { "{root}", "{kern}", "stats" };

	for (size_t i = 0; i < OP_ARRAY_SIZE(marks); i++) {
		OP_AUTO_FREE char *path = op_asprintf("%s/%s", name, marks[i]);

		if (exists(samples_fd, path))
			return true;
	}
	return false;
}

char *op_session_folder(int samples_fd, const char *name)
{
	OP_AUTO_FREE char *beside = op_asprintf("%s" OP_BESIDE_SUFFIX, name);

	if (exists(samples_fd, beside) || op_session_is_foreign(samples_fd, name))
		return op_steal(beside);
	return op_strdup(name);
}

char *op_session_numbered(const char *stem, unsigned number)
{
	return number == 1 ? op_strdup(stem) : op_asprintf("%s-%u", stem, number);
}

unsigned op_session_free_number(int samples_fd, const char *stem)
{
	for (unsigned number = 1;; number++) {
		OP_AUTO_FREE char *name = op_session_numbered(stem, number);
		OP_AUTO_FREE char *folder = op_session_folder(samples_fd, name);

		if (!exists(samples_fd, folder))
			return number;
	}
}

struct op_error *op_session_check_name(const char *name)
{
	if (*name && *name != '.' && !strchr(name, '/') && !op_ends_with(name, OP_BESIDE_SUFFIX) &&
	    strlen(name) + strlen(OP_BESIDE_SUFFIX) <= NAME_MAX)
		return NULL;
	return op_error_new(
		EINVAL,
		"'%s' cannot name a session; choose a short name without a slash, a leading dot or the ending " OP_BESIDE_SUFFIX,
		name);
}
