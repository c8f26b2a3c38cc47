/*
 * What must be known of a perf recording before its first record is followed: its span, where its
 * kernel lay, and which paths stood for more than one file. A file is surveyed whole, and a pipe up
 * to its first sample.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_SURVEY_H
#define OPD_SOURCE_IMPORT_PERF_SURVEY_H

#include "daemon/source/import/perf_host.h"
#include "daemon/source/import/perf_reader.h"

struct opd_perf_survey {
	struct opd_perf_host *host; /* whose header, times and kernel text it fills in */
	uint64_t samples;
	bool marks_rounds;
};

void opd_perf_survey_follow(struct opd_perf_survey *survey, const struct opd_perf_record *record);
/* For the rest of a pipe, as it is imported: only its paths are still of use. */
void opd_perf_survey_follow_late(struct opd_perf_survey *survey, const struct opd_perf_record *raw);

#endif
