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
	bool by_period; /* where a format has one number, it is the summed period and not samples */
};

/* A line for each stack: APPLICATION;ROOT;...;LEAF COUNT. Of the first event. */
OP_MUST_CHECK struct op_error *pp_export_folded(const struct pp_export *export, FILE *out);

/* For formats that hold one event: the leader of the first, with a warning if there are more. */
uint32_t pp_export_only_event(const struct pp_export *export);

/* Cheap enough to call for each of `total` items. */
static inline void pp_export_progress(const struct pp_export *export, size_t done, size_t total)
{
	if (done % 4096 == 0 || done == total)
		op_progress_report(export->options->names.progress, "Exporting", done, total);
}

#endif
