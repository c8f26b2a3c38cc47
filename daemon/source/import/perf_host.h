/*
 * The machine of a perf recording, as far as this one can stand in for it. A local file is offered
 * only if it is provably the recorded one: by its build-id, or as the same inode, unchanged since
 * it was mapped. With --force the user's word stands in for a build-id that was not recorded.
 * A kallsyms is offered only if it has the kernel's text where the recording does.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_HOST_H
#define OPD_SOURCE_IMPORT_PERF_HOST_H

#include "daemon/host/host.h"
#include "daemon/source/import/options.h"
#include "daemon/source/import/perf_clock.h"

/* A path that is mapped with no build-id in the record. */
struct opd_perf_file {
	const char *path; /* interned in the header */
	uint64_t inode, inode_generation; /* of its first mapping */
	bool is_several; /* other files were mapped under it too */
	bool is_missing; /* it was sampled, and no file could be taken for it */
};

struct opd_perf_host {
	/* The caller sets these, and then calls init. */
	const struct opd_import_options *options;
	struct opd_perf_header *header;
	struct opd_perf_clock clock;
	struct opd_mmap kernel_text; /* its path is NULL if the recording has none */
	OP_TABLE(struct opd_perf_file) files;

	struct opd_host host;
	const struct opd_host *local; /* NULL for a recording of another machine */
	struct opd_kernel_info kernel;
	char *kallsyms_path;
};

/*
 * Also marks as doubtful each build-id whose file changed during the recording: perf reads them at
 * its end. Fails if the options name a kallsyms of another kernel or boot.
 */
OP_MUST_CHECK struct op_error *opd_perf_host_init(struct opd_perf_host *host);
void opd_perf_host_deinit(struct opd_perf_host *host);

/* After the import: says which files have no names for want of a build-id, and what to do. */
void opd_perf_host_advise(const struct opd_perf_host *host);

#endif
