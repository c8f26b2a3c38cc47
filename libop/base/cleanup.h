/*
 * Scope guards. A guarded variable is released when it goes out of scope, so it is always
 * initialised, and handed over only through op_steal(). Guards and goto do not mix.
 *
 *	OP_AUTO_FREE char *path = op_asprintf(...);
 *	OP_AUTO(op_pack) *pack = op_pack_create();
 *	*ret = op_steal(pack);
 */
#ifndef OP_BASE_CLEANUP_H
#define OP_BASE_CLEANUP_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OP_CLEANUP(function) __attribute__((cleanup(function)))

/* Lets OP_AUTO(name) guard a `struct name *` that name_destroy() releases. */
#define OP_DEFINE_AUTO(name)                                     \
	static inline void name##_cleanup(struct name **guarded) \
	{                                                        \
		name##_destroy(*guarded);                        \
	}
#define OP_AUTO(name) OP_CLEANUP(name##_cleanup) struct name

#define OP_AUTO_FREE OP_CLEANUP(op_cleanup_free)
#define OP_AUTO_CLOSE OP_CLEANUP(op_cleanup_close)
#define OP_AUTO_FCLOSE OP_CLEANUP(op_cleanup_fclose)
#define OP_AUTO_CLOSEDIR OP_CLEANUP(op_cleanup_closedir)

#define op_steal(pointer)                                \
	({                                               \
		__typeof__(pointer) stolen_ = (pointer); \
		(pointer) = NULL;                        \
		stolen_;                                 \
	})

static inline int op_steal_fd(int *fd)
{
	int stolen = *fd;

	*fd = -1;
	return stolen;
}

static inline void op_cleanup_free(void *guarded)
{
	free(*(void **)guarded);
}

/* Closes *fd unless it is negative, and sets it to -1. */
static inline void op_cleanup_close(int *fd)
{
	if (*fd >= 0)
		close(op_steal_fd(fd));
}

static inline void op_cleanup_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void op_cleanup_closedir(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

#endif
