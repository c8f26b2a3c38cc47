/*
 * How much something grew between the sides of a difference, in time or events, and whether noise
 * could explain that. Each session of a side is one run. A side's value is the mean of its runs or,
 * for spans of a history, its rate while sampling was on.
 */
#ifndef PP_QUERY_CHANGE_H
#define PP_QUERY_CHANGE_H

#include "libpp/query/profile.h"

enum pp_unit {
	PP_UNIT_EVENTS,
	PP_UNIT_SECONDS,
	PP_UNIT_EVENTS_PER_SECOND,
	PP_UNIT_CPUS,
	PP_UNIT_THREADS, /* seconds a second, where some of them are off the CPU */
};

/* The unit of one of a profile's columns, and what a summed period is multiplied by to be in it. */
enum pp_unit pp_column_unit(const struct pp_profile *profile, uint32_t column);
double pp_column_scale(const struct pp_profile *profile, uint32_t column);

struct pp_run_scale {
	uint32_t run;
	double scale; /* from a summed period of this run alone to a value */
};

/* How one side's periods of one event become values. */
struct pp_side_scale {
	double scale; /* from a summed period of all runs */
	OP_VEC(struct pp_run_scale) runs; /* those that counted the event; at least one */
};

struct pp_scale {
	enum pp_unit unit;
	/* The sides counted different events, so the old one is scaled to the new one's total. */
	bool is_of_shares;
	bool is_exact; /* both sides counted every event, so there is no noise of sampling */
	struct pp_side_scale old, now;
};

void pp_scale_init(struct pp_scale *scale, const struct pp_profile *old, uint32_t old_column,
		   const struct pp_profile *new, uint32_t new_column, bool is_rate);
void pp_scale_deinit(struct pp_scale *scale);

/* What one side has of something. */
struct pp_observed {
	struct pp_amount sum;
	const uint64_t *run_periods; /* by run; may be NULL if the side has only one */
};

struct pp_change {
	double old, now; /* in the scale's unit */
	double sigmas; /* how many standard errors of noise lie between them */
};

struct pp_change pp_change_of(const struct pp_scale *scale, struct pp_observed old,
			      struct pp_observed now);

/* One row of many, which chance alone takes this far once in 370. */
#define PP_ROW_SIGMAS 3.0
/* A total or a function that was asked about, which chance alone raises this far once in 100. */
#define PP_TOTAL_SIGMAS 2.33

/* The relative change, in percent: infinite for what only the new side has. */
double pp_change_growth(struct pp_change change);
/* For scripts: "events", "seconds", "events_per_second" or "cpus". */
const char *pp_unit_name(enum pp_unit unit);

struct pp_share {
	struct pp_amount part, whole;
};

/* Whether two shares lie more than PP_ROW_SIGMAS standard errors of sampling apart. */
bool pp_change_is_significant(struct pp_share old, struct pp_share new);
/* The relative change in the share, in percent. The old one is not empty. */
double pp_change_percent(struct pp_share old, struct pp_share new);

/* The values that something had in the runs of one side. A zeroed one is empty. */
struct pp_spread {
	double count, mean, squares;
};

void pp_spread_add(struct pp_spread *spread, double value);
/* How far two means lie apart, by how the runs vary; infinite if each side has only one. */
double pp_spread_sigmas(struct pp_spread old, struct pp_spread new);

#endif
