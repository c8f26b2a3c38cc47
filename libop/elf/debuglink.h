/* Where a program's separate debug file may be, and whether a file found there is the one. */
#ifndef OP_ELF_DEBUGLINK_H
#define OP_ELF_DEBUGLINK_H

#include <limits.h>

#include "libop/elf/file.h"
#include "libop/store/image.h"

#define OP_DEBUG_DIR "/usr/lib/debug"

struct op_debuglink {
	struct op_id build_id;
	char name[NAME_MAX + 1]; /* without any folder; "" if the program has no link */
	uint32_t crc;
};

/* Takes the link from a file whose sections are loaded, and leaves `build_id` alone. */
void op_debuglink_read(const struct op_elf *binary, struct op_debuglink *link);
/* Appends the places for the debug file of the program at `path`, each with `root` before it. */
void op_debuglink_places(const struct op_debuglink *link, const char *root, const char *path,
			 struct op_string_vec *ret);
/* "DIR/.build-id/xx/REST" and the suffix. The caller frees it. */
char *op_build_id_path(const char *dir, const struct op_id *build_id, const char *suffix);
/* By build-id, or where the program has none, by the link's checksum of the whole file. */
bool op_debuglink_matches(const struct op_debuglink *link, struct op_elf *candidate);

/* The name and id of the file in which dwz put shared DWARF, or NULL. The caller frees it. */
char *op_dwz_link_read(const struct op_elf *elf, struct op_id *ret_id);
bool op_dwz_matches(const struct op_id *id, struct op_elf *candidate);

#endif
