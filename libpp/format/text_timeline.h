/* opreport --timeline, as text. */
#ifndef PP_FORMAT_TEXT_TIMELINE_H
#define PP_FORMAT_TEXT_TIMELINE_H

#include "libpp/format/report.h"

void pp_text_timeline(const struct pp_report *report, FILE *out);

#endif
