#include "daemon/frames/runtime/read_cache.h"

void opd_read_cache_clear(struct opd_read_cache *cache)
{
	memset(cache->block_addrs, 0, sizeof(cache->block_addrs));
}

static const uint8_t *find_block(struct opd_read_cache *cache, struct opd_vm *vm,
				 uint64_t block_addr)
{
	size_t slot = block_addr / OPD_CACHED_BLOCK_SIZE % OPD_CACHED_BLOCKS;

	if (cache->block_addrs[slot] != block_addr)
		cache->block_addrs[slot] =
			opd_vm_read(vm, block_addr, cache->blocks[slot], OPD_CACHED_BLOCK_SIZE) ?
				block_addr :
				0;
	return cache->block_addrs[slot] ? cache->blocks[slot] : NULL;
}

bool opd_read_cache_read(struct opd_read_cache *cache, struct opd_vm *vm, uint64_t runtime_addr,
			 void *ret, size_t size)
{
	for (size_t at = 0, part; at < size; at += part) {
		size_t into = (runtime_addr + at) % OPD_CACHED_BLOCK_SIZE;
		const uint8_t *block = find_block(cache, vm, runtime_addr + at - into);

		if (!block)
			return false;
		part = OP_MIN(size - at, OPD_CACHED_BLOCK_SIZE - into);
		memcpy((uint8_t *)ret + at, block + into, part);
	}
	return true;
}
