/*
 * The symbols of a runtime's file, by name, and the constants that lie at them. It may be hostile.
 */
#ifndef OPD_FRAMES_RUNTIME_EXPORTS_H
#define OPD_FRAMES_RUNTIME_EXPORTS_H

#include "libop/elf/file.h"

/* It starts zeroed, but for `elf`, which op_elf_init() fills in, and `path`. */
struct opd_exports {
	struct op_elf elf;
	const char *path;
};

struct opd_export {
	uint64_t elf_vaddr; /* 0 if there is no such symbol */
	uint64_t size;
};

void opd_exports_deinit(struct opd_exports *file);
#define OPD_AUTO_EXPORTS OP_CLEANUP(opd_exports_deinit) struct opd_exports

/* Among those that the file defines and exports. Only 64-bit little-endian files have any. */
struct opd_export opd_exports_find(struct opd_exports *file, const char *name);
/* The same, and then among the local symbols of a file that is not stripped. */
struct opd_export opd_exports_find_any(struct opd_exports *file, const char *name);
/* What the file has at a link address. Relocations are not applied, and .bss reads as zeros. */
bool opd_exports_read(const struct opd_exports *file, uint64_t elf_vaddr, void *ret, size_t size);

#endif
