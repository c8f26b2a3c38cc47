/*
 * The samples that OProfile lost, which only its log tells of. One log serves every session of a
 * folder, with a block of statistics for each run, and its times have no zone. So a session's runs
 * are recognised by the samples that they stored.
 */
#ifndef OPD_SOURCE_IMPORT_OPROFILE_LOG_H
#define OPD_SOURCE_IMPORT_OPROFILE_LOG_H

#include <stdbool.h>

#include "libop/base/vec.h"

struct opd_oprofile_run {
	uint64_t stored;
	uint64_t lost_by_kernel; /* which OProfile never received */
	uint64_t dropped; /* which it received and did not store */
};

struct opd_oprofile_log OP_VEC_BODY(struct opd_oprofile_run);

/* Appends the runs of operf.log or oprofiled.log, the oldest first. The text is cut up in place. */
void opd_oprofile_log_parse(char *text, struct opd_oprofile_log *ret);
/* Sums the latest runs in a row that stored just so many samples. False if there are none. */
bool opd_oprofile_log_match(const struct opd_oprofile_log *log, uint64_t stored,
			    struct opd_oprofile_run *ret);

#endif
