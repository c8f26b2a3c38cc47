/*
 * An archive: chosen samples, with all that it takes to report and annotate them elsewhere. It
 * mirrors absolute paths, has its session folder where the daemon's would be, and is private.
 */
#ifndef PP_ANNOTATE_ARCHIVE_H
#define PP_ANNOTATE_ARCHIVE_H

#include "libpp/annotate/annotate.h"

/* All is borrowed. */
struct pp_archive_options {
	const struct pp_spec *spec;
	/* What the profile was loaded with: windows and stacks whole. */
	const struct pp_options *load;
	const char *folder; /* empty or an earlier archive; NULL only lists */
	FILE *listing; /* gets the path of each file that is taken; or NULL */
	bool with_sources;
	struct pp_annotator_options sources; /* where to find them */
};

/* Whether an archive could be made there. */
OP_MUST_CHECK struct op_error *pp_archive_check_folder(const char *folder);
/*
 * A file that cannot be found is a warning. A failure leaves no part of the new archive. In an
 * earlier one, sessions and files of the same names are replaced, and all else stays.
 */
OP_MUST_CHECK struct op_error *pp_archive_write(const struct pp_profile *profile,
						const struct pp_archive_options *options);

#endif
