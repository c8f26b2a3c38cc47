/* What a report says before its table: the CPU, what was counted, when, and in which columns. */
#ifndef PP_FORMAT_PREAMBLE_H
#define PP_FORMAT_PREAMBLE_H

#include "libop/base/buf.h"
#include "libpp/query/pairing.h"

/* Each of these appends whole lines, printable. `pairing` may be NULL. */
void pp_buf_preamble(struct op_buf *buf, const struct pp_profile *profile,
		     const struct pp_pairing *pairing);
/* The parts of it. */
void pp_buf_counted(struct op_buf *buf, const struct pp_profile *profile);
void pp_buf_covered_span(struct op_buf *buf, const struct pp_profile *profile, const char *lead);
/* That span, and its gaps. */
void pp_buf_coverage(struct op_buf *buf, const struct pp_profile *profile, const char *lead);

/* What heads a column, such as "cpu-clock:1000000" or "cpu:0"; printable. Free it. */
char *pp_column_title(const struct pp_profile *profile, uint32_t id);

/* As OProfile writes a percentage: seven characters. */
void pp_buf_percent(struct op_buf *buf, double percent);

#endif
