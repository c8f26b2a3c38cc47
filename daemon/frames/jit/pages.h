/* The sampled pages of anonymous code, as they were when each was first sampled in a pack. */
#ifndef OPD_FRAMES_JIT_PAGES_H
#define OPD_FRAMES_JIT_PAGES_H

#include "daemon/host/host.h"

enum { OPD_CODE_PAGE_SIZE = 4096 };

struct opd_code_page {
	uint64_t exec_id, runtime_addr;
	uint8_t *bytes; /* NULL if it could not be read */
};

union opd_code_pages OP_TABLE_BODY(struct opd_code_page);

void opd_code_pages_clear(union opd_code_pages *pages);
/* Saves the page of the address, unless it is saved or the budget is spent. */
void opd_code_pages_save(union opd_code_pages *pages, const struct opd_host *host, uint64_t exec_id,
			 int32_t tid, uint64_t runtime_addr);
/* The page of the address, or NULL. */
const uint8_t *opd_code_pages_find(const union opd_code_pages *pages, uint64_t exec_id,
				   uint64_t runtime_addr);

#endif
