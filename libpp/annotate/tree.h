/*
 * A folder that mirrors other paths. The paths come from profiled programs, so whatever they hold,
 * nothing is written outside the folder: ".." stops at its top, and no link in it is followed.
 */
#ifndef PP_ANNOTATE_TREE_H
#define PP_ANNOTATE_TREE_H

#include <stdbool.h>
#include <sys/types.h>

#include "libop/base/error.h"

/* Without ".", doubled slashes and any ".." that follows a name. The caller frees it. */
char *pp_path_tidy(const char *path);
/* Where a path lies in a tree: tidy, and with neither "/" nor ".." before it. */
char *pp_path_in_tree(const char *path);

struct pp_tree {
	int fd;
	const char *path; /* borrowed */
	mode_t mode; /* of new files; folders may be searched by whoever may read those */
};

/* Makes the folder if it is missing. "/" is refused. `tree->fd` is -1 on failure. */
OP_MUST_CHECK struct op_error *pp_tree_init(struct pp_tree *tree, const char *path, mode_t mode);
void pp_tree_deinit(struct pp_tree *tree);
#define PP_AUTO_TREE OP_CLEANUP(pp_tree_deinit) struct pp_tree

struct pp_tree_file {
	const char *path; /* what it mirrors */
	struct op_error *(*fill)(void *context, int fd);
	/* Is shown a regular file that is in the way. NULL replaces none. */
	bool (*may_replace)(void *context, int fd);
	void *context;
	bool is_private; /* whatever the tree's mode */
};

/* The file appears whole or not at all. Fails with EEXIST if something else keeps its place. */
OP_MUST_CHECK struct op_error *pp_tree_add(const struct pp_tree *tree,
					   const struct pp_tree_file *file);

#endif
