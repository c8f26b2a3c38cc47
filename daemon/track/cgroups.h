/* The paths of cgroups by id: from records, or else from the host. Forgotten when too many. */
#ifndef OPD_TRACK_CGROUPS_H
#define OPD_TRACK_CGROUPS_H

#include "daemon/host/host.h"

struct opd_cgroup {
	uint64_t id;
	const char *path;
};

struct opd_cgroups {
	const struct opd_host *host;
	OP_TABLE(struct opd_cgroup) known;
	struct op_interner paths;
	/* What records put before the host's paths; NULL until one has been compared. */
	char *prefix;
};

void opd_cgroups_deinit(struct opd_cgroups *cgroups);
/* Takes the path that a record gives. */
void opd_cgroups_add(struct opd_cgroups *cgroups, uint64_t id, const char *path);
/* Good until the next call; "" where it is not known. */
const char *opd_cgroups_path(struct opd_cgroups *cgroups, uint64_t id);

#endif
