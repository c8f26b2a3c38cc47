/* Turning the places of one probe in one image into sites and bindings: the inside of a plan. */
#ifndef PR_BIND_H
#define PR_BIND_H

#include "libprobe/plan/plan.h"

struct pr_site_key {
	uint64_t address, kind, entry;
	struct pr_site *site;
};

/* Starts as { plan }, and serves one image. */
struct pr_binder {
	struct pr_plan *plan;
	OP_TABLE(struct pr_site_key) sites;
	OP_TABLE(uint64_t)
	moved; /* the entries whose arguments can be read only after the prologue */
	bool filter_was_read;
	struct op_error *filter_lack; /* the first of the latest probe's */
};

void pr_binder_deinit(struct pr_binder *binder);

/* Every probe of the image is surveyed before any is bound. */
void pr_binder_survey(struct pr_binder *binder, const struct pr_probe *probe,
		      const struct pr_place_vec *places);
OP_MUST_CHECK struct op_error *pr_binder_bind(struct pr_binder *binder, struct pr_probe *probe,
					      const struct pr_place_vec *places);

#endif
