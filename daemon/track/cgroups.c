#include "daemon/track/cgroups.h"

enum { MAX_CGROUPS = 8192, MAX_PATHS_SIZE = 1 << 20 };

void opd_cgroups_deinit(struct opd_cgroups *cgroups)
{
	op_table_deinit(&cgroups->known);
	op_interner_deinit(&cgroups->paths);
}

const char *opd_cgroups_add(struct opd_cgroups *cgroups, uint64_t id, const char *path)
{
	if (cgroups->known.count >= MAX_CGROUPS || cgroups->paths.total_size >= MAX_PATHS_SIZE)
		opd_cgroups_deinit(cgroups);
	path = op_intern(&cgroups->paths, path);
	op_table_row(&cgroups->known, path, { .id = id })->path = path;
	return path;
}

const char *opd_cgroups_path(struct opd_cgroups *cgroups, uint64_t id)
{
	const struct opd_host *host = cgroups->host;
	uint32_t row = op_table_find(&cgroups->known, path, { .id = id });

	if (row != OP_NONE)
		return cgroups->known.items[row].path;

	OP_AUTO_FREE char *path =
		id && host->cgroup_path ? host->cgroup_path(host->context, id) : NULL;

	return opd_cgroups_add(cgroups, id, path);
}
