#include "libpp/symbol/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "config.h"
#include "libop/base/file.h"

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

/* The library does not tell where it is; debuginfod-client-config(7) does. */
static char *cache_path(void)
{
	const char *given = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ?: "/";
	OP_AUTO_FREE char *old = op_asprintf("%s/.debuginfod_client_cache", home);

	if (given)
		return op_strdup(given);
	if (access(old, F_OK) == 0)
		return op_steal(old);
	return caches && *caches ? op_asprintf("%s/debuginfod_client", caches) :
				   op_asprintf("%s/.cache/debuginfod_client", home);
}

int pp_debuginfod_open_cache(void)
{
	if (!has_servers())
		return -1;

	OP_AUTO_FREE char *path = cache_path();

	op_error_destroy(op_make_dirs(path, 0700));
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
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

int pp_debuginfod_open_cache(void)
{
	return -1;
}

const char *pp_debuginfod_advice(void)
{
	return "build oplens with libdebuginfod and set DEBUGINFOD_URLS";
}

#endif
