/*
 * SPDX-License-Identifier: MIT
 *
 * What this process has announced, and the one dump that says so. Both belong to the process and
 * not to a caller: they last until it ends, and a forked child starts afresh. Every function may be
 * called from any thread, and returns 0 or an errno value.
 */
#ifndef OPAGENT_ANNOUNCE_H
#define OPAGENT_ANNOUNCE_H

#include <stdbool.h>

#include "libopagent/records.h"

/* Makes the dump if there is none. */
int opa_begin(void);
int opa_load(const struct opa_code *code, const struct debug_line_info *lines, size_t line_count);
/* These two do nothing for code that was never announced, or that other code has overlapped. */
int opa_add_lines(const void *bytes, const struct debug_line_info *lines, size_t line_count);
int opa_unload(uint64_t runtime_addr);

#endif
