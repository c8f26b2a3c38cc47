/*
 * What an archive keeps for one image, when it is given that a second time. Each session folder
 * trims a table to its own samples, so neither the earlier one nor the new one need serve both.
 */
#ifndef PP_ANNOTATE_KEPT_H
#define PP_ANNOTATE_KEPT_H

#include "libop/store/writer.h"
#include "libpp/symbol/finder.h"

/*
 * Widens the table and the owners that `writer` has in `session_dir`, if any, by those that
 * `earlier` finds, so that they can take their place.
 */
OP_MUST_CHECK struct op_error *pp_kept_inherit(struct op_writer *writer, char *session_dir,
					       const struct pp_search *earlier,
					       const struct op_id *id);

#endif
