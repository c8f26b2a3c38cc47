/*
 * A process's executable mappings: in order and apart. A new one replaces what it overlaps, since
 * the kernel does not say when one goes. Maps and mappings are shared across fork, and a map is
 * copied when either side changes it. NULL is the empty map.
 */
#ifndef OPD_TRACK_MAPS_H
#define OPD_TRACK_MAPS_H

#include "daemon/track/image.h"

struct opd_mapping {
	uint64_t start, end;
	/* As it was made, before anything overlapped it. Offsets count from `made_start`. */
	uint64_t made_start, made_end;
	uint64_t file_offset; /* at `made_start`; 0 for anonymous code */
	uint64_t time_ns;
	struct opd_image *image;
	/*
	 * For anonymous code: a copy of the file's mapping that it has taken the place of; or NULL.
	 */
	struct opd_mapping *origin;
	uint32_t matched_pages, differing_pages; /* of an origin: against what lies there now */
	uint32_t references;
	uint32_t prepared_flush; /* the flush for which its file was last sought */
	int32_t parent_pid; /* of the process that made it, whose root may outlast that; or 0 */
	bool is_shared; /* MAP_SHARED */
	bool verified; /* `image` is known to be its file */
	bool examined; /* and what that holds here has been looked at */
	/* What confirm.h found, and the latest round and address space that it looked for. */
	bool is_in_doubt;
	uint64_t checked_round, checked_exec_id;
};

enum { OPD_MAP_HINTS = 32 };

struct opd_maps {
	uint32_t references;
	/* By part of the address space: the index at which a mapping was last found there. */
	uint16_t hints[OPD_MAP_HINTS];
	OP_VEC(struct opd_mapping *) mappings;
};

/* Takes NULL too, as the two below do. */
struct opd_maps *opd_maps_ref(struct opd_maps *maps);
void opd_maps_unref(struct opd_maps *maps);
size_t opd_maps_count(const struct opd_maps *maps);

/* Takes over the reference to `image`. */
void opd_maps_insert(struct opd_maps **maps, const struct opd_mmap *made, struct opd_image *image,
		     uint64_t time_ns);
/* The same, but anonymous code that `like` has just so is shared, since there may be very much. */
void opd_maps_insert_like(struct opd_maps **maps, struct opd_maps *like,
			  const struct opd_mmap *made, struct opd_image *image, uint64_t time_ns);
/* Puts one that is already in another map, and overlaps nothing, at the end of an unshared map. */
void opd_maps_append(struct opd_maps **maps, struct opd_mapping *mapping);
/* Gives an anonymous mapping that has none its origin, from what a map has in its range. */
void opd_mapping_find_origin(struct opd_mapping *mapping, const struct opd_maps *maps);
void opd_maps_remove(struct opd_maps **maps, uint64_t start, uint64_t end);
/* A new map like `read`, but with the mappings of `old` where they agree: records say more. */
struct opd_maps *opd_maps_merge(struct opd_maps *old, const struct opd_maps *read);

/* A mapping that was read from the host takes on what is known of the one that it is a part of. */
void opd_mapping_take_after(struct opd_mapping *mapping, const struct opd_mapping *known);

/* Good until the map changes. */
struct opd_mapping *opd_maps_find(struct opd_maps *maps, uint64_t runtime_addr);

static inline uint64_t opd_mapping_offset(const struct opd_mapping *mapping, uint64_t runtime_addr)
{
	return runtime_addr - mapping->made_start + mapping->file_offset;
}

/* The mapping as a host knows it. */
struct opd_mmap opd_mapping_describe(const struct opd_mapping *mapping);

/* Whether both put the same code at the address. Any anonymous code is the same as any other. */
bool opd_mappings_agree(const struct opd_mapping *a, const struct opd_mapping *b,
			uint64_t runtime_addr);

#endif
