/*
 * The mangled names of D and OCaml, for demangle.c. Each result is NULL, or the caller's to free.
 */
#ifndef PP_SYMBOL_LANGUAGES_H
#define PP_SYMBOL_LANGUAGES_H

#include <stdbool.h>

bool pp_is_d_name(const char *name);
char *pp_demangle_d(const char *name);

bool pp_is_ocaml_name(const char *name);
char *pp_demangle_ocaml(const char *name);

#endif
