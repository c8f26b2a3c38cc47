/* The paths that a confined process may use. For this folder alone. */
#ifndef OP_CONFINE_LANDLOCK_H
#define OP_CONFINE_LANDLOCK_H

#include "libop/confine/confinement.h"

/* False if the kernel has no Landlock. The process has set no_new_privs. */
bool op_landlock_restrict(const struct op_confinement *confinement);

#endif
