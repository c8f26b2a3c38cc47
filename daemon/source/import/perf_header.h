/*
 * What a perf recording says of itself. The file form has it in sections around the data, and the
 * pipe form in records before the samples. Any of it but the events may be missing.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_HEADER_H
#define OPD_SOURCE_IMPORT_PERF_HEADER_H

#include <linux/perf_event.h>

#include "daemon/source/import/input.h"
#include "daemon/source/import/perf_format.h"
#include "libop/base/cursor.h"
#include "libop/base/intern.h"
#include "libop/store/image.h"

#define OPD_PERF_MAX_EVENTS 4096

struct opd_perf_event {
	struct perf_event_attr attr;
	const char *name; /* or NULL */
};

struct opd_perf_id {
	uint64_t id;
	uint32_t event;
};

struct opd_perf_binary {
	const char *path; /* interned */
	struct op_id build_id;
	bool doubtful; /* the path stood for more than one file */
	bool mapped;
	uint64_t inode, inode_generation; /* of its mappings */
	uint64_t first_time_ns; /* of the earliest */
};

struct opd_perf_header {
	uint64_t data_start, data_end; /* the end is UINT64_MAX where it is that of the input */
	bool unfinished; /* perf never came back to complete the header */
	bool lacks_features; /* some that it lists are beyond the end of the file */
	bool has_thread_files;
	OP_VEC(struct opd_perf_event) events;
	OP_TABLE(struct opd_perf_id) ids;
	OP_TABLE(struct opd_perf_binary) binaries;
	const char *hostname, *os_release, *arch, *cpu_name; /* each may be NULL */
	const char *command, *program; /* perf's whole line, and what it ran; or NULL */
	uint32_t cpu_count;
	bool has_wall_offset;
	int64_t wall_offset_ns;
	struct op_interner strings;
};

void opd_perf_header_deinit(struct opd_perf_header *header);

/* Fills a zeroed header. The input is made seekable if its form needs that. */
OP_MUST_CHECK struct op_error *opd_perf_header_read(struct opd_input *input,
						    struct opd_perf_header *header);
/* Takes in one of perf's own records; those that say nothing of use are ignored. */
void opd_perf_header_follow(struct opd_perf_header *header, const void *record, size_t size);

/* The event of a record of the kernel's. There is at least one event. */
const struct opd_perf_event *opd_perf_event_of(const struct opd_perf_header *header,
					       const void *record, size_t size);
/* The row for a path in the table of build-ids, or NULL. */
struct opd_perf_binary *opd_perf_binary_find(struct opd_perf_header *header, const char *path);

#endif
