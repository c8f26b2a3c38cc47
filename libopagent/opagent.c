/* SPDX-License-Identifier: MIT */
#include "libopagent/opagent.h"

#include <errno.h>
#include <stdlib.h>

#include "libopagent/announce.h"

#define HANDLE_MARK UINT64_C(0x746e656761706f)

/* All of a process's handles lead to its one dump. */
struct handle {
	uint64_t mark;
};

static int result_of(int code)
{
	if (!code)
		return 0;
	errno = code;
	return -1;
}

static bool is_handle(const struct handle *handle)
{
	return handle && handle->mark == HANDLE_MARK;
}

op_agent_t op_open_agent(void)
{
	if (result_of(opa_begin()))
		return NULL;

	struct handle *handle = malloc(sizeof(*handle));

	if (handle)
		handle->mark = HANDLE_MARK;
	return handle;
}

int op_close_agent(op_agent_t agent)
{
	if (!is_handle(agent))
		return result_of(EINVAL);
	free(agent);
	return 0;
}

int op_write_native_code(op_agent_t agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size)
{
	if (!is_handle(agent) || !name || vma + size < vma)
		return result_of(EINVAL);
	return result_of(opa_load(&(struct opa_code){ name, vma, code, size }, NULL, 0));
}

int op_write_debug_line_info(op_agent_t agent, const void *code, size_t count,
			     const struct debug_line_info *lines)
{
	if (!is_handle(agent) || (count && !lines))
		return result_of(EINVAL);
	return count ? result_of(opa_add_lines(code, lines, count)) : 0;
}

int op_unload_native_code(op_agent_t agent, uint64_t vma)
{
	return result_of(is_handle(agent) ? opa_unload(vma) : EINVAL);
}

int op_major_version(void)
{
	return 1;
}

int op_minor_version(void)
{
	return 0;
}
