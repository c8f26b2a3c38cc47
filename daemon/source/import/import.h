/*
 * Importing what another profiler recorded: a perf.data file, or a session of OProfile. Opening
 * reads far enough to know that there is something to import, and changes nothing; only then need
 * the caller make room in a session.
 */
#ifndef OPD_SOURCE_IMPORT_IMPORT_H
#define OPD_SOURCE_IMPORT_IMPORT_H

#include "daemon/source/import/options.h"

struct opd_import;

/* `path` is a file, a folder, or "-" for standard input. This reads nothing. */
OP_MUST_CHECK struct op_error *opd_import_find(const char *path, int *ret_fd);
/* `fd` is what was found, and is borrowed. What is no recording is refused by name. */
OP_MUST_CHECK struct op_error *opd_import_open(int fd, const char *path,
					       const struct opd_import_options *options,
					       struct opd_import **ret);
void opd_import_destroy(struct opd_import *import);
OP_DEFINE_AUTO(opd_import)

/*
 * Adds it all to the writer's current session, and seals that; a NULL writer stores nothing. Input
 * that is cut or damaged is imported as far as it is good, with a warning.
 */
OP_MUST_CHECK struct op_error *opd_import_run(struct opd_import *import, struct op_writer *writer);

#endif
