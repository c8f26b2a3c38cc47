/* Short names of libraries, and the files that a program's loader would take for them. */
#ifndef PR_LIBRARY_H
#define PR_LIBRARY_H

#include <stdbool.h>

#include "libop/base/vec.h"

/* "libc" and "c" name libc.so.6 and libc-2.31.so, and not libcrypt.so. A glob works too. */
bool pr_library_matches(const char *name, const char *path);

/* Appends the libraries that the program needs, directly or not, as far as they can be found. */
void pr_library_list_needed(const char *program, struct op_string_vec *ret);
/* The path of one that the system's loader knows, which the caller frees; or NULL. */
char *pr_library_find_installed(const char *name);
/* The program that runs a file: itself, or a script's interpreter. The caller frees it. */
char *pr_program_behind(const char *path);

#endif
