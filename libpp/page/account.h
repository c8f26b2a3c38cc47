/* What a page's header says: what was counted, and what was lost, unnamed or folded. */
#ifndef PP_PAGE_ACCOUNT_H
#define PP_PAGE_ACCOUNT_H

#include "libpp/page/encode.h"

/* Adds members to the open object. */
void pp_page_account(struct op_buf *buf, const struct pp_page *page);

#endif
