/*
 * pprof's profile.proto, with lines and inlined frames wherever the profile's names have them.
 *
 * Each count is one sample. With one event its values are samples/count, then cpu/nanoseconds or
 * EVENT/count; with several, EVENT_samples and EVENT for each. Its labels are application, cgroup,
 * thread, pid, tid and cpu, where they are known. Strings are printable, so valid UTF-8.
 */
#ifndef PP_EXPORT_PPROF_H
#define PP_EXPORT_PPROF_H

#include "libop/base/buf.h"
#include "libpp/query/profile.h"

/* Some of a profile. All is borrowed. */
struct pp_pprof_part {
	/* In the ids of the profile's pack; they need not be its own rows. Windows are ignored. */
	const struct op_count *counts;
	size_t count_count;
	struct op_span span; /* the time that it stands for */
	bool without_labels;
	/*
	 * For counts of one event. If set, their periods are nanoseconds, and go under this type.
	 */
	const char *time_type;
	struct op_progress progress;
};

/*
 * Appends a whole message, not compressed, with only the events, mappings, locations, functions
 * and strings that these counts need. The time taken follows the part, and not the profile.
 */
void pp_buf_pprof(struct op_buf *buf, const struct pp_profile *profile,
		  const struct pp_pprof_part *part);

/* Appends `bytes` as one gzip member, with no name or time in its header. */
void pp_buf_gzip(struct op_buf *buf, const struct op_buf *bytes);

#endif
