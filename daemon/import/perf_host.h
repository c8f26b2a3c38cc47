/*
 * The machine of a perf recording, as far as this one can stand in for it. A local file is offered
 * only if it is provably the recorded one: by its build-id, or as the same inode, unchanged since
 * it was mapped. A kallsyms is offered only if it has the kernel's text where the recording does.
 */
#ifndef OPD_IMPORT_PERF_HOST_H
#define OPD_IMPORT_PERF_HOST_H

#include "daemon/host.h"
#include "daemon/import/import.h"
#include "daemon/import/perf_clock.h"

struct opd_perf_host {
	/* The caller sets these, and then calls init. */
	const struct opd_import_options *options;
	struct opd_perf_header *header;
	struct opd_perf_clock clock;
	struct opd_mmap kernel_text; /* its path is NULL if the recording has none */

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

#endif
