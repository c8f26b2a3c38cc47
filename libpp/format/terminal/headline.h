/*
 * What stands above the table: what ran, how much it took, and how far the samples can be trusted.
 */
#ifndef PP_FORMAT_TERMINAL_HEADLINE_H
#define PP_FORMAT_TERMINAL_HEADLINE_H

#include "libpp/format/report.h"

void pp_headline_write(const struct pp_report *report, FILE *out);

#endif
