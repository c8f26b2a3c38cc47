/*
 * A C++ compiler makes several variants of one constructor or destructor, which differ by a digit
 * in their mangled names (Itanium C++ ABI, "Constructors and Destructors"). D0 destroys and then
 * frees, D1 destroys a whole object, and D2 leaves out its virtual bases. One variant may call a
 * later one or have it inlined, and the two together are one call in the source.
 *
 * So where a variant is called by another, only the callee is probed. Where it is inlined into
 * another, only the outer one is, which also has a return.
 */
#ifndef PR_VARIANTS_H
#define PR_VARIANTS_H

#include "libprobe/find/image.h"

/*
 * Whether an inlined copy does the work of the function or copy that it lies directly in, which has
 * the same name. `parent_is_call` is false if that in turn does another's.
 */
bool pr_variant_is_inlined(Dwarf_Die *copy, Dwarf_Die *parent, bool parent_is_call);
/* Whether a function, or an inlined copy, begins by calling a later variant of itself. */
bool pr_variant_delegates(struct pr_image *image, const struct pr_function *function);
bool pr_variant_copy_delegates(struct pr_image *image, Dwarf_Die *copy, const char *name,
			       uint64_t entry);

#endif
