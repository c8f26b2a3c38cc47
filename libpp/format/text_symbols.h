/* The layouts by symbol: left-aligned fields, for the flat list, details, call graph and trees. */
#ifndef PP_FORMAT_TEXT_SYMBOLS_H
#define PP_FORMAT_TEXT_SYMBOLS_H

#include "libpp/format/report.h"

void pp_text_symbols(const struct pp_report *report, const struct pp_table *table, FILE *out);

#endif
