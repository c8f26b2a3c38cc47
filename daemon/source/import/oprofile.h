/*
 * A session that OProfile wrote. It has counts already, with no times and no stacks, so it becomes
 * one pack without passing through the pipeline.
 */
#ifndef OPD_SOURCE_IMPORT_OPROFILE_H
#define OPD_SOURCE_IMPORT_OPROFILE_H

#include "daemon/source/import/options.h"

struct opd_oprofile;

/* Reads it all. A damaged sample file is named in a warning, and the rest is taken. */
OP_MUST_CHECK struct op_error *opd_oprofile_open(const char *path,
						 const struct opd_import_options *options,
						 struct opd_oprofile **ret);
void opd_oprofile_destroy(struct opd_oprofile *session);
OP_DEFINE_AUTO(opd_oprofile)

OP_MUST_CHECK struct op_error *opd_oprofile_run(struct opd_oprofile *session,
						struct op_writer *writer);

#endif
