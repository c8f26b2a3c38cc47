/* The source and instructions of a page's hottest functions, with samples that keep their times. */
#ifndef PP_PAGE_LISTINGS_H
#define PP_PAGE_LISTINGS_H

#include "libpp/page/encode.h"

/* Adds members to the open object. */
void pp_page_listings(struct op_buf *buf, const struct pp_page *page);

#endif
