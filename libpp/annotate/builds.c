#include "libpp/annotate/builds.h"

#include <inttypes.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/store/reader.h"
#include "libpp/annotate/tree.h"

#define SOURCES_PLACE OP_DEFAULT_SESSION_DIR "/sources"

struct op_id pp_build_of(const struct op_image *image)
{
	if (image->id.size)
		return image->id;
	OP_AUTO_FREE char *text = op_asprintf("%" PRIu64 " %s", image->mtime_wall_ns, image->name);

	return op_id_from_hash(text, strlen(text));
}

char *pp_build_source_place(const struct op_id *build, const char *name)
{
	OP_AUTO_FREE char *place = pp_path_in_tree(name);
	char hex[OP_ID_HEX_SIZE];

	return op_asprintf(SOURCES_PLACE "/%s/%s", op_id_format(build, hex), place);
}

char *pp_build_newcomer_place(const struct op_id *build)
{
	char hex[OP_ID_HEX_SIZE];

	return op_asprintf(SOURCES_PLACE "/%s.added", op_id_format(build, hex));
}

static bool exists(const char *root, const char *place)
{
	OP_AUTO_FREE char *path = op_asprintf("%s%s", root, place);
	struct stat status;

	return !op_file_stat(path, &status);
}

char *pp_build_source_path(const char *root, const struct op_id *build, const char *name)
{
	OP_AUTO_FREE char *own = pp_build_source_place(build, name);
	OP_AUTO_FREE char *mark = pp_build_newcomer_place(build);
	OP_AUTO_FREE char *plain = pp_path_in_tree(name);

	if (exists(root, own))
		return op_asprintf("%s%s", root, own);
	return exists(root, mark) ? NULL : op_asprintf("%s/%s", root, plain);
}
