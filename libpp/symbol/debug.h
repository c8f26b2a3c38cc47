/*
 * An image's DWARF, opened for libdw: unpacked, and joined only to a dwz file that is the right
 * one.
 */
#ifndef PP_SYMBOL_DEBUG_H
#define PP_SYMBOL_DEBUG_H

#include <elfutils/libdwfl.h>

#include "libpp/symbol/finder.h"

struct pp_debug {
	struct pp_finder *finder; /* borrowed */
	Dwarf *dwarf; /* NULL if the file could not be read */
	Dwarf *shared; /* the dwz file's, or NULL */
	struct pp_file *shared_file;
	char *shared_name; /* as the link to it says; NULL if there is no link */

	Elf *elf, *shared_elf;
	Dwfl *module; /* for a kernel module; it then owns `dwarf` and `elf` */
	OP_VEC(void *) unpacked;
};

enum pp_debug_scope { PP_DEBUG_ALL, PP_DEBUG_LINES_ONLY };

/* From `finder->dwarf`, which is not NULL. */
struct pp_debug *pp_debug_create(struct pp_finder *finder, enum pp_debug_scope scope);
void pp_debug_destroy(struct pp_debug *debug);
OP_DEFINE_AUTO(pp_debug)

/* The name of the file that holds the rest of a skeleton unit; NULL for any other unit. */
const char *pp_split_unit_name(Dwarf_Die *unit);

struct pp_split_unit {
	Dwarf_Die root; /* its `addr` is NULL if there is none that may be read */
	const char *path;
	struct stat status;
	bool is_package; /* a .dwp file */
};

/* The rest of a skeleton unit. Never ask libdw for it, which would read any file. */
struct pp_split_unit pp_debug_split_unit(const struct pp_debug *debug, Dwarf_Die *unit);

/* The contents of ".debug_NAME"; empty if there is none. */
struct op_cursor pp_dwarf_section(Dwarf *dwarf, const char *name);
/* NULL if there is none. */
Elf_Scn *pp_elf_section(Elf *elf, const char *name);

#endif
