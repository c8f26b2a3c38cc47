/* opreport --sessions: a row for each session of a folder, the latest first. */
#ifndef PP_FORMAT_SESSIONS_H
#define PP_FORMAT_SESSIONS_H

#include "libpp/format/report.h"

/* Takes `spec`, `options` and `view` of the report, and needs no profile. */
OP_MUST_CHECK struct op_error *pp_sessions_write(const struct pp_report *report,
						 const struct pp_format *format, FILE *out);

#endif
