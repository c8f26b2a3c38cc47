/*
 * Binaries that are kept from one naming to the next, with their symbol tables, for a view that is
 * refreshed. It holds no file open. A zeroed one is empty, and one thread at a time may use it.
 */
#ifndef PP_SYMBOL_CACHE_H
#define PP_SYMBOL_CACHE_H

#include "libpp/symbol/binary.h"

struct pp_cached_binary {
	uint64_t key;
	struct pp_binary *binary;
	uint32_t age; /* the namings since it was used */
};

struct pp_binary_cache OP_VEC_BODY(struct pp_cached_binary);

void pp_binary_cache_deinit(struct pp_binary_cache *cache);

/* Hands over the binary of this image; NULL if there is none. */
struct pp_binary *pp_binary_cache_take(struct pp_binary_cache *cache, const struct op_pack *pack,
				       uint32_t image, const struct pp_search *search);
/* Takes a binary that has been used for names, while its pack still lives. */
void pp_binary_cache_put(struct pp_binary_cache *cache, struct pp_binary *binary);
/* Ends a naming, and forgets what has long been unused. */
void pp_binary_cache_age(struct pp_binary_cache *cache);

#endif
