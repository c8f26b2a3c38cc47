/*
 * An archive as one file: a tar of its folder, compressed as its name says. libarchive is loaded
 * when it is first needed, as it brings libraries that would slow every command's start.
 */
#ifndef PP_ANNOTATE_TAR_H
#define PP_ANNOTATE_TAR_H

#include <stdint.h>

#include "libpp/annotate/tree.h"

/* Writes the folder's files to `fd`. The ending of `name` chooses the compression. */
OP_MUST_CHECK struct op_error *pp_tar_pack(int folder_fd, const char *name, int fd);

/*
 * Anybody may have made the file. Only its regular files are taken, under the tree and with its
 * mode, so there are no links, devices or owners. Fails with EFBIG before they take more than
 * `max_size` bytes, and with EILSEQ if it is no tar file at all.
 */
OP_MUST_CHECK struct op_error *pp_tar_unpack(int fd, const struct pp_tree *tree, uint64_t max_size);

#endif
