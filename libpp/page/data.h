/*
 * The JSON inside a page, which web/data.js describes and reads; the two change together. It is no
 * interface: a page carries the script that understands it.
 */
#ifndef PP_PAGE_DATA_H
#define PP_PAGE_DATA_H

#include "libop/base/buf.h"
#include "libpp/format/report.h"

/* `buf` starts empty. */
void pp_page_data(struct op_buf *buf, const struct pp_report *report);

#endif
