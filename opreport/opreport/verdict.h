/* What --fail-above says of a difference. */
#ifndef OPREPORT_VERDICT_H
#define OPREPORT_VERDICT_H

#include "libpp/format/report.h"

#define OPREPORT_EXIT_GREW 3

/* Tells of all that grew by more than `percent`, and whether any of it did so beyond noise. */
OP_MUST_CHECK struct op_error *opreport_judge(const struct pp_report *report, double percent,
					      struct op_notifier notifier, bool *ret_fails);

#endif
