#include "libpp/annotate/sources.h"

#include <errno.h>
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/hash.h"
#include "libop/base/text.h"
#include "libpp/annotate/builds.h"
#include "libpp/annotate/tree.h"
#include "libpp/symbol/named.h"

#define MAX_SOURCE_SIZE (64 << 20)
#define BOM "\xef\xbb\xbf"

static void file_destroy(struct pp_source_file *file)
{
	free(file->path);
	free(file->problem);
	op_vec_deinit(&file->contents);
	op_vec_deinit(&file->lines);
	free(file);
}

void pp_sources_deinit(struct pp_sources *sources)
{
	op_for_each (entry, &sources->entries)
		if (entry->owns)
			file_destroy(entry->file);
	op_vec_deinit(&sources->requests);
	op_table_deinit(&sources->entries);
	op_interner_deinit(&sources->names);
}

static void split_lines(struct pp_source_file *file)
{
	const char *at = op_buf_text(&file->contents), *end = at + file->contents.count;

	if (op_starts_with(at, BOM))
		at += strlen(BOM);
	while (at < end) {
		const char *start = at;

		while (at < end && *at != '\n' && *at != '\r')
			at++;
		op_vec_push(&file->lines, { start, (size_t)(at - start) });
		at += at[0] == '\r' && at[1] == '\n' ? 2 : 1;
	}
}

static const char *read_contents(struct pp_source_file *file, int fd)
{
	if (fd < 0 || fstat(fd, &file->status) < 0)
		return errno == EINVAL ? "it is not a regular file" : strerror(errno);
	if (file->status.st_size > MAX_SOURCE_SIZE)
		return "it is larger than 64 MB";
	size_t size = (size_t)file->status.st_size;

	file->contents.count = 0;
	if (size && !op_read_at(fd, op_buf_extend(&file->contents, size), size, 0))
		return strerror(errno);
	return NULL;
}

/* It is interned, so it has no padding. */
struct asker {
	struct op_owners owners;
	uint32_t has_other_root, image;
};

struct request {
	const struct pp_sources *sources;
	const struct op_image *image;
	const struct op_owners *owners;
	struct pp_source_file *file;
	bool is_elsewhere; /* its path starts at another root than ours */
};

static bool is_private(const char *path)
{
	OP_AUTO_CLOSE int fd = op_open_for(&(struct op_owners){ 0 }, path);

	return fd < 0;
}

static char *explain_refusal(const struct op_owners *owners, const char *path)
{
	OP_AUTO(op_error) *refusal = op_owners_refusal(owners, path);

	return op_asprintf("the source %s; to show it anyway, put a copy that all may read in a "
			   "folder, and give that to opannotate with --search-dirs",
			   refusal->message);
}

static void try_path(const struct request *request, const char *folder, const char *name)
{
	const struct pp_sources *sources = request->sources;
	struct pp_source_file *file = request->file;

	if (file->path)
		return;
	OP_AUTO_FREE char *path =
		folder ? op_asprintf("%s/%s", folder, name + (*name == '/')) : op_strdup(name);
	OP_AUTO_CLOSE int fd =
		pp_open_named(&sources->search, &sources->search_dirs, request->owners, path);

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return;
	if (fd < 0 && errno == OP_EREFUSED) {
		file->problem = file->problem ?: explain_refusal(request->owners, path);
		return;
	}
	const char *failure = read_contents(file, fd);

	if (!failure)
		file->path = op_steal(path);
	else if (!file->problem)
		file->problem = op_asprintf("cannot read %s: %s", path, failure);
}

static void try_search_dirs(const struct request *request, const char *name)
{
	op_for_each (folder, &request->sources->search_dirs)
		try_path(request, *folder, name);
}

static void find(const struct request *request, const char *given)
{
	const struct pp_sources *sources = request->sources;
	struct pp_source_file *file = request->file;
	OP_AUTO_FREE char *place = pp_path_in_tree(file->name);

	op_for_each (folder, &sources->base_dirs) {
		OP_AUTO_FREE char *base = pp_path_tidy(*folder);

		if (op_starts_with(file->name, base) && file->name[strlen(base)] == '/')
			try_search_dirs(request, file->name + strlen(base));
	}
	if (*file->name != '/')
		try_search_dirs(request, file->name);
	op_for_each (root, &sources->search.roots) {
		struct op_id build = pp_build_of(request->image);
		OP_AUTO_FREE char *path = pp_build_source_path(*root, &build, file->name);

		if (path)
			try_path(request, NULL, path);
	}
	if (!request->is_elsewhere) {
		try_path(request, NULL, given);
		try_path(request, NULL, file->name);
	}
	for (const char *tail = place; tail; tail = strchr(tail + 1, '/')) {
		try_search_dirs(request, tail);
		if (!*tail)
			break;
	}
	if (file->path) {
		free(op_steal(file->problem));
		file->is_private = is_private(file->path);
		split_lines(file);
	} else if (!file->problem) {
		file->is_missing = true;
		file->problem = op_asprintf(
			"the source %s %s; give its folder with --search-dirs", file->name,
			request->is_elsewhere ? "may be in a container or a chroot" :
						"was not found");
	}
}

/* What tells two files of one name apart. An archive may have a copy for each build. */
static const char *outcome_of(struct pp_sources *sources, const struct pp_source_file *file)
{
	if (!file->path)
		return op_intern(&sources->names, file->problem);
	OP_AUTO_FREE char *text = op_asprintf(
		"%" PRIx64 " %" PRIu64 " %d", op_hash64(file->contents.items, file->contents.count),
		op_timespec_ns(file->status.st_mtim), file->is_private);

	return op_intern(&sources->names, text);
}

/* A header that several programs include is one file, if they all find the same. */
static struct pp_source_entry share(struct pp_sources *sources, struct pp_source_entry entry)
{
	const struct pp_source_file *file = entry.file;
	const char *outcome = outcome_of(sources, file);
	struct pp_source_file *first =
		op_table_row(&sources->entries, file,
			     { entry.name, (const void *)outcome, entry.file })
			->file;

	entry.owns = first == file;
	if (!entry.owns)
		file_destroy(entry.file);
	entry.file = first;
	return entry;
}

const struct pp_source_file *pp_sources_get(struct pp_sources *sources, const char *name,
					    uint32_t image, const struct op_owners *owners,
					    bool has_other_root)
{
	const struct asker *asker = op_intern_bytes(
		&sources->names, &(struct asker){ *owners, has_other_root, image }, sizeof(*asker));

	name = op_intern(&sources->names, name);
	uint32_t id = op_table_find(&sources->entries, file, { name, asker });

	if (id != OP_NONE)
		return sources->entries.items[id].file;
	OP_AUTO_FREE char *tidy = pp_path_tidy(name);
	struct pp_source_entry entry = { op_intern(&sources->names, tidy), asker };

	if (op_table_find(&sources->entries, file, entry) == OP_NONE) {
		entry.file = op_new(struct pp_source_file);
		entry.file->name = entry.name;
		find(&(struct request){ sources, &sources->pack->images.items[image], owners,
					entry.file, has_other_root && *name == '/' },
		     name);
		entry = share(sources, entry);
		op_vec_push(&sources->requests, { image, entry.file });
	}
	struct pp_source_file *found = op_table_row(&sources->entries, file, entry)->file;

	return op_table_row(&sources->entries, file, { name, asker, found })->file;
}

bool pp_source_is_newer(const struct pp_source_file *file, uint64_t built_wall_ns)
{
	/* Some recordings and file systems keep only whole seconds. */
	uint64_t slack_ns = built_wall_ns % OP_SECOND ? 0 : OP_SECOND - 1;

	return file->path && built_wall_ns &&
	       op_timespec_ns(file->status.st_mtim) > built_wall_ns + slack_ns;
}

void pp_buf_source_line(struct op_buf *buf, struct pp_source_text line)
{
	/* No character runs past the line: what ends one is ASCII. */
	for (size_t i = 0, length; i < line.size; i += OP_MAX(length, 1)) {
		uint8_t byte = (uint8_t)line.bytes[i];
		uint32_t code_point;

		length = op_utf8_decode(line.bytes + i, &code_point);
		if (byte == '\f' || byte == '\v') {
			op_vec_push(buf, ' ');
		} else if (length) {
			op_buf_append(buf, line.bytes + i, length);
		} else if (byte) {
			op_vec_push(buf, (uint8_t)(0xc0 | byte >> 6));
			op_vec_push(buf, (uint8_t)(0x80 | (byte & 0x3f)));
		}
	}
}
