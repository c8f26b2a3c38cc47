/*
 * What another recorder's options leak into perf's records. The kernel builds one side-band record
 * and writes it to each listener in turn, and some kernels do not undo what they changed for the
 * last:
 *
 * - From Linux 5.12 until commit b9d1fdc6f4ac, an MMAP2 keeps the flag that says "a build-id is
 *   here" for a listener that gets the device and inode. perf then takes those for a build-id.
 * - A KSYMBOL keeps the size of each earlier listener's trailer, so that it ends in stale bytes
 *   where its time and id are sought.
 */
#ifndef OPD_SOURCE_IMPORT_PERF_LEAK_H
#define OPD_SOURCE_IMPORT_PERF_LEAK_H

#include "daemon/source/import/perf_reader.h"

/*
 * Distrusts the build-id that perf took from such an MMAP2, and cuts such a KSYMBOL to its size; it
 * then points into `space`. The header has at least one event.
 */
void opd_perf_undo_leak(struct opd_perf_header *header, struct opd_perf_record *record,
			struct op_buf *space);

#endif
