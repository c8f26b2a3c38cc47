#include "daemon/frames/moved.h"

#include "libop/base/file.h"

enum {
	PAGE_SIZE = 4096,
	MAX_CHECKED_PAGES = 1 << 15,
	/* An origin that has never matched is given up after this many pages. */
	MAX_MISMATCHES = 8,
	/* lld and mold put text up to this much further on in memory than in the file. */
	MAX_SLIDE = 128 * 1024,
};

static bool file_has(int fd, uint64_t file_offset, const uint8_t *page)
{
	uint8_t bytes[PAGE_SIZE] = { 0 };

	return file_offset <= INT64_MAX &&
	       pread(fd, bytes, sizeof(bytes), (off_t)file_offset) > 0 &&
	       !memcmp(bytes, page, sizeof(bytes));
}

/* The first match settles the origin's offset, which was only a guess if it came from /proc. */
static bool matches(const struct opd_moved_query *query, uint64_t page_addr, const uint8_t *page)
{
	struct opd_mapping *origin = query->mapping->origin;
	OP_AUTO_CLOSE int fd = opd_files_open(query->files, query->tid, origin);
	uint64_t file_offset = opd_mapping_offset(origin, page_addr);
	uint64_t max_slide = origin->matched_pages ? 0 : MAX_SLIDE;

	for (uint64_t slide = 0; fd >= 0 && slide <= max_slide; slide += PAGE_SIZE)
		if (file_has(fd, file_offset - slide, page)) {
			origin->file_offset -= slide;
			return true;
		}
	return false;
}

bool opd_is_moved_text(union opd_checked_pages *pages, const struct opd_moved_query *query)
{
	const struct opd_host *host = query->files->host;
	struct opd_mapping *origin = query->mapping->origin;
	uint64_t page_addr = query->runtime_addr - query->runtime_addr % PAGE_SIZE;
	uint8_t bytes[PAGE_SIZE];

	if (!host->read_memory || page_addr < origin->start || page_addr >= origin->end ||
	    (!origin->matched_pages && origin->differing_pages >= MAX_MISMATCHES))
		return false;
	if (pages->count >= MAX_CHECKED_PAGES)
		op_table_clear(pages);

	struct opd_checked_page *page =
		op_table_row(pages, state, { query->exec_id, query->mapping->time_ns, page_addr });

	if (page->state != OPD_PAGE_UNCHECKED)
		return page->state == OPD_PAGE_MATCHES;
	/* A process that has gone is judged by the pages that were seen while it lived. */
	if (!host->read_memory(host->context, query->tid, page_addr, bytes, sizeof(bytes)))
		return origin->matched_pages && !origin->differing_pages;
	page->state = matches(query, page_addr, bytes) ? OPD_PAGE_MATCHES : OPD_PAGE_DIFFERS;
	++*(page->state == OPD_PAGE_MATCHES ? &origin->matched_pages : &origin->differing_pages);
	return page->state == OPD_PAGE_MATCHES;
}
