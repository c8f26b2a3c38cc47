/* A catalog of events in OProfile's two layouts. */
#ifndef OPHELP_LISTING_H
#define OPHELP_LISTING_H

#include "libop/event/catalog.h"

void ophelp_print_text(const struct op_catalog *catalog, FILE *out);
void ophelp_print_xml(const struct op_catalog *catalog, FILE *out);

#endif
