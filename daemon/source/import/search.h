/* Where an import looks for what a recording names. Whoever asks checks what it finds. */
#ifndef OPD_SOURCE_IMPORT_SEARCH_H
#define OPD_SOURCE_IMPORT_SEARCH_H

#include "daemon/source/import/options.h"

/* Appends the places where the file that was at `path` may be now, the likeliest first. */
void opd_search_paths(const struct opd_import_options *options, const char *path,
		      struct op_string_vec *ret);

/*
 * The places in which --force takes a file unchecked. Once the user has said where the recorded
 * machine's files are, this machine's file at `path` is not among them: it is likely another build.
 */
void opd_search_forced_paths(const struct opd_import_options *options, const char *path,
			     struct op_string_vec *ret);

/* Opens a kallsyms file, or returns -1. `door` may be NULL. */
int opd_search_open_kallsyms(void *door, const char *path);
/* Where a kallsyms file has one of the kernel's own symbols; 0 if it lacks or hides it. */
uint64_t opd_search_kallsyms(struct opd_door *door, const char *path, const char *symbol);

#endif
