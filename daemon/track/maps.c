#include "daemon/track/maps.h"

enum { HINT_BITS = 19 };

static void mapping_unref(struct opd_mapping *mapping)
{
	if (--mapping->references)
		return;
	if (mapping->origin)
		mapping_unref(mapping->origin);
	opd_image_unref(mapping->image);
	free(mapping);
}

struct opd_maps *opd_maps_ref(struct opd_maps *maps)
{
	if (maps)
		maps->references++;
	return maps;
}

void opd_maps_unref(struct opd_maps *maps)
{
	if (!maps || --maps->references)
		return;
	op_for_each (mapping, &maps->mappings)
		mapping_unref(*mapping);
	op_vec_deinit(&maps->mappings);
	free(maps);
}

size_t opd_maps_count(const struct opd_maps *maps)
{
	return maps ? maps->mappings.count : 0;
}

static struct opd_maps *unshare_maps(struct opd_maps **maps)
{
	struct opd_maps *shared = *maps;

	if (shared && shared->references == 1)
		return shared;
	struct opd_maps *own = op_new(struct opd_maps);

	own->references = 1;
	if (shared) {
		op_for_each (mapping, &shared->mappings) {
			(*mapping)->references++;
			op_vec_push(&own->mappings, *mapping);
		}
		shared->references--;
	}
	return *maps = own;
}

/* The index of the first mapping that ends after the address. */
static size_t first_ending_after(const struct opd_maps *maps, uint64_t runtime_addr)
{
	size_t low = 0;

	/* Which half it is in cannot be predicted, so this has no branch for that. */
	for (size_t count = opd_maps_count(maps); count; count /= 2)
		low += (count - count / 2) &
		       -(size_t)(maps->mappings.items[low + count / 2]->end <= runtime_addr);
	return low;
}

struct opd_mapping *opd_maps_find(struct opd_maps *maps, uint64_t runtime_addr)
{
	size_t count = opd_maps_count(maps);

	if (!count)
		return NULL;

	uint16_t *hint = &maps->hints[(runtime_addr >> HINT_BITS) % OPD_MAP_HINTS];

	if (*hint < count) {
		struct opd_mapping *last = maps->mappings.items[*hint];

		if (runtime_addr - last->start < last->end - last->start)
			return last;
	}
	size_t index = first_ending_after(maps, runtime_addr);

	if (index == count || maps->mappings.items[index]->start > runtime_addr)
		return NULL;
	*hint = (uint16_t)index;
	return maps->mappings.items[index];
}

static struct opd_mapping *part_of(const struct opd_mapping *whole, uint64_t start, uint64_t end)
{
	struct opd_mapping *part = op_memdup(whole, sizeof(*whole));

	part->start = start;
	part->end = end;
	part->references = 1;
	opd_image_ref(part->image);
	if (part->origin)
		part->origin->references++;
	return part;
}

void opd_mapping_find_origin(struct opd_mapping *mapping, const struct opd_maps *maps)
{
	if (mapping->image->known.kind != OP_IMAGE_ANON)
		return;
	for (size_t i = first_ending_after(maps, mapping->start);
	     !mapping->origin && i < opd_maps_count(maps) &&
	     maps->mappings.items[i]->start < mapping->end;
	     i++) {
		struct opd_mapping *old = maps->mappings.items[i];

		if (old->origin) {
			mapping->origin = old->origin;
			mapping->origin->references++;
		} else if (old->image->known.kind == OP_IMAGE_FILE) {
			mapping->origin = part_of(old, old->made_start, old->made_end);
		}
	}
}

/* Puts `added`, or nothing, in the place of the range. */
static void replace_range(struct opd_maps *maps, uint64_t start, uint64_t end,
			  struct opd_mapping *added)
{
	struct opd_mapping **all = maps->mappings.items, *pieces[3];
	size_t first = first_ending_after(maps, start), last = first, count = 0;

	while (last < maps->mappings.count && all[last]->start < end)
		last++;
	if (last > first && all[first]->start < start)
		pieces[count++] = part_of(all[first], all[first]->start, start);
	if (added)
		pieces[count++] = added;
	if (last > first && all[last - 1]->end > end)
		pieces[count++] = part_of(all[last - 1], end, all[last - 1]->end);
	for (size_t i = first; i < last; i++)
		mapping_unref(all[i]);
	op_vec_splice(&maps->mappings, first, last - first, count);
	for (size_t i = 0; i < count; i++)
		maps->mappings.items[first + i] = pieces[i];
}

void opd_maps_insert(struct opd_maps **maps, const struct opd_mmap *made, struct opd_image *image,
		     uint64_t time_ns)
{
	struct opd_mapping mapping = {
		.start = made->start,
		.end = made->end,
		.made_start = made->start,
		.made_end = made->end,
		.file_offset = image->known.kind == OP_IMAGE_FILE ? made->file_offset : 0,
		.time_ns = time_ns,
		.image = image,
		.references = 1,
		.is_shared = made->shared,
	};

	opd_mapping_find_origin(&mapping, *maps);
	replace_range(unshare_maps(maps), made->start, made->end,
		      op_memdup(&mapping, sizeof(mapping)));
}

void opd_maps_append(struct opd_maps **maps, struct opd_mapping *mapping)
{
	struct opd_maps *own = unshare_maps(maps);

	mapping->references++;
	op_vec_push(&own->mappings, mapping);
}

void opd_maps_insert_like(struct opd_maps **maps, struct opd_maps *like,
			  const struct opd_mmap *made, struct opd_image *image, uint64_t time_ns)
{
	struct opd_mapping *known =
		image->known.kind == OP_IMAGE_ANON ? opd_maps_find(like, made->start) : NULL;
	size_t count = opd_maps_count(*maps);

	if (!known || known->image != image || known->origin || known->start != made->start ||
	    known->end != made->end || known->made_start != made->start ||
	    known->made_end != made->end ||
	    (count && (*maps)->mappings.items[count - 1]->end > made->start)) {
		opd_maps_insert(maps, made, image, time_ns);
		return;
	}
	opd_maps_append(maps, known);
	opd_image_unref(image);
}

void opd_maps_remove(struct opd_maps **maps, uint64_t start, uint64_t end)
{
	size_t index = first_ending_after(*maps, start);

	if (index < opd_maps_count(*maps) && (*maps)->mappings.items[index]->start < end)
		replace_range(unshare_maps(maps), start, end, NULL);
}

void opd_mapping_take_after(struct opd_mapping *mapping, const struct opd_mapping *known)
{
	if (known->image->known.kind != OP_IMAGE_FILE || !known->image->key ||
	    known->image->file.inode != mapping->image->file.inode)
		return;
	opd_image_unref(mapping->image);
	mapping->image = opd_image_ref(known->image);
	mapping->time_ns = known->time_ns;
	mapping->verified = known->verified;
}

struct opd_mmap opd_mapping_describe(const struct opd_mapping *mapping)
{
	struct opd_mmap file = mapping->image->file;

	file.start = mapping->start;
	file.end = mapping->end;
	file.file_offset =
		opd_mapping_offset(mapping, mapping->start) + mapping->image->member.file_offset;
	return file;
}

bool opd_mappings_agree(const struct opd_mapping *a, const struct opd_mapping *b,
			uint64_t runtime_addr)
{
	if (!a || !b || a->image->known.kind != b->image->known.kind)
		return false;
	if (a->image->known.kind == OP_IMAGE_ANON)
		return true;
	if (opd_mapping_offset(a, runtime_addr) != opd_mapping_offset(b, runtime_addr))
		return false;
	/*
	 * /proc gives no build-ids, and a path as the reader sees it, so only names can be
	 * compared.
	 */
	const char *name_a = a->image->known.name, *name_b = b->image->known.name;
	size_t length_a = strlen(name_a), length_b = strlen(name_b);
	size_t length = OP_MIN(length_a, length_b);

	return !strcmp(name_a + length_a - length, name_b + length_b - length);
}

struct opd_maps *opd_maps_merge(struct opd_maps *old, const struct opd_maps *read)
{
	struct opd_maps *merged = NULL;

	for (size_t i = 0; i < opd_maps_count(read); i++) {
		struct opd_mapping *mapping = read->mappings.items[i];
		struct opd_mapping *known = opd_maps_find(old, mapping->start);
		bool agree = opd_mappings_agree(known, mapping, mapping->start);
		bool same = agree && known->start == mapping->start && known->end == mapping->end;

		if (agree && !same)
			opd_mapping_take_after(mapping, known);
		opd_mapping_find_origin(mapping, old);
		opd_maps_append(&merged, same ? known : mapping);
	}
	return merged;
}
