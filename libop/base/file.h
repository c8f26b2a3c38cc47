/* Whole-file reads and writes, and folders. Relative paths start at `dir_fd`, as in openat(). */
#ifndef OP_BASE_FILE_H
#define OP_BASE_FILE_H

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "libop/base/buf.h"
#include "libop/base/error.h"

/*
 * A process that has given up its privileges may name a proxy, which the functions here ask for
 * what they are denied. Like the confinement, it is the whole process's and for good. Each call
 * returns a descriptor, or -1 with errno set.
 */
struct op_file_proxy {
	int (*find)(void *context, int dir_fd, const char *path, int flags); /* with O_PATH */
	int (*reopen)(void *context, int path_fd); /* a regular file or a folder, for reading */
	void *context;
};

void op_file_set_proxy(struct op_file_proxy proxy);

/* As openat() with O_PATH and `flags`, stat(), and realpath() with NULL; but through the proxy. */
int op_file_find(int dir_fd, const char *path, int flags);
int op_file_stat(const char *path, struct stat *ret);
char *op_file_real_path(const char *path);
/* Where a descriptor's file is, or NULL. The caller frees it. */
char *op_file_path_of(int fd);

static inline bool op_is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether a folder is this process's root. */
bool op_is_our_root(int dir_fd);

/* Appends the file to `ret`. One that is longer than `max_size` fails with EFBIG. */
OP_MUST_CHECK struct op_error *op_file_read(int dir_fd, const char *path, size_t max_size,
					    struct op_buf *ret);
/* A small file of /proc or /sys without its last newline, or NULL. The caller frees it. */
char *op_file_read_value(int dir_fd, const char *path);

/* These retry short transfers. They return false with errno set; EIO if the file ends first. */
bool op_write_all(int fd, const void *bytes, size_t size);
bool op_read_at(int fd, void *bytes, size_t size, uint64_t offset);

/*
 * Opens a regular file for reading. Anything else fails with EINVAL without being opened, since
 * opening a FIFO blocks and opening a device acts on it. Returns -1 with errno set.
 */
int op_file_open_regular(int dir_fd, const char *path);
/* The same for a descriptor opened with O_PATH, which stays the caller's. */
int op_file_reopen_regular(int path_fd);
/*
 * Opens `path` with O_PATH and `flags`, as a process whose root is `root_fd` would find it: neither
 * a link nor ".." leads out of that folder. Returns -1 with errno set; ENOSYS before Linux 5.6.
 */
int op_file_find_in_root(int root_fd, const char *path, int flags);

/* Makes the folder, with `mode`, and any missing parents. */
OP_MUST_CHECK struct op_error *op_make_dirs(const char *path, mode_t mode);
/* Removes a file or a folder with all that it holds, following no link. Absence is success. */
OP_MUST_CHECK struct op_error *op_remove_tree(int dir_fd, const char *path);
/* Appends a folder's entries, without "." and "..", in byte order. */
OP_MUST_CHECK struct op_error *op_list_dir(int dir_fd, const char *path, struct op_string_vec *ret);

/* Closes every descriptor from this one up. */
void op_close_from(int first_fd);

/* TMPDIR, or /tmp if that is unset or empty. */
const char *op_temp_dir(void);

/* What follows the last slash. */
const char *op_basename(const char *path);

#endif
