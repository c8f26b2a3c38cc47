/* C++ and Rust names as their programmers wrote them. Safe on any bytes and in any thread. */
#ifndef PP_SYMBOL_DEMANGLE_H
#define PP_SYMBOL_DEMANGLE_H

#include "libpp/symbol/names.h"

/* A name that is not mangled is copied. "@plt" or a version stays. The caller frees the result. */
char *pp_demangle_name(const char *raw_name, enum pp_demangle style);
/* The same, without parameters or return type. */
char *pp_demangle_bare(const char *raw_name);
/* False for a name that both leave as it is. */
bool pp_is_mangled(const char *raw_name);

#endif
