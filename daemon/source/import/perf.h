/*
 * A perf recording as a source of the pipeline. Its records are in order only within a ring. perf
 * marks each pass over its rings, and a record is never older than the newest of two passes before,
 * so memory holds two passes whatever the length of the file.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_H
#define OPD_SOURCE_IMPORT_PERF_H

#include "daemon/source/import/options.h"

struct opd_perf;

/* Takes the descriptor. The name and the options outlive the result. */
OP_MUST_CHECK struct op_error *opd_perf_open(int fd, const char *name,
					     const struct opd_import_options *options,
					     struct opd_perf **ret);
void opd_perf_destroy(struct opd_perf *perf);
OP_DEFINE_AUTO(opd_perf)

OP_MUST_CHECK struct op_error *opd_perf_run(struct opd_perf *perf, struct op_writer *writer);

#endif
