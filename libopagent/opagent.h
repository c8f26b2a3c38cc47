/*
 * SPDX-License-Identifier: MIT
 *
 * libopagent: a runtime announces the code that it generates, so that profiles can name it.
 * Any thread may call any function. Failure is NULL or -1, with errno set. See libopagent(3).
 */
#ifndef OPAGENT_H
#define OPAGENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void *op_agent_t;

/* The code from `vma` up to the next entry's comes from this line. */
struct debug_line_info {
	unsigned long vma;
	unsigned int lineno;
	const char *filename;
};

op_agent_t op_open_agent(void);
int op_close_agent(op_agent_t agent);

/* From now on `size` bytes at `vma` have this name. `code` holds those bytes, or is NULL. */
int op_write_native_code(op_agent_t agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size);
/* Adds lines to what was last announced with this `code`, or at this address. */
int op_write_debug_line_info(op_agent_t agent, const void *code, size_t count,
			     const struct debug_line_info *lines);
/* What was announced at `vma` has gone. */
int op_unload_native_code(op_agent_t agent, uint64_t vma);

int op_major_version(void);
int op_minor_version(void);

#ifdef __cplusplus
}
#endif

#endif
