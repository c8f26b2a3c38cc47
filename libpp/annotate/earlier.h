/* What an archive already holds, when more is to be added to it. */
#ifndef PP_ANNOTATE_EARLIER_H
#define PP_ANNOTATE_EARLIER_H

#include "libpp/symbol/names.h"

struct pp_earlier_session {
	char *name;
	struct op_pack *pack; /* only its images and facts are of use */
};

/* A zeroed one is no archive. */
struct pp_earlier {
	char *root; /* its real path */
	struct pp_search search; /* for its files */
	OP_VEC(struct pp_earlier_session) sessions;
	OP_TABLE(struct op_id) builds; /* of all those, as in builds.h */
};

/* A folder that holds no archive is no error. `ret` is zeroed, and is released whatever the result.
 */
OP_MUST_CHECK struct op_error *pp_earlier_init(struct pp_earlier *ret, const char *folder);
void pp_earlier_deinit(struct pp_earlier *earlier);

/* Where in the archive a path lies, as a part of that path; NULL if it lies outside. */
const char *pp_earlier_place(const struct pp_earlier *earlier, const char *path);
bool pp_earlier_has_build(const struct pp_earlier *earlier, const struct op_id *build);
bool pp_earlier_has_source(const struct pp_earlier *earlier, const struct op_id *build,
			   const char *name);

#endif
