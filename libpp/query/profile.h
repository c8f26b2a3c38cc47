/*
 * The one model of a loaded profile; every report and export is a formatter over it. Its pack holds
 * just the counts that the specification and every filter left, so a formatter walks
 * `pack->counts` and skips none. Other tables may have rows that no count refers to any longer.
 *
 * Counts fall into columns (an event and, where they were separated, a thread and a CPU) and into
 * groups (what a report lists them under). Shares follow the period, within a column. Every name
 * here is raw bytes: escape it. A profile does not change once it is made.
 */
#ifndef PP_QUERY_PROFILE_H
#define PP_QUERY_PROFILE_H

#include "libop/store/process.h"
#include "libop/store/reader.h"
#include "libpp/query/frames.h"
#include "libpp/query/loader.h"
#include "libpp/query/spec.h"
#include "libpp/query/waits.h"
#include "libpp/symbol/names.h"

enum pp_merge {
	PP_MERGE_CPU = 1,
	PP_MERGE_TID = 2,
	PP_MERGE_TGID = 4, /* implies PP_MERGE_TID */
	PP_MERGE_UNIT_MASK = 8,
	PP_MERGE_LIB = 16, /* as PP_BY_IMAGE */
	/* One column for each event. */
	PP_MERGE_TASKS = PP_MERGE_CPU | PP_MERGE_TID | PP_MERGE_TGID,
};

enum pp_grouping {
	PP_BY_RECORDING,
	PP_BY_APPLICATION,
	PP_BY_IMAGE,
	PP_BY_CGROUP,
	PP_BY_THREAD,
	PP_BY_PROCESS,
	PP_BY_HOST,
};

/* What one group is, such as "process". */
const char *pp_grouping_noun(enum pp_grouping grouping);

/* The label that a fleet gives its contexts where their host matters. */
#define PP_HOST_OF_CONTEXT "host"

/* How to load. All is borrowed, for the call only. A zeroed one takes stacks and windows whole. */
struct pp_options {
	const char *session_dir;
	const struct pp_loader *loader; /* NULL reads `session_dir`, or the spec's archive: */
	/* Ask for no more than is needed. OP_DETAIL_IMAGES names nothing. Filters raise it. */
	enum op_detail detail;
	uint64_t window_ns; /* as in op_selection */
	/*
	 * Likewise, for a report that shows no images. It is passed over if any filter needs them.
	 */
	uint64_t step_ns;
	bool step_is_asked_for; /* so the user is told of windows that are longer */
	bool keeps_load; /* for a copy, unless it is filtered */
	bool keeps_processes; /* in the contexts, even if nothing groups or chooses by them */
	bool processes_as_columns;
	struct pp_names_options names; /* its notifier and progress serve the whole load */
	enum pp_frames frames;
	bool inlined; /* inlined functions are frames and rows of their own */
	/* A function that lay at several addresses, as JIT code does, is several. */
	bool by_address;
	bool without_addresses; /* a function's counts may all be put at one of its locations */

	enum pp_time time;
	enum pp_idle idle;
	/* If there are waits, CPU time and wall time each have a column, for a reader to switch. */
	bool offers_both;
	bool waits_apart; /* unless they are part of wall time, each kind of wait has a column */
	/*
	 * For what shows only samples: in a column of waits, every sample stands for the same time.
	 */
	bool even_samples;

	bool runs_apart; /* each session is a run with windows of its own, as a difference needs */

	unsigned merge; /* enum pp_merge */
	enum pp_grouping grouping;
	bool tasks_as_rows; /* threads and CPUs that are not merged are groups, and not columns */
	bool plain_labels; /* [kernel], and one [JIT] for all the regions of an application */
	uint32_t max_columns; /* beyond this, threads are merged, with a warning; 0 is no limit */

	bool exclude_dependent; /* keep only what was sampled in the application's own file */
	struct op_string_vec include_symbols, exclude_symbols; /* of the sampled function */
	bool symbols_only_hide; /* those two drop no count, and only fill `hidden_functions` */
	struct op_string_vec focus, ignore; /* patterns, for any function on the stack */
	bool allow_empty; /* no samples is no error */
	bool without_events; /* read only the facts and the coverage */
};

struct pp_amount {
	uint64_t samples, period;
};

struct pp_label {
	const char *full, *brief; /* with and without folders */
};

struct pp_image_label {
	struct pp_label label; /* tells builds and anonymous regions apart */
	struct pp_label plain; /* does not */
	uint32_t group; /* its own, or OP_NONE if it is listed under whoever ran it */
};

struct pp_group {
	const char *name; /* of whatever the grouping is by; NULL for an image */
	uint32_t image; /* or OP_NONE */
	uint32_t is_path;

	struct pp_label label;
	/* Only a process, or an application's other processes, has these. The host may be "". */
	const char *application, *host;
	struct op_process process;
};

struct pp_context_groups {
	uint32_t application; /* whatever the grouping */
	uint32_t owner; /* as the grouping says; by image, the application */
	uint32_t process; /* OP_NONE unless it is by process, or `keeps_processes` was set */
};

struct pp_column {
	uint32_t event; /* the first of those summed: one event at several rates is one column */
	int32_t tgid, tid, cpu; /* or OP_NOT_SEPARATED */

	const char *comm; /* the name under which most of it was sampled */
	struct pp_amount total;
};

/* Numbers that are equal where a report takes two things for one, as a kernel in two boots. */
struct pp_identity {
	struct op_u32_vec groups, images, functions;
	struct op_u32_vec columns; /* OP_NONE leaves one out */
};

enum pp_chosen_by { PP_INCLUDED = 1, PP_FOCUSED = 4 };

struct pp_profile {
	struct op_pack *pack;
	struct pp_names *names; /* NULL at OP_DETAIL_IMAGES */
	struct op_span asked; /* since: and until: */
	struct op_string_vec session_dirs, roots; /* where its symbols and files were sought */
	struct pp_kin *kin; /* of its images, for later searches */
	enum pp_grouping grouping; /* PP_BY_RECORDING only where just the kernel stands apart */
	bool inlined, exclude_dependent;
	bool is_remote; /* as its loader is */
	bool has_stacks; /* some count has one */
	bool *hidden_functions; /* by function; NULL unless `symbols_only_hide` hid any */
	/* By function, enum pp_chosen_by; NULL unless a filter chooses. */
	uint8_t *chosen_functions;
	/* With `runs_apart`, by context and event: it had samples before functions were chosen. */
	bool *sampled_cells;
	struct pp_runs runs; /* at least one */
	struct pp_waits waits;

	OP_VEC(struct pp_image_label) images; /* by image */
	OP_TABLE(struct pp_group) groups;
	OP_VEC(struct pp_context_groups) contexts; /* by context */
	OP_TABLE(struct pp_column) columns; /* in order; only `sampled_cells` can leave one empty */
	struct op_u32_vec event_leaders; /* by event: the `event` of its columns */
	struct op_u32_vec column_index; /* see pp_profile_column() */
	struct op_u32_vec same_code; /* by function: the first that is this very generated code */
	struct pp_identity identity; /* each number is the id of the first of its equals */
};

/*
 * Reads what `spec` chooses. Fails with ENOENT where that is no sample, and says why. Warns of
 * each value and filter that matched nothing, and of losses above 0.1%.
 */
OP_MUST_CHECK struct op_error *pp_profile_load(const struct pp_spec *spec,
					       const struct pp_options *options,
					       struct pp_profile **ret);
/* The same for a pack in memory, which is copied. Its kept symbols are in `session_dir`, if set. */
OP_MUST_CHECK struct op_error *pp_profile_from_pack(const struct op_pack *pack,
						    const struct pp_spec *spec,
						    const struct pp_options *options,
						    struct pp_profile **ret);
void pp_profile_destroy(struct pp_profile *profile);
OP_DEFINE_AUTO(pp_profile)

/* Where its binaries are, for binary.h: the options' search, with the session and any archive. */
struct pp_search pp_profile_search(const struct pp_profile *profile,
				   const struct pp_options *options);

/* Where a stack ends that could not be finished. It stands in for a function's id. */
#define PP_TRUNCATED (OP_NONE - 1)
#define PP_TRUNCATED_NAME "[truncated]"

static inline uint32_t pp_profile_column(const struct pp_profile *profile, uint32_t event,
					 uint32_t context)
{
	return profile->column_index.items[(size_t)context * profile->pack->events.count + event];
}

static inline const struct op_event_info *pp_profile_event(const struct pp_profile *profile,
							   uint32_t column)
{
	return &profile->pack->events.items[profile->columns.items[column].event];
}

static inline uint32_t pp_profile_run(const struct pp_profile *profile, uint32_t window)
{
	uint32_t run = 0;

	while (run + 1 < profile->runs.count && window >= profile->runs.items[run].end_window)
		run++;
	return run;
}

static inline uint32_t pp_profile_image(const struct pp_profile *profile, uint32_t location)
{
	return profile->pack->locations.items[location].image;
}

/* `image` may be OP_NONE. */
static inline uint32_t pp_profile_group(const struct pp_profile *profile, uint32_t context,
					uint32_t image)
{
	uint32_t own = image == OP_NONE ? OP_NONE : profile->images.items[image].group;

	return own != OP_NONE ? own : profile->contexts.items[context].owner;
}

/* The function that a sample here counts for: with `inlined`, the innermost. */
static inline uint32_t pp_profile_function(const struct pp_profile *profile, uint32_t location)
{
	const struct pp_place *place = &profile->names->places.items[location];

	return profile->inlined ? profile->names->frames.items[place->first_frame].function :
				  place->function;
}

/* NULL for a count that is no wait, and in a profile that has no names. */
const struct pp_waiter *pp_profile_waiter(const struct pp_profile *profile,
					  const struct op_count *count);

/* The frame whose own time a count is: the sampled one or, for a wait, that which asked for it. */
static inline struct op_stack_node pp_profile_own_frame(const struct pp_profile *profile,
							const struct op_count *count)
{
	const struct pp_waiter *waiter =
		profile->waits.are_shown ? pp_profile_waiter(profile, count) : NULL;

	return waiter ? waiter->own : (struct op_stack_node){ count->callers, count->location };
}

static inline uint32_t pp_profile_own_location(const struct pp_profile *profile,
					       const struct op_count *count)
{
	return pp_profile_own_frame(profile, count).location;
}

static inline void pp_amount_add(struct pp_amount *sum, struct pp_amount amount)
{
	sum->samples += amount.samples;
	sum->period += amount.period;
}

static inline struct pp_amount pp_amount_of(const struct op_count *count)
{
	return (struct pp_amount){ count->samples, count->period };
}

static inline double pp_percent(struct pp_amount part, struct pp_amount whole)
{
	return whole.period ? 100.0 * (double)part.period / (double)whole.period : 0;
}

/* The sum of the columns of the event that `column` counts; all kinds of wait are one event. */
struct pp_amount pp_profile_event_total(const struct pp_profile *profile, uint32_t column);

#endif
