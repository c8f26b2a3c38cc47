/*
 * SPDX-License-Identifier: MIT
 *
 * The records of a jitdump (tools/perf/Documentation/jitdump-specification.txt in Linux). Lines
 * count only directly before their load, so the two go out in one write. A load with an empty name
 * says that its range has gone. Functions return 0 or an errno value.
 */
#ifndef OPAGENT_RECORDS_H
#define OPAGENT_RECORDS_H

#include "libopagent/dump.h"
#include "libopagent/opagent.h"

struct opa_code {
	const char *name;
	uint64_t runtime_addr;
	const void *bytes; /* or NULL */
	uint32_t size;
};

/* Where a load is in the dump. */
struct opa_extent {
	uint64_t file_offset;
	uint32_t size;
};

int opa_write_load(struct opa_dump *dump, const struct opa_code *code,
		   const struct debug_line_info *lines, size_t line_count, struct opa_extent *ret);
/* Repeats a load, with its first time, behind these lines. */
int opa_write_load_again(struct opa_dump *dump, struct opa_extent load,
			 const struct debug_line_info *lines, size_t line_count);

#endif
