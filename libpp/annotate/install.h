/* Putting an archive that has been made aside into its folder, which may hold an earlier one. */
#ifndef PP_ANNOTATE_INSTALL_H
#define PP_ANNOTATE_INSTALL_H

#include "libop/base/error.h"

/* Where it is made, inside that folder. */
#define PP_ARCHIVE_STAGING ".oplens-new"

/* Whether an archive could be made there. */
OP_MUST_CHECK struct op_error *pp_archive_check_folder(const char *folder);
/* Sessions and files of the same names are replaced, and all else stays. No link is followed. */
OP_MUST_CHECK struct op_error *pp_archive_install(int staging_fd, int folder_fd);

#endif
