#include "daemon/frames/jit/pages.h"

enum { MAX_PAGES = 512 };

static struct opd_code_page key_of(uint64_t exec_id, uint64_t runtime_addr)
{
	return (struct opd_code_page){ exec_id, runtime_addr - runtime_addr % OPD_CODE_PAGE_SIZE };
}

void opd_code_pages_clear(union opd_code_pages *pages)
{
	op_for_each (page, pages)
		free(page->bytes);
	op_table_deinit(pages);
}

void opd_code_pages_save(union opd_code_pages *pages, const struct opd_host *host, uint64_t exec_id,
			 int32_t tid, uint64_t runtime_addr)
{
	struct opd_code_page page = key_of(exec_id, runtime_addr);

	if (pages->count >= MAX_PAGES || op_table_find(pages, bytes, page) != OP_NONE)
		return;
	page.bytes = op_malloc(OPD_CODE_PAGE_SIZE);
	if (!host->read_memory || !host->read_memory(host->context, tid, page.runtime_addr,
						     page.bytes, OPD_CODE_PAGE_SIZE))
		free(op_steal(page.bytes));
	op_table_id(pages, bytes, page);
}

const uint8_t *opd_code_pages_find(const union opd_code_pages *pages, uint64_t exec_id,
				   uint64_t runtime_addr)
{
	uint32_t id = op_table_find(pages, bytes, key_of(exec_id, runtime_addr));

	return id == OP_NONE ? NULL : pages->items[id].bytes;
}
