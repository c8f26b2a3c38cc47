#include "daemon/source/import/search.h"

#include "daemon/host/door.h"
#include "libop/base/file.h"
#include "libop/base/text.h"

static void add_given_places(const struct opd_import_options *options, const char *path,
			     struct op_string_vec *ret)
{
	if (options->root)
		op_vec_push(ret, op_asprintf("%s%s", options->root, path));
	op_for_each (folder, &options->image_path) {
		op_vec_push(ret, op_asprintf("%s/%s", *folder, op_basename(path)));
		op_vec_push(ret, op_asprintf("%s%s", *folder, path));
	}
}

void opd_search_paths(const struct opd_import_options *options, const char *path,
		      struct op_string_vec *ret)
{
	if (*path != '/')
		return;
	add_given_places(options, path, ret);
	op_vec_push(ret, op_strdup(path));
}

void opd_search_forced_paths(const struct opd_import_options *options, const char *path,
			     struct op_string_vec *ret)
{
	if (!options->force || *path != '/')
		return;
	add_given_places(options, path, ret);
	if (!options->root && !options->image_path.count)
		op_vec_push(ret, op_strdup(path));
}

/* The kernel shows its addresses only if whoever opened the list may see them. */
int opd_search_open_kallsyms(void *door, const char *path)
{
	OP_AUTO_FREE char *real = op_file_real_path(path);

	return real && !strcmp(real, opd_linux_host.kallsyms_path) ?
		       opd_door_open_proc(door, "%s", real) :
		       op_file_open_regular(AT_FDCWD, path);
}

uint64_t opd_search_kallsyms(struct opd_door *door, const char *path, const char *symbol)
{
	int fd = opd_search_open_kallsyms(door, path);
	OP_AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char line[1024], *rest;

	while (file && fgets(line, sizeof(line), file)) {
		uint64_t addr = strtoull(line, &rest, 16);

		/* ADDRESS TYPE NAME */
		rest = op_trim(rest);
		if (*rest && !strcmp(op_trim(rest + 1), symbol))
			return addr;
	}
	return 0;
}
