#include "daemon/track/cgroups.h"

#include "libop/base/text.h"

enum { MAX_CGROUPS = 8192, MAX_PATHS_SIZE = 1 << 20 };

static void forget(struct opd_cgroups *cgroups)
{
	op_table_deinit(&cgroups->known);
	op_interner_deinit(&cgroups->paths);
}

void opd_cgroups_deinit(struct opd_cgroups *cgroups)
{
	forget(cgroups);
	free(op_steal(cgroups->prefix));
}

static const char *remember(struct opd_cgroups *cgroups, uint64_t id, const char *path)
{
	if (cgroups->known.count >= MAX_CGROUPS || cgroups->paths.total_size >= MAX_PATHS_SIZE)
		forget(cgroups);
	path = op_intern(&cgroups->paths, path);
	op_table_row(&cgroups->known, path, { .id = id })->path = path;
	return path;
}

static char *ask_host(const struct opd_host *host, uint64_t id)
{
	return id && host->cgroup_path ? host->cgroup_path(host->context, id) : NULL;
}

/*
 * A record's path starts at the kernel's root cgroup, and the host's at the root of its mount. They
 * differ where the whole system is a container, as a node of kind or an LXC guest is. The host's is
 * the one that users see there, and a cgroup must not have two.
 */
void opd_cgroups_add(struct opd_cgroups *cgroups, uint64_t id, const char *path)
{
	OP_AUTO_FREE char *mounted = cgroups->prefix ? NULL : ask_host(cgroups->host, id);

	if (mounted && op_ends_with(path, mounted))
		cgroups->prefix = op_strndup(path, strlen(path) - strlen(mounted));
	if (cgroups->prefix && op_starts_with(path, cgroups->prefix) &&
	    path[strlen(cgroups->prefix)] == '/')
		path += strlen(cgroups->prefix);
	remember(cgroups, id, path);
}

const char *opd_cgroups_path(struct opd_cgroups *cgroups, uint64_t id)
{
	uint32_t row = op_table_find(&cgroups->known, path, { .id = id });

	if (row != OP_NONE)
		return cgroups->known.items[row].path;

	OP_AUTO_FREE char *path = ask_host(cgroups->host, id);

	return remember(cgroups, id, path);
}
