/* Which variables a name can mean at an address, and what their types are called. */
#ifndef PR_SCOPE_H
#define PR_SCOPE_H

#include "libprobe/find/location.h"

struct pr_die_vec OP_VEC_BODY(Dwarf_Die);

/*
 * Appends the arguments, in order, and then the locals of the context's function. Each name comes
 * once, as its innermost variable, even if the compiler left nothing of it.
 */
void pr_scope_locals(const struct pr_context *context, struct pr_die_vec *ret);
/* A variable outside any function; the context's own unit is searched first. */
bool pr_scope_global(const struct pr_context *context, const char *name, Dwarf_Die *ret);
/* Replaces a structure that its unit only declares with its definition, if there is one. */
void pr_scope_complete(const struct pr_context *context, Dwarf_Die *type);

/* Appends the type of a variable, member or function, as C would write it. */
void pr_buf_type_of(struct op_buf *buf, Dwarf_Die *die);

#endif
