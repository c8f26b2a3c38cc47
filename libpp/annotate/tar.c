#include "libpp/annotate/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

#define LIBRARY "libarchive.so.13"
#define CHUNK_SIZE 65536
/* What each file and each folder on its path is taken to cost, besides its bytes. */
#define BLOCK_SIZE 4096
#define MAX_DEPTH 64

#define FUNCTIONS(X)                     \
	X(error_string)                  \
	X(errno)                         \
	X(free)                          \
	X(entry_new)                     \
	X(entry_free)                    \
	X(entry_copy_pathname)           \
	X(entry_set_mode)                \
	X(entry_set_mtime)               \
	X(entry_set_size)                \
	X(entry_pathname)                \
	X(entry_filetype)                \
	X(entry_hardlink)                \
	X(entry_mtime)                   \
	X(entry_mtime_nsec)              \
	X(entry_size)                    \
	X(read_new)                      \
	X(read_support_format_tar)       \
	X(read_support_filter_gzip)      \
	X(read_support_filter_xz)        \
	X(read_support_filter_zstd)      \
	X(read_open_fd)                  \
	X(read_next_header)              \
	X(read_data)                     \
	X(write_new)                     \
	X(write_set_format_pax)          \
	X(write_set_format_option)       \
	X(write_add_filter_by_name)      \
	X(write_set_bytes_in_last_block) \
	X(write_open_fd)                 \
	X(write_header)                  \
	X(write_data)                    \
	X(write_close)

struct tar {
#define X(name) __typeof__(&archive_##name) archive_##name;
	FUNCTIONS(X)
#undef X
	struct archive *archive;
	struct archive_entry *entry; /* the one that is being read */
};

static void tar_deinit(struct tar *tar)
{
	if (tar->archive)
		tar->archive_free(tar->archive);
}

static struct op_error *load(struct tar *tar)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	bool is_whole = library;

#define X(name)                                                                           \
	is_whole = is_whole && (tar->archive_##name = (__typeof__(&archive_##name))dlsym( \
					library, "archive_" #name));
	FUNCTIONS(X)
#undef X
	return is_whole ? NULL :
			  op_error_new(ENOENT, "%s; install libarchive, or use a folder and tar",
				       dlerror());
}

static struct op_error *failure(const struct tar *tar, int code)
{
	int reason = tar->archive_errno(tar->archive);

	return op_error_new(code, "%s",
			    reason == ENOSPC || reason == EFBIG || reason == EDQUOT ?
				    strerror(reason) :
			    tar->archive_error_string(tar->archive) ?:
								      "it is damaged");
}

static struct op_error *pack_file(struct tar *tar, int fd, const struct stat *status,
				  const char *path)
{
	struct archive_entry *entry = tar->archive_entry_new();
	OP_AUTO_FREE char *chunk = op_calloc(1, CHUNK_SIZE);

	if (!entry)
		op_out_of_memory();
	tar->archive_entry_copy_pathname(entry, path);
	tar->archive_entry_set_mode(entry, S_IFREG | S_IRUSR | S_IWUSR);
	tar->archive_entry_set_mtime(entry, status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
	tar->archive_entry_set_size(entry, status->st_size);
	int result = tar->archive_write_header(tar->archive, entry);

	tar->archive_entry_free(entry);
	if (result < ARCHIVE_WARN)
		return failure(tar, EIO);
	for (ssize_t size; (size = read(fd, chunk, CHUNK_SIZE));) {
		if (size < 0)
			return op_error_errno("cannot read %s", path);
		if (tar->archive_write_data(tar->archive, chunk, (size_t)size) != size)
			return failure(tar, EIO);
	}
	return NULL;
}

static struct op_error *pack_folder(struct tar *tar, int folder_fd, const char *prefix)
{
	OP_AUTO_STRINGS names = { 0 };

	OP_TRY(op_list_dir(folder_fd, ".", &names));
	op_for_each (name, &names) {
		OP_AUTO_CLOSE int fd = openat(folder_fd, *name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
		OP_AUTO_FREE char *path = op_asprintf("%s%s%s", prefix, *prefix ? "/" : "", *name);
		struct stat status;

		if (fd < 0 || fstat(fd, &status))
			return op_error_errno("cannot read %s", path);
		OP_TRY(S_ISDIR(status.st_mode) ? pack_folder(tar, fd, path) :
						 pack_file(tar, fd, &status, path));
	}
	return NULL;
}

struct op_error *pp_tar_pack(int folder_fd, const char *name, int fd)
{
	OP_CLEANUP(tar_deinit) struct tar tar = { 0 };
	const char *filter = op_ends_with(name, "zst") ? "zstd" :
			     op_ends_with(name, "gz")  ? "gzip" :
			     op_ends_with(name, "xz")  ? "xz" :
							 NULL;

	OP_TRY(load(&tar));
	tar.archive = tar.archive_write_new();
	if (!tar.archive)
		op_out_of_memory();
	/* Paths are bytes, in no particular encoding. */
	if (tar.archive_write_set_format_pax(tar.archive) ||
	    tar.archive_write_set_format_option(tar.archive, "pax", "hdrcharset", "BINARY") ||
	    (filter && tar.archive_write_add_filter_by_name(tar.archive, filter)) ||
	    tar.archive_write_set_bytes_in_last_block(tar.archive, 1) ||
	    tar.archive_write_open_fd(tar.archive, fd))
		return failure(&tar, EIO);
	OP_TRY(pack_folder(&tar, folder_fd, ""));
	return tar.archive_write_close(tar.archive) ? failure(&tar, EIO) : NULL;
}

/* The time comes along, since it tells whether a source is newer than its binary. */
static struct op_error *fill_file(void *context, int fd)
{
	struct tar *tar = context;
	struct timespec time = { tar->archive_entry_mtime(tar->entry),
				 tar->archive_entry_mtime_nsec(tar->entry) };
	OP_AUTO_FREE char *chunk = op_calloc(1, CHUNK_SIZE);
	la_int64_t left = tar->archive_entry_size(tar->entry);

	for (ssize_t size; (size = tar->archive_read_data(tar->archive, chunk, CHUNK_SIZE));
	     left -= size) {
		if (size < 0 || size > left)
			return failure(tar, EBADMSG);
		if (!op_write_all(fd, chunk, (size_t)size))
			return op_error_errno("cannot write");
	}
	futimens(fd, (struct timespec[]){ time, time });
	return NULL;
}

static bool replaces(void *context OP_UNUSED, int fd OP_UNUSED)
{
	return true;
}

/* What is passed over is paid for too, as it still has to be decompressed. */
static struct op_error *unpack_entry(struct tar *tar, const struct pp_tree *tree, uint64_t *room)
{
	const char *path = tar->archive_entry_pathname(tar->entry) ?: "";
	uint64_t size = (uint64_t)tar->archive_entry_size(tar->entry), depth = 1;

	for (const char *at = path; *at; at++)
		depth += *at == '/';
	if (depth > MAX_DEPTH)
		return op_error_new(EBADMSG, "a path in it is more than %d folders deep",
				    MAX_DEPTH);
	if (size > *room || depth * BLOCK_SIZE > *room - size)
		return op_error_new(EFBIG, "it is too large");
	*room -= size + depth * BLOCK_SIZE;
	if (tar->archive_entry_filetype(tar->entry) != AE_IFREG ||
	    tar->archive_entry_hardlink(tar->entry))
		return NULL;
	return pp_tree_add(tree, &(struct pp_tree_file){ path, fill_file, replaces, tar });
}

struct op_error *pp_tar_unpack(int fd, const struct pp_tree *tree, uint64_t max_size)
{
	OP_CLEANUP(tar_deinit) struct tar tar = { 0 };

	OP_TRY(load(&tar));
	tar.archive = tar.archive_read_new();
	if (!tar.archive)
		op_out_of_memory();
	tar.archive_read_support_format_tar(tar.archive);
	tar.archive_read_support_filter_gzip(tar.archive);
	tar.archive_read_support_filter_xz(tar.archive);
	tar.archive_read_support_filter_zstd(tar.archive);
	if (tar.archive_read_open_fd(tar.archive, fd, CHUNK_SIZE))
		return failure(&tar, EILSEQ);
	for (int result;
	     (result = tar.archive_read_next_header(tar.archive, &tar.entry)) != ARCHIVE_EOF;) {
		if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
			return failure(&tar, EBADMSG);
		OP_TRY(unpack_entry(&tar, tree, &max_size));
	}
	return NULL;
}
