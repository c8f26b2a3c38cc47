/* The layout by image: right-aligned, with an application's images indented under it. */
#ifndef PP_FORMAT_TEXT_IMAGES_H
#define PP_FORMAT_TEXT_IMAGES_H

#include "libpp/format/report.h"

void pp_text_images(const struct pp_report *report, const struct pp_table *table, FILE *out);

#endif
