#include "libpp/annotate/earlier.h"

#include <errno.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/store/layout.h"
#include "libop/store/reader.h"
#include "libpp/annotate/builds.h"

static struct op_error *read_session(struct pp_earlier *earlier, const char *name)
{
	OP_AUTO(op_pack) *pack = op_pack_create();
	struct op_read_options options = { .session_dir = earlier->search.session_dirs.items[0],
					   .session = name,
					   .selection.window_ns = OP_ONE_WINDOW };

	OP_TRY(op_session_read(&options, pack));
	op_for_each (image, &pack->images)
		op_set_id(&earlier->builds, pp_build_of(image));
	op_vec_push(&earlier->sessions, { op_strdup(name), op_steal(pack) });
	return NULL;
}

struct op_error *pp_earlier_init(struct pp_earlier *ret, const char *folder)
{
	OP_AUTO_FREE char *session_dir = op_asprintf("%s" OP_DEFAULT_SESSION_DIR, folder);
	OP_AUTO_STRINGS names = { 0 };

	if (access(session_dir, F_OK) != 0)
		return NULL;
	ret->root = op_file_real_path(folder);
	if (!ret->root)
		return op_error_errno("cannot find %s", folder);
	op_vec_push(&ret->search.roots, op_strdup(ret->root));
	op_vec_push(&ret->search.session_dirs, op_asprintf("%s" OP_DEFAULT_SESSION_DIR, ret->root));
	OP_TRY(op_session_list(session_dir, &names));
	op_for_each (name, &names) {
		OP_AUTO(op_error) *error = read_session(ret, *name);

		/* A session of which nothing is left needs no files. */
		if (error && error->code != ENOENT && error->code != OP_EDAMAGED)
			return op_error_prefix(op_steal(error), "cannot add to %s", folder);
	}
	return NULL;
}

void pp_earlier_deinit(struct pp_earlier *earlier)
{
	op_for_each (session, &earlier->sessions) {
		free(session->name);
		op_pack_destroy(session->pack);
	}
	op_vec_deinit(&earlier->sessions);
	op_table_deinit(&earlier->builds);
	op_string_vec_deinit(&earlier->search.session_dirs);
	op_string_vec_deinit(&earlier->search.roots);
	free(earlier->root);
}

const char *pp_earlier_place(const struct pp_earlier *earlier, const char *path)
{
	if (!earlier->root || !path || !op_starts_with(path, earlier->root))
		return NULL;
	path += strlen(earlier->root);
	return *path == '/' ? path : NULL;
}

bool pp_earlier_has_build(const struct pp_earlier *earlier, const struct op_id *build)
{
	return op_set_find(&earlier->builds, *build) != OP_NONE;
}

bool pp_earlier_has_source(const struct pp_earlier *earlier, const struct op_id *build,
			   const char *name)
{
	OP_AUTO_FREE char *path = pp_earlier_has_build(earlier, build) ?
					  pp_build_source_path(earlier->root, build, name) :
					  NULL;

	return path && access(path, F_OK) == 0;
}
