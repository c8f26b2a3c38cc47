#include "libop/base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t op_hash64(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

static void store_canonical(XXH128_hash_t hash, uint8_t ret[16])
{
	XXH128_canonical_t canonical;

	XXH128_canonicalFromHash(&canonical, hash);
	memcpy(ret, canonical.digest, sizeof(canonical.digest));
}

void op_hash128(const void *bytes, size_t size, uint8_t ret[16])
{
	store_canonical(XXH3_128bits(bytes, size), ret);
}

struct op_hasher *op_hasher_create(void)
{
	XXH3_state_t *state = XXH3_createState();

	if (!state)
		op_out_of_memory();
	XXH3_128bits_reset(state);
	return (struct op_hasher *)state;
}

void op_hasher_add(struct op_hasher *hasher, const void *bytes, size_t size)
{
	XXH3_128bits_update((XXH3_state_t *)hasher, bytes, size);
}

void op_hasher_finish(struct op_hasher *hasher, uint8_t ret[16])
{
	store_canonical(XXH3_128bits_digest((XXH3_state_t *)hasher), ret);
	XXH3_freeState((XXH3_state_t *)hasher);
}
