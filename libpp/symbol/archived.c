/* The files that an archive needs, and where the finder will look for each under its root. */
#include "libop/base/file.h"
#include "libpp/symbol/private.h"

/* Takes over `archived_path`, and returns the binary's own copy of it. */
static const char *add_file(struct pp_binary *binary, const char *path, const struct stat *status,
			    char *archived_path)
{
	struct pp_archived_file file = { op_intern(&binary->strings, path),
					 op_intern(&binary->strings, archived_path), *status };

	free(archived_path);
	op_vec_push(&binary->files, file);
	return file.archived_path;
}

static char *beside(const char *path, const char *folder, const char *name)
{
	return op_asprintf("%.*s%s%s", (int)(op_basename(path) - path), path, folder, name);
}

static char *code_place(const struct op_image *image)
{
	if (image->kind == OP_IMAGE_KERNEL)
		return op_strdup("/vmlinux");
	return op_asprintf("/%s%s", image->name + (image->name[0] == '/'),
			   image->kind == OP_IMAGE_MODULE ? ".ko" : "");
}

static char *debug_place(const struct pp_binary *binary)
{
	OP_AUTO_FREE char *code = code_place(&binary->image);
	OP_AUTO_FREE char *name = op_asprintf("%s.debug", op_basename(code));

	if (binary->image.kind != OP_IMAGE_FILE)
		return op_build_id_path(OP_DEBUG_DIR, &binary->finder.link.build_id, ".debug");
	return beside(code, ".debug/", name);
}

/* libdw looks for these beside the file that names them, and then where they were built. */
static void add_split_units(struct pp_binary *binary, const struct pp_debug *debug,
			    const char *archived_path)
{
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(debug->dwarf, unit, &unit, NULL, NULL, &root, NULL);) {
		const char *name = root.addr ? pp_split_unit_name(&root) : NULL;

		if (!name || name[0] == '/' || strstr(name, "../"))
			continue;
		struct pp_split_unit split = pp_debug_split_unit(debug, &root);

		if (split.root.addr)
			add_file(binary, split.path, &split.status,
				 split.is_package ? op_asprintf("%s.dwp", archived_path) :
						    beside(archived_path, "", name));
	}
}

const struct pp_archived_file_vec *pp_binary_files(struct pp_binary *binary)
{
	const struct pp_finder *finder = &binary->finder;
	const char *archived_path = NULL;

	if (binary->files.count)
		return &binary->files;
	pp_binary_path(binary);
	const struct pp_debug *debug = pp_binary_debug(binary, PP_DEBUG_ALL);
	const struct pp_file *separate = finder->dwarf ? finder->dwarf : finder->symbols;

	if (finder->code)
		archived_path = add_file(binary, finder->code->path, &finder->code->status,
					 code_place(&binary->image));
	if (separate && separate != finder->code)
		archived_path =
			add_file(binary, separate->path, &separate->status, debug_place(binary));
	if (!debug || !archived_path)
		return &binary->files;
	if (debug->shared_file)
		add_file(binary, debug->shared_file->path, &debug->shared_file->status,
			 beside(archived_path, separate == finder->code ? ".debug/" : "",
				op_basename(debug->shared_name)));
	add_split_units(binary, debug, archived_path);
	return &binary->files;
}
