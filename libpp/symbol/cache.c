#include "libpp/symbol/cache.h"

#include "libop/base/hash.h"
#include "libop/elf/identity.h"
#include "libpp/symbol/private.h"

#define MAX_AGE 60

void pp_binary_cache_deinit(struct pp_binary_cache *cache)
{
	op_for_each (entry, cache)
		pp_binary_destroy(entry->binary);
	op_vec_deinit(cache);
}

static uint64_t key_of(const struct op_image *image)
{
	const uint64_t parts[] = { op_hash64(image->id.bytes, image->id.size),
				   op_hash64(image->name, strlen(image->name)), image->kind,
				   image->start };

	return op_hash64(parts, sizeof(parts));
}

struct pp_binary *pp_binary_cache_take(struct pp_binary_cache *cache, const struct op_pack *pack,
				       uint32_t image, const struct pp_search *search)
{
	uint64_t key = key_of(&pack->images.items[image]);

	/* What was believed of its debug file may no longer be. */
	pp_for_each_kin (id, search->kin, pack, image)
		if (op_images_clash(&pack->images.items[image], &pack->images.items[id]))
			return NULL;
	op_for_each (entry, cache) {
		struct pp_binary *binary = entry->binary;

		if (entry->key != key)
			continue;
		*entry = cache->items[--cache->count];
		pp_binary_move(binary, pack, image, search);
		if (!binary->indexed) {
			binary->indexed = binary->tables;
			pp_symbol_index_init(&binary->index, binary->tables->items,
					     binary->tables->count);
		}
		return binary;
	}
	return NULL;
}

/* A recorder may yet keep a table that is missing, or make a trimmed one whole. */
static bool is_final(const struct pp_binary *binary)
{
	return binary->tables && !pp_tables_are_trimmed(binary->tables) &&
	       !binary->finder.shares_build_id && binary->image.segments != binary->segments;
}

void pp_binary_cache_put(struct pp_binary_cache *cache, struct pp_binary *binary)
{
	if (!is_final(binary)) {
		pp_binary_destroy(binary);
		return;
	}
	/* All that names need has been read, and an open file would keep its mount busy. */
	op_for_each (file, &binary->finder.files)
		op_cleanup_close(&(*file)->elf.fd);
	op_vec_push(cache, { key_of(&binary->image), binary });
}

void pp_binary_cache_age(struct pp_binary_cache *cache)
{
	for (size_t i = cache->count; i--;) {
		if (++cache->items[i].age <= MAX_AGE)
			continue;
		pp_binary_destroy(cache->items[i].binary);
		cache->items[i] = cache->items[--cache->count];
	}
}
