/*
 * Until commit b9d1fdc6f4ac, Linux built one header for a record and changed it for each event that
 * was to get it. An event with attr.build_id so left its flag in other recorders' MMAP2 records,
 * and one with attr.ksymbol made their KSYMBOL records too long. Either can crash perf record.
 */
#ifndef OPD_SOURCE_PERF_LEAK_H
#define OPD_SOURCE_PERF_LEAK_H

#include <stdbool.h>

/* Tries the first leak on this thread; one commit mended both. False if it cannot tell. */
bool opd_kernel_keeps_records_apart(void);

#endif
