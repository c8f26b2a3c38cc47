/*
 * What is to be traced, worked out with no help from the kernel.
 *
 * A site is one instruction or tracepoint, with every value that any probe wants there, so that a
 * hit costs one trap and one record. A binding is one event at a site, in one channel: however
 * many of the channel's probes match it, it is recorded once. The sites of an image are all made
 * together, and never change afterwards.
 */
#ifndef PR_PLAN_H
#define PR_PLAN_H

#include "libprobe/find/catalog.h"
#include "libprobe/find/filter.h"
#include "libprobe/find/resolver.h"
#include "libprobe/find/values.h"

#define PR_DEFAULT_MAX_PLACES 1000
#define PR_MAX_SITES 65536

struct pr_channel {
	char *name;
	OP_VEC(struct pr_spec *) probes;
	struct pr_filter *filter; /* or NULL */
	struct pr_value_spec_vec weight; /* of a stored hit: one value, or none */
	struct op_string_vec excluded;
	uint64_t buffer_size; /* 0 is the default */
	uint64_t slower_than_ns; /* a call that is timed is a hit only if it took longer */
	bool times_calls; /* its probes are all of the kind PR_SPEC_CALL */
	bool shows_calls; /* so a probe that names no value reads the arguments and the result */
	bool takes_rest;
	bool overwrites;
};

struct pr_channel_vec OP_VEC_BODY(struct pr_channel);

void pr_channels_deinit(struct pr_channel_vec *channels);

/* A slot is the index of one of a site's values, or one of these. */
enum pr_slot {
	PR_SLOT_PID = PR_MAX_VALUES,
	PR_SLOT_TID,
	PR_SLOT_CPU,
	PR_SLOT_COMM,
	PR_SLOT_DURATION, /* of a call that is timed, in nanoseconds */
	PR_SLOT_NONE, /* the value does not exist at this site */
	/*
	 * Such a call is a hit of its entry's binding. The values of its return follow from here.
	 */
	PR_SLOT_AT_RETURN,
	PR_SLOTS = PR_SLOT_AT_RETURN + PR_MAX_VALUES,
};

struct pr_column {
	const char *name;
	uint32_t slot;
};

struct pr_binding {
	uint32_t channel;
	struct pr_place place;
	OP_VEC(struct pr_column) columns;
	struct op_u32_vec operands; /* the slots of the channel's filter */
	uint32_t weight; /* a slot, if the channel has a weight */
	uint64_t hits;
};

enum pr_site_kind {
	PR_SITE_CODE,
	PR_SITE_RETURN,
	PR_SITE_TRACEPOINT,
	/* These pair entries with returns: see libprobe/calls.h. */
	PR_SITE_CALL_BEGIN,
	PR_SITE_CALL_JUMP,
	PR_SITE_CALL_LANDING,
	PR_SITE_CALL_END,
};

/*
 * The first values of a site that has an `entry`. The second is 0 unless it reads the caller, and
 * a loop's sites lack it.
 */
enum { PR_CALL_FRAME, PR_CALL_RETURN_ADDRESS };

/* Why a call has no time. */
enum pr_untimed {
	PR_UNTIMED_ABANDONED, /* it never returned */
	PR_UNTIMED_OPEN, /* it had not when tracing ended */
	PR_UNTIMED_UNBEGUN, /* only its return was seen */
	PR_UNTIMED_LEFT, /* by a jump that cannot be followed */
	PR_UNTIMED_DOUBTED, /* hits were lost while it ran */
	PR_UNTIMED_REASONS,
};

struct pr_site {
	uint32_t id;
	enum pr_site_kind kind;
	struct pr_image *image;
	uint64_t address; /* a tracepoint's id */
	uint64_t entry; /* of the function whose call begins or ends here; else 0 */
	uint32_t roles; /* in that call */
	uint64_t file_offset, semaphore_offset;
	OP_VEC(struct pr_fetch) fetches;
	OP_VEC(struct pr_binding) bindings; /* by kind of place, and then by channel */
	uint64_t lost;
	uint64_t untimed[PR_UNTIMED_REASONS];
	bool reads_caller; /* as its first value, from the link register */
	bool was_mapped, was_refused;
};

struct pr_probe {
	const struct pr_spec *spec;
	uint32_t channel;
	struct pr_image_refs images; /* those that were known at the start */
	struct op_u32_vec sites;
	size_t place_count; /* excluded ones too */
	struct op_error *lack; /* why the likeliest image had no place for it */
};

/* Starts zeroed, but for the first four. */
struct pr_plan {
	const struct pr_channel_vec *channels;
	struct pr_catalog *catalog;
	struct pr_resolver *resolver;
	bool is_privileged; /* else only hardware breakpoints can be had */

	OP_VEC(struct pr_probe) probes;
	OP_VEC(struct pr_site *) sites;
	struct pr_image_refs planned;
	struct op_interner strings;
	bool has_files, has_kernel, has_libraries;
	bool has_loops; /* some site has the role PR_CALL_LOOPS */
};

void pr_plan_deinit(struct pr_plan *plan);

/* Whether two places of one site are the same event. */
bool pr_same_event(const struct pr_place *a, const struct pr_place *b);
/* Whether a binding of the site takes a hit. `slots` may be NULL if no channel has a filter. */
bool pr_plan_takes(const struct pr_plan *plan, const struct pr_site *site,
		   const struct pr_binding *binding, const struct pr_value *slots);

#endif
