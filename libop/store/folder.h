/*
 * The folders that a writer works in. A path is resolved once, a step at a time, and refused if
 * another user could swap or write what it leads to. From then on everything goes through held
 * descriptors, and no link is followed.
 */
#ifndef OP_STORE_FOLDER_H
#define OP_STORE_FOLDER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "libop/base/error.h"

/* Who besides the owner may read what is made. */
struct op_access {
	bool shared;
	gid_t group;
};

/* Opens the session folder, making what is missing. */
OP_MUST_CHECK struct op_error *op_folder_open_path(const char *path, struct op_access access,
						   int *ret_fd);
/* Opens or makes a folder inside a trusted one. `shown` is its path, for messages. */
OP_MUST_CHECK struct op_error *op_folder_open(int dir_fd, const char *name, const char *shown,
					      struct op_access access, int *ret_fd);

/* Neither of those syncs. This syncs a folder and those above it, or sets errno. */
bool op_folder_sync_path(int fd);

/* Whether the folder's mode and group are those of `access`. */
bool op_folder_has_access(int fd, struct op_access access);
/* These return false, or -1, with errno set. */
bool op_folder_set_access(int fd, struct op_access access);
/* The same for an entry and all below it. */
bool op_folder_set_access_below(int dir_fd, const char *name, struct op_access access);
/* A new file, open for reading and writing. */
int op_folder_create_file(int dir_fd, const char *name, struct op_access access);
/* These two follow no link, and the second opens nothing but a regular file. */
int op_folder_open_dir(int dir_fd, const char *name);
int op_folder_open_file(int dir_fd, const char *name, int flags);

/* Whether `name` still leads to what `fd` has open. */
bool op_folder_holds(int dir_fd, const char *name, int fd);

/* The room that an entry and all below it take on the disk. */
uint64_t op_folder_size(int dir_fd, const char *name);

#endif
