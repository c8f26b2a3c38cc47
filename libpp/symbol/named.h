/*
 * Opening the files that profiled code names: its sources, and its debug, dwz and split DWARF
 * files. libop/base/owners.h has the rule. Here is who the owners are once a binary has been
 * copied, and what the user has allowed by naming a folder.
 */
#ifndef PP_SYMBOL_NAMED_H
#define PP_SYMBOL_NAMED_H

#include "libpp/symbol/names.h"

/* The path of a kept file. The caller frees it. */
char *pp_kept_path(const char *session_dir, const struct op_id *id, const char *suffix);

/*
 * As op_open_for(). Inside a folder of the search, or one of `folders`, which may be NULL, only
 * what lies below that folder must be open to the owners; inside an archive, nothing.
 */
int pp_open_named(const struct pp_search *search, const struct op_string_vec *folders,
		  const struct op_owners *owners, const char *path);

/* Of a file of the image with this id. For a copy, they include the owners of its original. */
struct op_owners pp_file_owners(const struct pp_search *search, const struct op_id *id,
				const char *path, int fd);
/* Of the process that ran a script, or announced the code in an anonymous region. */
struct op_owners pp_process_owners(const struct pp_search *search, const struct op_pack *pack,
				   const struct op_image *image);

#endif
