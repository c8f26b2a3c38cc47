/*
 * Finding an OProfile session in what the user names, and listing its files. Links are not
 * followed.
 */
#ifndef OPD_SOURCE_IMPORT_OPROFILE_TREE_H
#define OPD_SOURCE_IMPORT_OPROFILE_TREE_H

#include "libop/base/error.h"
#include "libop/base/vec.h"
#include "libop/store/pack.h"

struct opd_oprofile_tree {
	char *folder; /* samples/NAME */
	char *abi_path; /* which need not exist */
	char *archive; /* the root of the binaries, if oparchive made it; else NULL */
	char *beside; /* the folder that holds the session folder, where operf was run */
	struct op_string_vec files; /* below `folder` */
	struct op_span span; /* of their mtimes */
};

/* `path` is a session folder, its samples/, one session in that, or an archive. */
OP_MUST_CHECK struct op_error *opd_oprofile_tree_init(struct opd_oprofile_tree *tree,
						      const char *path, const char *session);
void opd_oprofile_tree_deinit(struct opd_oprofile_tree *tree);

#endif
