/*
 * SPDX-License-Identifier: MIT
 *
 * Removing dumps that nobody will read. Only files that have this library's mark, and whose
 * process has ended, are touched; no link is followed.
 */
#ifndef OPAGENT_SWEEP_H
#define OPAGENT_SWEEP_H

#include <stdint.h>

/* The user's own that were last written over a day ago. */
void opa_sweep(const char *folder);

#endif
