/*
 * Split DWARF. libdw finds a unit's .dwo file by itself, with our rights, and takes no descriptor
 * for it. So the places where it will look are opened first, for the binary's owners, and what it
 * then loads counts only if it is one of those files.
 */
#include <dwarf.h>
#include <errno.h>

#include "libop/base/file.h"
#include "libpp/symbol/debug.h"

enum { NEAR, BUILT, PACKAGE, PLACE_COUNT, COMPARED_SIZE = 65536 };

struct places {
	char *paths[PLACE_COUNT];
	int fds[PLACE_COUNT];
};

static void places_deinit(struct places *places)
{
	for (int i = 0; i < PLACE_COUNT; i++) {
		free(places->paths[i]);
		op_cleanup_close(&places->fds[i]);
	}
}

const char *pp_split_unit_name(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute) ?:
					dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));
}

static char *resolve(const char *folder, const char *path)
{
	return *path == '/' ? op_strdup(path) : op_asprintf("%s/%s", folder, path);
}

static void list_places(struct places *places, const char *file, Dwarf_Die *unit, const char *name)
{
	Dwarf_Attribute attribute;
	const char *built_in = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	OP_AUTO_FREE char *real = realpath(file, NULL) ?: op_asprintf("./%s", file);
	OP_AUTO_FREE char *near = op_strndup(real, (size_t)(op_basename(real) - 1 - real));
	OP_AUTO_FREE char *built = resolve(near, built_in ?: ".");

	places->paths[NEAR] = resolve(near, name);
	places->paths[BUILT] = resolve(built, name);
	places->paths[PACKAGE] = op_asprintf("%s.dwp", real);
}

/* False unless libdw can find something that it may read, and nothing that would block it. */
static bool open_places(struct places *places, struct pp_finder *finder)
{
	struct stat status;
	bool any = false;

	for (int i = 0; i < PLACE_COUNT; i++) {
		if (stat(places->paths[i], &status))
			continue;
		if (!S_ISREG(status.st_mode))
			return false;
		places->fds[i] = pp_finder_open_named(finder, places->paths[i]);
		any |= places->fds[i] >= 0;
	}
	return any;
}

/* By size and first bytes: only somebody who can read a file can make another that has those. */
static bool is_loaded(Elf *elf, int fd)
{
	OP_AUTO_FREE char *head = op_malloc(COMPARED_SIZE);
	size_t size = 0;
	const char *loaded = elf_rawfile(elf, &size);
	struct stat status;

	return fd >= 0 && loaded && !fstat(fd, &status) && (size_t)status.st_size == size &&
	       op_read_at(fd, head, OP_MIN(size, COMPARED_SIZE), 0) &&
	       !memcmp(head, loaded, OP_MIN(size, COMPARED_SIZE));
}

struct pp_split_unit pp_debug_split_unit(const struct pp_debug *debug, Dwarf_Die *unit)
{
	OP_CLEANUP(places_deinit) struct places places = { .fds = { -1, -1, -1 } };
	const char *name = pp_split_unit_name(unit);
	struct pp_split_unit found = { 0 };

	if (!name)
		return found;
	list_places(&places, debug->finder->dwarf->path, unit, name);
	if (open_places(&places, debug->finder))
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, &found.root, NULL, NULL, NULL);
	Elf *elf = found.root.addr ? dwarf_getelf(dwarf_cu_getdwarf(found.root.cu)) : NULL;

	/* libdw would follow such a link too, and no compiler writes one here. */
	if (!elf || pp_elf_section(elf, ".gnu_debugaltlink"))
		return (struct pp_split_unit){ 0 };
	for (int i = 0; i < PLACE_COUNT; i++)
		if (is_loaded(elf, places.fds[i]) && !fstat(places.fds[i], &found.status)) {
			found.path = op_intern(&debug->finder->paths, places.paths[i]);
			found.is_package = i == PACKAGE;
			return found;
		}
	return (struct pp_split_unit){ 0 };
}
