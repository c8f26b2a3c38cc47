#include <errno.h>

#include "libpp/annotate/tar.h"

static struct op_error *refuse(void)
{
	return op_error_new(
		ENOTSUP,
		"this build has no libarchive; use a folder, and tar to pack or unpack it");
}

struct op_error *pp_tar_pack(int folder_fd OP_UNUSED, const char *name OP_UNUSED, int fd OP_UNUSED)
{
	return refuse();
}

struct op_error *pp_tar_unpack(int fd OP_UNUSED, const struct pp_tree *tree OP_UNUSED,
			       uint64_t max_size OP_UNUSED)
{
	return refuse();
}
