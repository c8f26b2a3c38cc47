/* opreport --stats, as text. */
#ifndef PP_FORMAT_TEXT_STATS_H
#define PP_FORMAT_TEXT_STATS_H

#include "libpp/format/report.h"

void pp_text_stats(const struct pp_report *report, FILE *out);

#endif
