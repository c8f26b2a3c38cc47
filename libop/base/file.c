#include "libop/base/file.h"

#include <errno.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { READ_SIZE = 16 * 1024, MAX_VALUE_SIZE = 64 * 1024 };

static struct op_file_proxy own_proxy;

void op_file_set_proxy(struct op_file_proxy proxy)
{
	own_proxy = proxy;
}

static bool is_for_proxy(int result)
{
	return result < 0 && errno == EACCES && own_proxy.find;
}

int op_file_find(int dir_fd, const char *path, int flags)
{
	int fd = openat(dir_fd, path, O_PATH | O_CLOEXEC | flags);

	return is_for_proxy(fd) ? own_proxy.find(own_proxy.context, dir_fd, path, flags) : fd;
}

int op_file_stat(const char *path, struct stat *ret)
{
	OP_AUTO_CLOSE int fd = op_file_find(AT_FDCWD, path, 0);

	return fd < 0 ? -1 : fstat(fd, ret);
}

char *op_file_path_of(int fd)
{
	char link[32], path[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t length = readlink(link, path, sizeof(path));

	return length > 0 && length < PATH_MAX ? op_strndup(path, (size_t)length) : NULL;
}

char *op_file_real_path(const char *path)
{
	char *real = realpath(path, NULL);

	if (!is_for_proxy(real ? 0 : -1))
		return real;

	OP_AUTO_CLOSE int fd = op_file_find(AT_FDCWD, path, 0);

	return fd < 0 ? NULL : op_file_path_of(fd);
}

static int open_to_read(int dir_fd, const char *path, int flags)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | flags);

	if (!is_for_proxy(fd))
		return fd;

	OP_AUTO_CLOSE int path_fd = op_file_find(dir_fd, path, 0);

	return path_fd < 0 ? -1 : own_proxy.reopen(own_proxy.context, path_fd);
}

bool op_is_our_root(int dir_fd)
{
	struct stat theirs, ours;

	return !fstat(dir_fd, &theirs) && !stat("/", &ours) && op_is_same_file(&theirs, &ours);
}

struct op_error *op_file_read(int dir_fd, const char *path, size_t max_size, struct op_buf *ret)
{
	OP_AUTO_CLOSE int fd = open_to_read(dir_fd, path, O_NOCTTY);
	size_t start = ret->count;

	if (fd < 0)
		return op_error_errno("cannot open %s", path);
	for (;;) {
		op_vec_reserve(ret, ret->count + READ_SIZE);
		ssize_t got = TEMP_FAILURE_RETRY(
			read(fd, ret->items + ret->count, ret->capacity - ret->count));

		if (got < 0)
			return op_error_errno("cannot read %s", path);
		if (got == 0)
			return NULL;
		ret->count += (size_t)got;
		if (ret->count - start > max_size)
			return op_error_new(EFBIG, "%s is larger than the limit of %zu bytes", path,
					    max_size);
	}
}

char *op_file_read_value(int dir_fd, const char *path)
{
	OP_AUTO_BUF buf = { 0 };
	OP_AUTO(op_error) *error = op_file_read(dir_fd, path, MAX_VALUE_SIZE, &buf);

	if (error)
		return NULL;
	if (buf.count && buf.items[buf.count - 1] == '\n')
		buf.count--;
	return op_strdup(op_buf_text(&buf));
}

bool op_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (put < 0)
			return false;
		done += (size_t)put;
	}
	return true;
}

bool op_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));

		if (got == 0)
			errno = EIO;
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

int op_file_reopen_regular(int path_fd)
{
	struct stat status;
	char path[32];

	if (fstat(path_fd, &status) < 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
	/* O_NONBLOCK, or a lease held by the file's owner would stall the open. */
	return open_to_read(AT_FDCWD, path, O_NONBLOCK);
}

int op_file_open_regular(int dir_fd, const char *path)
{
	OP_AUTO_CLOSE int path_fd = op_file_find(dir_fd, path, 0);

	if (path_fd < 0)
		return -1;
	int fd = op_file_reopen_regular(path_fd);

	/* A chroot may have no /proc. */
	if (fd < 0 && errno == ENOENT)
		fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd;
}

int op_file_find_in_root(int root_fd, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)(O_PATH | O_CLOEXEC | flags),
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

struct op_error *op_make_dirs(const char *path, mode_t mode)
{
	OP_AUTO_FREE char *part = op_strdup(path);
	size_t length = strlen(part);
	struct stat status;

	while (length > 1 && part[length - 1] == '/')
		part[--length] = '\0';
	for (size_t end = 1; end <= length; end++) {
		if (end < length && part[end] != '/')
			continue;
		part[end] = '\0';
		if (mkdir(part, end == length ? mode : 0755) < 0 && errno != EEXIST)
			return op_error_errno("cannot make the folder %s", part);
		part[end] = path[end];
	}
	if (stat(path, &status) < 0)
		return op_error_errno("cannot make the folder %s", path);
	if (!S_ISDIR(status.st_mode))
		return op_error_new(ENOTDIR, "%s is not a folder", path);
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

struct op_error *op_list_dir(int dir_fd, const char *path, struct op_string_vec *ret)
{
	OP_AUTO_CLOSE int fd = open_to_read(dir_fd, path, O_DIRECTORY);
	OP_AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (!dir)
		return op_error_errno("cannot read the folder %s", path);
	op_steal_fd(&fd);
	for (;;) {
		errno = 0;
		const struct dirent *entry = readdir(dir);

		if (!entry)
			break;
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			op_vec_push(ret, op_strdup(entry->d_name));
	}
	if (errno)
		return op_error_errno("cannot read the folder %s", path);
	op_vec_sort(ret, compare_names);
	return NULL;
}

struct op_error *op_remove_tree(int dir_fd, const char *path)
{
	OP_AUTO_CLOSE int fd =
		openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	OP_AUTO_STRINGS names = { 0 };

	if (fd >= 0)
		OP_TRY(op_list_dir(fd, ".", &names));
	op_for_each (name, &names)
		OP_TRY(op_error_prefix(op_remove_tree(fd, *name), "in %s", path));
	if (unlinkat(dir_fd, path, fd >= 0 ? AT_REMOVEDIR : 0) < 0 && errno != ENOENT)
		return op_error_errno("cannot remove %s", path);
	return NULL;
}

const char *op_temp_dir(void)
{
	const char *given = getenv("TMPDIR");

	return given && *given ? given : "/tmp";
}

const char *op_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && strcmp(path, "/") != 0 ? slash + 1 : path;
}

void op_close_from(int first_fd)
{
	OP_AUTO_STRINGS names = { 0 };

	if (syscall(SYS_close_range, first_fd, ~0U, 0) == 0)
		return;
	op_error_destroy(op_list_dir(AT_FDCWD, "/proc/self/fd", &names));
	op_for_each (name, &names)
		if (strtol(*name, NULL, 10) >= first_fd)
			close((int)strtol(*name, NULL, 10));
}
