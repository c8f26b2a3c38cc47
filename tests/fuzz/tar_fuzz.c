/*
 * An archive's file. Whatever it holds, nothing appears beside the folder that it is unpacked in.
 */
#include <sys/mman.h>

#include "libop/base/file.h"
#include "libpp/annotate/tar.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	OP_AUTO_FREE char *outer = op_asprintf("%s/tar-fuzz-XXXXXX", op_temp_dir());
	OP_AUTO_CLOSE int fd = memfd_create("tar", MFD_CLOEXEC);
	PP_AUTO_TREE tree = { .fd = -1 };
	OP_AUTO_STRINGS names = { 0 };

	if (!mkdtemp(outer) || !op_write_all(fd, bytes, size) || lseek(fd, 0, SEEK_SET))
		abort();
	OP_AUTO_FREE char *inner = op_asprintf("%s/inner", outer);

	if (pp_tree_init(&tree, inner, 0600))
		abort();
	op_error_destroy(pp_tar_unpack(fd, &tree, 1 << 20));
	if (op_list_dir(AT_FDCWD, outer, &names) || names.count != 1 ||
	    op_remove_tree(AT_FDCWD, outer))
		abort();
	return 0;
}
