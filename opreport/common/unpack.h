/* Opening an archive that is one file. A confined child unpacks it, as anybody may have made it. */
#ifndef OPREPORT_COMMON_UNPACK_H
#define OPREPORT_COMMON_UNPACK_H

#include "opreport/common/scratch.h"

/*
 * `*ret_folder` is then an archive or a session folder inside the scratch folder; the caller frees
 * it. The process must have one thread, and not be confined yet.
 */
OP_MUST_CHECK struct op_error *op_unpack(const char *path, const struct op_scratch *scratch,
					 char **ret_folder);

#endif
