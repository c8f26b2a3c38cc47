/*
 * SPDX-License-Identifier: MIT
 *
 * Where this library's dumps lie, and how they begin.
 */
#ifndef OPAGENT_HEADER_H
#define OPAGENT_HEADER_H

#include <stdint.h>

#define OPA_TMP "/tmp"
#define OPA_FOLDER_PREFIX "opagent-"
#define OPA_MARK "opagent"

enum { OPA_CODE_LOAD = 0, OPA_CODE_DEBUG_INFO = 2, OPA_CODE_UNWINDING_INFO = 4 };

struct opa_file_header {
	uint32_t magic, version, size, machine, reserved, pid;
	uint64_t time_ns, flags;
	/* The rest is a record of no unwinding rules, since perf misreads a longer header. */
	uint32_t record_type, record_size;
	uint64_t record_time_ns, rule_sizes[3];
	char mark[sizeof(OPA_MARK)];
};

#endif
