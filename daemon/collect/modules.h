/*
 * The part of kallsyms that is about modules. The kernel lists them after all of its own symbols,
 * and takes a tenth of a second or more to get there. So one copy in memory serves every module
 * that is first sampled at about the same time.
 */
#ifndef OPD_COLLECT_MODULES_H
#define OPD_COLLECT_MODULES_H

#include "daemon/track/image.h"

/* A zeroed one is empty. */
struct opd_module_listing {
	FILE *copy;
	uint64_t began_ns;
	bool was_used; /* since it last aged */
};

void opd_module_listing_deinit(struct opd_module_listing *listing);

/* A descriptor that reads a listing with this module in it, until the next call; or -1. */
int opd_module_listing_open(struct opd_module_listing *listing, const struct opd_host *host,
			    const struct opd_image *module);
/* Frees the copy if it has not been opened since the last call. */
void opd_module_listing_age(struct opd_module_listing *listing);

#endif
