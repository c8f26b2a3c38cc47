/* Telling the user what a file is, when it is not what can be imported. */
#ifndef OPD_SOURCE_IMPORT_FOREIGN_H
#define OPD_SOURCE_IMPORT_FOREIGN_H

#include "daemon/source/import/input.h"

/* The refusal of an input that stands at its start. */
OP_ALLOCATES struct op_error *opd_foreign_error(struct opd_input *input);

#endif
