/*
 * A profile in the formats that other tools read. Each writer needs a profile that has names, holds
 * nothing back, and gives the same bytes on every run. The stream keeps any error in writing.
 */
#ifndef PP_EXPORT_EXPORT_H
#define PP_EXPORT_EXPORT_H

#include "libpp/query/profile.h"

struct pp_export {
	const struct pp_profile *profile; /* with at least one count */
	const struct pp_options *options; /* as it was loaded; for the notifier and progress too */
	bool by_period; /* folded and callgrind: write summed periods, and not samples */
};

/*
 * For formats that count only samples. Where an event's periods vary, shares out its samples anew
 * in proportion to them; the total stays. A count that is left with none is dropped.
 */
void pp_export_weigh_samples(struct pp_profile *profile, struct op_notifier notifier);

/* A line for each stack: APPLICATION;ROOT;...;LEAF COUNT. Of the first event. */
OP_MUST_CHECK struct op_error *pp_export_folded(const struct pp_export *export, FILE *out);

/* The rest are better for a profile that was loaded with lines. See pprof.h for the first. */
OP_MUST_CHECK struct op_error *pp_export_pprof(const struct pp_export *export, FILE *out);
OP_MUST_CHECK struct op_error *pp_export_callgrind(const struct pp_export *export, FILE *out);
/*
 * LLVM's text sample profile, of the first event and of one binary: the only program among the
 * samples or, if there is none, the only library. Fails if there are several, or it has no lines.
 */
OP_MUST_CHECK struct op_error *pp_export_llvm(const struct pp_export *export, FILE *out);

/* What a format calls an event among the profile's: letters, digits and _. Free it. */
char *pp_export_event_name(const struct pp_profile *profile, uint32_t leader);

/*
 * A name as one line of UTF-8, never empty, and with \xNN for each byte that `is_syntax` picks in
 * that line. Free it.
 */
char *pp_export_escape(const char *raw, bool (*is_syntax)(const char *name, const char *at));

/* For formats that hold one event: the leader of the first, with a warning if there are more. */
uint32_t pp_export_only_event(const struct pp_export *export);

/* Cheap enough to call for each of `total` items. */
static inline void pp_export_progress(struct op_progress progress, size_t done, size_t total)
{
	if (done % 4096 == 0 || done == total)
		op_progress_report(progress, "Exporting", done, total);
}

#endif
