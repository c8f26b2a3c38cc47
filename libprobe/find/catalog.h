/* The images that have been opened, each file once, and which of them a probe's IMAGE means. */
#ifndef PR_CATALOG_H
#define PR_CATALOG_H

#include "daemon/record/record.h"
#include "libprobe/find/image.h"
#include "libprobe/find/spec.h"

struct pr_image_refs OP_VEC_BODY(struct pr_image *);

/* Starts as { .search = ... }, which outlives it. */
struct pr_catalog {
	const struct pr_search *search;
	struct pr_image_refs all;
	struct pr_image_refs programs; /* the target's */
	struct pr_image_refs libraries; /* those that they have loaded, or are going to */
	bool has_script; /* the target's program is only its interpreter */
	bool needs_listing; /* the programs have yet to load their libraries */
	struct pr_image *kernel;
	struct op_interner mapping_keys;
	struct pr_image_refs by_mapping; /* by the id of the key; NULL for what is not ELF */
};

void pr_catalog_deinit(struct pr_catalog *catalog);

/* These name the target: a command's file, or any number of running processes. */
OP_MUST_CHECK struct op_error *pr_catalog_add_command(struct pr_catalog *catalog, const char *path);
OP_MUST_CHECK struct op_error *pr_catalog_add_process(struct pr_catalog *catalog, int32_t pid);

struct pr_image *pr_catalog_kernel(struct pr_catalog *catalog);
/* The very file that a process mapped, or NULL. */
struct pr_image *pr_catalog_mapped(struct pr_catalog *catalog, int32_t pid,
				   const struct opd_mmap *mapping);

/* Appends those known now. There may be none, for a probe that is open-ended. */
OP_MUST_CHECK struct op_error *pr_catalog_choose(struct pr_catalog *catalog,
						 const struct pr_spec *spec,
						 struct pr_image_refs *ret);
bool pr_spec_names_kernel(const struct pr_spec *spec);
/* Whether a probe is also meant for files that are loaded later; and for the one at this path. */
bool pr_spec_is_open_ended(const struct pr_spec *spec);
bool pr_spec_wants_file(const struct pr_spec *spec, const char *path);

bool pr_image_refs_has(const struct pr_image_refs *images, const struct pr_image *image);
bool pr_kernel_has_kprobes(void);
/* Appends the processes of a cgroup and of those below it. */
void pr_cgroup_processes(int cgroup_fd, struct op_u32_vec *ret);

#endif
