/* opcontrol --check: what can be recorded here, and how to get what cannot. */
#ifndef OPCONTROL_ABILITIES_H
#define OPCONTROL_ABILITIES_H

#include "libop/base/error.h"

OP_MUST_CHECK struct op_error *abilities_print(void);

#endif
