/*
 * Text that a program has moved onto anonymous or huge pages. An anonymous mapping that lies where
 * a file's text was, or should be, stands for that file on each page whose bytes match it.
 */
#ifndef OPD_FRAMES_MOVED_H
#define OPD_FRAMES_MOVED_H

#include "daemon/track/files.h"

struct opd_checked_page {
	uint64_t exec_id, mapping_time_ns, runtime_addr;
	enum { OPD_PAGE_UNCHECKED, OPD_PAGE_MATCHES, OPD_PAGE_DIFFERS } state;
};

union opd_checked_pages OP_TABLE_BODY(struct opd_checked_page);

struct opd_moved_query {
	struct opd_files *files;
	uint64_t exec_id;
	int32_t tid;
	struct opd_mapping *mapping; /* anonymous, with an origin */
	uint64_t runtime_addr;
};

/* Whether the origin's file is what the address holds. */
bool opd_is_moved_text(union opd_checked_pages *pages, const struct opd_moved_query *query);

#endif
