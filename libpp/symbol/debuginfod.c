#include "libpp/symbol/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "config.h"

#ifdef HAVE_DEBUGINFOD
#include <elfutils/debuginfod.h>

#define LIBRARY "libdebuginfod.so.1"
#define FIND(library, name) ((__typeof__(&(name)))dlsym(library, #name))

static bool has_servers(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && *urls;
}

/* It stays loaded: libcurl and its TLS library are not made to be unloaded. */
static void *load_library(void)
{
	return dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
}

char *pp_debuginfod_fetch(const struct op_id *build_id, enum pp_debuginfod_file which,
			  int *ret_failure)
{
	void *library = build_id->size && has_servers() ? load_library() : NULL;
	char *path = NULL;

	if (!library)
		return NULL;
	__auto_type begin = FIND(library, debuginfod_begin);
	__auto_type end = FIND(library, debuginfod_end);
	__auto_type find = which == PP_DEBUGINFOD_DEBUG ? FIND(library, debuginfod_find_debuginfo) :
							  FIND(library, debuginfod_find_executable);
	debuginfod_client *client = begin && end && find ? begin() : NULL;

	if (!client)
		return NULL;
	int fd = find(client, build_id->bytes, build_id->size, &path);

	end(client);
	if (fd < 0 && fd != -ENOENT)
		*ret_failure = -fd;
	if (fd < 0)
		return NULL;
	close(fd);
	return path;
}

const char *pp_debuginfod_advice(void)
{
	if (!has_servers())
		return "set DEBUGINFOD_URLS";
	return load_library() ? NULL : "install " LIBRARY ", which DEBUGINFOD_URLS needs";
}

#else

char *pp_debuginfod_fetch(const struct op_id *build_id, enum pp_debuginfod_file which,
			  int *ret_failure)
{
	(void)ret_failure;
	(void)build_id;
	(void)which;
	return NULL;
}

const char *pp_debuginfod_advice(void)
{
	return "build oplens with libdebuginfod and set DEBUGINFOD_URLS";
}

#endif
