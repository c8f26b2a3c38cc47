/* Whether a specification chooses an event or a count, and why it chose nothing. */
#ifndef PP_QUERY_MATCH_H
#define PP_QUERY_MATCH_H

#include "libpp/query/spec.h"

/* How a recording lists images, which decides what they answer to. */
struct pp_listing {
	const char *kernel_name; /* kallsyms, a vmlinux or no-vmlinux, as a path */
	bool all_apart; /* each image is listed as an application of its own */
	bool kernel_apart;
};

/* `vmlinux` overrides the pack's own, and may be NULL. The result borrows from both. */
struct pp_listing pp_listing_of(const struct op_pack *pack, const char *vmlinux);

bool pp_spec_wants_event(const struct pp_spec *spec, const struct op_event_info *event);
/* With a NULL `listing`: whether it could be wanted under any. */
bool pp_spec_wants_count(const struct pp_spec *spec, const struct pp_listing *listing,
			 const struct op_context *who, const struct op_image *image);
bool pp_spec_names_images(const struct pp_spec *spec);
/* Whether a value of event: would match a wait. */
bool pp_spec_names_waits(const struct pp_spec *spec);

/* The caller's copy of a cgroup's path, with each container's id cut as Docker shows it. */
char *pp_shorten_container_ids(const char *cgroup);

/* Appends a sentence for each value that matches none of the pack's counts. */
void pp_spec_list_misses(const struct pp_spec *spec, const struct pp_listing *listing,
			 const struct op_pack *pack, struct op_string_vec *ret);

#endif
