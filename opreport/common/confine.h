/* The reading tools give any user's files to libdw and bfd, so as root they confine themselves. */
#ifndef OPREPORT_COMMON_CONFINE_H
#define OPREPORT_COMMON_CONFINE_H

#include "libop/cli/output.h"
#include "opreport/common/reading.h"

/*
 * Call it once the output is open, and before anything is loaded. The tool keeps its output, and
 * the network only if it was given a URL, as an option or in DEBUGINFOD_URLS.
 */
OP_MUST_CHECK struct op_error *op_reading_confine(const struct op_reading *reading,
						  struct op_output *output);
/*
 * For opexport when it sends. It keeps the network, and its bookmarks' folder if that is not NULL.
 */
OP_MUST_CHECK struct op_error *op_sending_confine(const struct op_reading *reading,
						  const char *state_dir);

#endif
