/* What a file tells the dynamic loader, as far as that shows who can unload or move code. */
#ifndef OPD_TRACK_LINKAGE_H
#define OPD_TRACK_LINKAGE_H

#include <stdbool.h>
#include <stdint.h>

enum { OPD_MAX_NEEDED = 256 };

/* Names are hashed, without any folder. */
struct opd_linkage {
	uint64_t code_offset, code_size; /* of its first segment of code; 0 if it is not ELF */
	/* It imports mremap(), or is linked statically, so that what it calls is not known. */
	bool may_move_code;
	uint64_t soname; /* 0 if it has none */
	uint32_t needed_count;
	uint64_t needed[];
};

/* The caller frees it. */
struct opd_linkage *opd_linkage_read(int fd);
uint64_t opd_linkage_name(const char *path);

#endif
