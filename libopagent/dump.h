/*
 * SPDX-License-Identifier: MIT
 *
 * The file of a jitdump. It is always new, readable by its owner alone, and mapped executable,
 * which is how profilers find it. It outlives its process, because they may read it late. The
 * process holds a lock on it, and its header has a mark, by which it is swept up later.
 * Functions return 0 or an errno value.
 */
#ifndef OPAGENT_DUMP_H
#define OPAGENT_DUMP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "libopagent/header.h"

struct opa_dump {
	int fd;
	dev_t device;
	ino_t inode;
	uint64_t size, load_count;
};

uint64_t opa_now_ns(void);

int opa_dump_create(struct opa_dump *ret);
void opa_dump_close(struct opa_dump *dump);
/* False if the program has closed the descriptor, which may now be another file's. */
bool opa_dump_is_open(const struct opa_dump *dump);
/* Writes all of the parts at once, or none. */
int opa_dump_append(struct opa_dump *dump, const struct iovec *parts, size_t count);

#endif
