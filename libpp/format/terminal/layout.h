/* The table layout: opreport's lists, call graph and trees, for people at a terminal. */
#ifndef PP_FORMAT_TERMINAL_LAYOUT_H
#define PP_FORMAT_TERMINAL_LAYOUT_H

#include "libpp/format/report.h"

/* As a format's `prepare`. */
void pp_layout_prepare(struct pp_view *view, struct pp_options *options);
void pp_layout_write(const struct pp_report *report, const struct pp_table *table, FILE *out);

#endif
