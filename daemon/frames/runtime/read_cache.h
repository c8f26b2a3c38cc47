/*
 * A read of another process is a system call, and a kilobyte costs little more than a word. So a
 * walk through a runtime's objects reads blocks, and keeps them for as long as that walk lasts.
 */
#ifndef OPD_FRAMES_RUNTIME_READ_CACHE_H
#define OPD_FRAMES_RUNTIME_READ_CACHE_H

#include "daemon/frames/runtime/runtime.h"

enum { OPD_CACHED_BLOCK_SIZE = 1024, OPD_CACHED_BLOCKS = 32 };

struct opd_read_cache {
	uint64_t block_addrs[OPD_CACHED_BLOCKS];
	uint8_t blocks[OPD_CACHED_BLOCKS][OPD_CACHED_BLOCK_SIZE];
};

/* Readies one, whatever it held. */
void opd_read_cache_clear(struct opd_read_cache *cache);
/* As opd_vm_read(). */
bool opd_read_cache_read(struct opd_read_cache *cache, struct opd_vm *vm, uint64_t runtime_addr,
			 void *ret, size_t size);

#endif
