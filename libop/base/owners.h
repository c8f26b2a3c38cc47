/*
 * Opening a file that somebody else has named. A binary's debug data can name any path, so reading
 * that with our own rights would let its owner have root read for them. Here the path is followed a
 * step at a time, and each folder and the file must be open to the owners too, by mode, groups and
 * access control list. Whoever owns a link on the way has chosen the rest, and so joins them.
 */
#ifndef OP_BASE_OWNERS_H
#define OP_BASE_OWNERS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "libop/base/error.h"

#define OP_MAX_OWNERS 4

/* The users who had a say in a name. A zeroed one is anybody: only what all may read is opened. */
struct op_owners {
	uint32_t count;
	uid_t uids[OP_MAX_OWNERS];
};

/* For names that the user gave. */
#define OP_TRUSTED ((struct op_owners){ 1, { 0 } })

void op_owners_add(struct op_owners *owners, uid_t uid);
void op_owners_join(struct op_owners *owners, const struct op_owners *more);
/* Adds whoever may have written this file, or put a file in this folder. */
void op_owners_add_writers(struct op_owners *owners, const struct stat *status);

/*
 * Owners as a session records them: "UID,UID@MACHINE". Another machine's numbers mean nothing here,
 * so its record is read as anybody, like a NULL or a malformed one. The caller frees the text.
 */
#define OP_FACT_OWNERS "owners of " /* with an anonymous region's id, the key of a pack's fact */
char *op_owners_format(const struct op_owners *owners);
struct op_owners op_owners_parse(const char *text);

/*
 * Opens a regular file for reading, or returns -1 with errno set: OP_EREFUSED if an owner could
 * not, and EINVAL for another kind of file. The path starts at `root_fd`, which is itself not
 * checked, and neither a link nor ".." leads out of that.
 */
int op_open_in_root_for(const struct op_owners *owners, int root_fd, const char *path);
/* The same for any path of ours. The folders above the working directory are on the way too. */
int op_open_for(const struct op_owners *owners, const char *path);

/* Whether the user may read a file that is open, whatever the way to it. */
bool op_user_may_read(uid_t uid, int fd, const struct stat *status);

#define OP_EREFUSED EKEYREJECTED

/* Says that the path was refused, and for whose sake. */
struct op_error *op_owners_refusal(const struct op_owners *owners, const char *path);

#endif
