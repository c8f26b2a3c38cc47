/*
 * Source files, found and cut into lines as a compiler counts them: LF, CRLF and a lone CR each end
 * one, and the last needs no end. Each file is read once. Their names come from profiled programs,
 * so only regular files of a bounded size are read, and only for owners who could read them.
 */
#ifndef PP_ANNOTATE_SOURCES_H
#define PP_ANNOTATE_SOURCES_H

#include <sys/stat.h>

#include "libop/base/buf.h"
#include "libpp/symbol/names.h"

struct pp_source_text {
	const char *bytes;
	size_t size;
};

struct pp_source_file {
	const char *name; /* as the debug data has it, tidied */
	char *path; /* where it was read; NULL if it was not */
	char *problem; /* why not */
	bool is_missing; /* the problem is only that it was found nowhere */
	bool is_private; /* it was read, and not everybody could */
	struct stat status;
	struct op_buf contents;
	OP_VEC(struct pp_source_text) lines;
};

struct pp_source_entry {
	const char *name;
	const void *key; /* interned: who asked for it, or what they got */

	struct pp_source_file *file;
	bool owns;
};

/* That an image named a file. */
struct pp_source_request {
	uint32_t image;
	const struct pp_source_file *file;
};

/* Zeroed but for the first four, which are borrowed. */
struct pp_sources {
	const struct op_pack *pack;
	struct op_string_vec search_dirs, base_dirs;
	struct pp_search search;
	struct op_interner names;
	OP_TABLE(struct pp_source_entry) entries;
	OP_VEC(struct pp_source_request) requests;
};

void pp_sources_deinit(struct pp_sources *sources);

/*
 * Names that differ only in "." and ".." give the same file, which lives as long as `sources`. With
 * `has_other_root`, as in a container, our own file of that absolute path is not the one meant.
 * `image` is the one of the pack that names the file.
 */
const struct pp_source_file *pp_sources_get(struct pp_sources *sources, const char *name,
					    uint32_t image, const struct op_owners *owners,
					    bool has_other_root);

/* Whether it was changed after a binary of that time was made. A time of 0 is not known. */
bool pp_source_is_newer(const struct pp_source_file *file, uint64_t built_wall_ns);

/* Appends a line for display: bytes that are not UTF-8 are taken for Latin-1, and NULs dropped. */
void pp_buf_source_line(struct op_buf *buf, struct pp_source_text line);

#endif
