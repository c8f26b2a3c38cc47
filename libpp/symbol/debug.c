#include "libpp/symbol/debug.h"

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libop/elf/keep.h"
#include "libpp/symbol/debuginfod.h"

#define MAX_UNPACKED_BYTES UINT32_MAX

static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *ret_header)
{
	size_t names;

	if (!gelf_getshdr(section, ret_header) || elf_getshdrstrndx(elf, &names))
		return "";
	return elf_strptr(elf, names, ret_header->sh_name) ?: "";
}

Elf_Scn *pp_elf_section(Elf *elf, const char *name)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (!strcmp(section_name(elf, section, &header), name))
			return section;
	return NULL;
}

struct op_cursor pp_dwarf_section(Dwarf *dwarf, const char *name)
{
	OP_AUTO_FREE char *plain = op_asprintf(".debug_%s", name);
	OP_AUTO_FREE char *packed = op_asprintf(".zdebug_%s", name);
	Elf *elf = dwarf_getelf(dwarf);
	Elf_Scn *section = pp_elf_section(elf, plain) ?: pp_elf_section(elf, packed);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf ? op_cursor_over(data->d_buf, data->d_size) :
				     op_cursor_over(NULL, 0);
}

/* libelf learned zstd in 0.189. Before that, the section's data is swapped under it. */
static void unpack_zstd(struct pp_debug *debug, const struct op_elf *file, Elf_Scn *section,
			GElf_Shdr *header)
{
	OP_AUTO_BUF bytes = { 0 };
	GElf_Chdr packing;

	if (!gelf_getchdr(section, &packing) || packing.ch_type == ELFCOMPRESS_ZLIB ||
	    elf_compress(section, 0, 0) >= 0 || elf_ndxscn(section) >= file->sections.count ||
	    !op_elf_read_unpacked(file, &file->sections.items[elf_ndxscn(section)],
				  MAX_UNPACKED_BYTES, &bytes))
		return;
	Elf_Data *data = elf_getdata(section, NULL);

	header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	gelf_update_shdr(section, header);
	data->d_buf = bytes.items;
	data->d_size = bytes.count;
	data->d_type = ELF_T_BYTE;
	op_vec_push(&debug->unpacked, op_steal(bytes.items));
}

static bool is_hidden(const char *name, enum pp_debug_scope scope)
{
	static const char *const unused[] = { "debug_loc",     "debug_loclists", "debug_macro",
					      "debug_macinfo", "debug_frame",	 "debug_aranges",
					      "debug_pubnames" };

	/* libdw would follow this link by itself, and to a file of any build. */
	if (!strcmp(name, ".gnu_debugaltlink"))
		return true;
	/* libdw unpacks every section that it knows, used or not. */
	for (size_t i = 0; scope == PP_DEBUG_LINES_ONLY && i < OP_ARRAY_SIZE(unused); i++)
		if (op_ends_with(name, unused[i]))
			return true;
	return false;
}

static Dwarf *open_dwarf(struct pp_debug *debug, const struct pp_file *file,
			 enum pp_debug_scope scope, Elf **ret_elf)
{
	Elf *elf = *ret_elf = elf_begin(file->elf.fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		const char *name = section_name(elf, section, &header);

		if (is_hidden(name, scope)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		} else if (op_starts_with(name, ".debug_") && (header.sh_flags & SHF_COMPRESSED)) {
			unpack_zstd(debug, &file->elf, section, &header);
		}
	}
	return elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

/* Takes over `path`, which may be NULL. */
static void consider_from(struct pp_debug *debug, char *path, const struct op_id *id,
			  enum pp_path_origin origin)
{
	OP_AUTO_FREE char *owned = path;
	OP_AUTO(pp_file) *file = NULL;

	if (!owned || debug->shared_file)
		return;
	OP_AUTO(op_error) *error = pp_finder_open(debug->finder, owned, origin, &file);

	if (!error && op_dwz_matches(id, &file->elf) &&
	    (origin != PP_PATH_KEPT || op_kept_copy_is_whole(file->elf.fd, id)))
		debug->shared_file = op_steal(file);
}

static void consider_shared(struct pp_debug *debug, char *path, const struct op_id *id)
{
	consider_from(debug, path, id, PP_PATH_NAMED);
}

static void consider_beside(struct pp_debug *debug, const char *path, const struct op_id *id)
{
	const char *name = debug->shared_name;
	int folder = (int)(op_basename(path) - path);

	if (name[0] != '/')
		consider_shared(debug, op_asprintf("%.*s%s", folder, path, name), id);
	consider_shared(debug, op_asprintf("%.*s%s", folder, path, op_basename(name)), id);
	consider_shared(debug, op_asprintf("%.*s.debug/%s", folder, path, op_basename(name)), id);
}

static void consider_under(struct pp_debug *debug, const char *root, const struct op_id *id)
{
	OP_AUTO_FREE char *dir = op_asprintf("%s" OP_DEBUG_DIR, root);

	if (debug->shared_name[0] == '/')
		consider_shared(debug, op_asprintf("%s%s", root, debug->shared_name), id);
	consider_shared(debug, op_build_id_path(dir, id, ".debug"), id);
}

static void seek_shared(struct pp_debug *debug, struct pp_finder *finder, const struct op_id *id)
{
	OP_AUTO_FREE char *real = op_file_real_path(finder->dwarf->path);

	consider_beside(debug, real ? real : finder->dwarf->path, id);
	consider_beside(debug, finder->image->name, id);
	op_for_each (root, &finder->search->roots)
		consider_under(debug, *root, id);
	consider_under(debug, "", id);
	op_for_each (folder, &finder->search->image_paths) {
		consider_shared(debug,
				op_asprintf("%s/%s", *folder, op_basename(debug->shared_name)), id);
		consider_shared(debug, op_build_id_path(*folder, id, ".debug"), id);
	}
	op_for_each (folder, &finder->search->session_dirs)
		consider_from(debug, pp_kept_path(*folder, &finder->image->id, OP_KEPT_DWZ), id,
			      PP_PATH_KEPT);
	if (!debug->shared_file)
		consider_from(debug,
			      pp_debuginfod_fetch(id, PP_DEBUGINFOD_DEBUG, &finder->remote_failure),
			      id, PP_PATH_FETCHED);
}

/* NOLINTNEXTLINE(readability-function-size): libdwfl sets the signature. */
static int find_nothing(Dwfl_Module *module OP_UNUSED, void **data OP_UNUSED,
			const char *name OP_UNUSED, Dwarf_Addr base OP_UNUSED,
			const char *path OP_UNUSED, const char *link OP_UNUSED,
			GElf_Word crc OP_UNUSED, char **ret_path OP_UNUSED)
{
	return -1;
}

/* A module is an object file: its sections need addresses, and its DWARF needs relocating. */
static void open_module(struct pp_debug *debug, const struct pp_file *file)
{
	static const Dwfl_Callbacks callbacks = {
		.find_debuginfo = find_nothing,
		.section_address = dwfl_offline_section_address,
	};
	int fd = fcntl(file->elf.fd, F_DUPFD_CLOEXEC, 0);
	Dwarf_Addr bias;

	debug->module = dwfl_begin(&callbacks);
	Dwfl_Module *module =
		fd < 0 ? NULL : dwfl_report_offline(debug->module, "", file->path, fd);

	if (!module) {
		op_cleanup_close(&fd);
		return;
	}
	dwfl_report_end(debug->module, NULL, NULL);
	debug->dwarf = dwfl_module_getdwarf(module, &bias);
	debug->elf = dwarf_getelf(debug->dwarf);
}

struct pp_debug *pp_debug_create(struct pp_finder *finder, enum pp_debug_scope scope)
{
	struct pp_debug *debug = op_new(struct pp_debug);
	struct op_id shared_id;

	elf_version(EV_CURRENT);
	debug->finder = finder;
	/* libdwfl follows links by itself, so a profiled program's file is never left to it. */
	if (finder->dwarf->elf.type == ET_REL &&
	    (finder->image->kind == OP_IMAGE_MODULE || !finder->pack))
		open_module(debug, finder->dwarf);
	else
		debug->dwarf = open_dwarf(debug, finder->dwarf, scope, &debug->elf);
	if (debug->dwarf)
		debug->shared_name = op_dwz_link_read(&finder->dwarf->elf, &shared_id);
	if (debug->shared_name)
		seek_shared(debug, finder, &shared_id);
	if (debug->shared_file)
		debug->shared = open_dwarf(debug, debug->shared_file, scope, &debug->shared_elf);
	if (debug->shared)
		dwarf_setalt(debug->dwarf, debug->shared);
	return debug;
}

void pp_debug_destroy(struct pp_debug *debug)
{
	if (!debug)
		return;
	if (debug->module) {
		dwfl_end(debug->module);
	} else {
		dwarf_end(debug->dwarf);
		elf_end(debug->elf);
	}
	dwarf_end(debug->shared);
	elf_end(debug->shared_elf);
	pp_file_destroy(debug->shared_file);
	op_for_each (bytes, &debug->unpacked)
		free(*bytes);
	op_vec_deinit(&debug->unpacked);
	free(debug->shared_name);
	free(debug);
}
