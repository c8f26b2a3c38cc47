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
	const char *folder; /* empty; NULL only lists */
	/* Where install.h will put it, which may be an earlier archive; or NULL. */
	const char *destination;
	FILE *listing; /* gets the path of each file that is taken; or NULL */
	bool with_sources;
	struct pp_annotator_options sources; /* where to find them */
};

/*
 * A file that cannot be found is a warning. The destination is only read: whatever its sessions
 * need, and the new archive would replace, is put in that too, where it will be sought by identity.
 */
OP_MUST_CHECK struct op_error *pp_archive_write(const struct pp_profile *profile,
						const struct pp_archive_options *options);

#endif
