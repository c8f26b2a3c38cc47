/* The way out for a user whom the kernel lets sample nothing. */
#ifndef OPERF_ADVICE_H
#define OPERF_ADVICE_H

#include "libop/base/error.h"

/*
 * Adds the command line, under sudo and with --user, to an error that says there is no permission.
 */
struct op_error *operf_advise_sudo(struct op_error *error, char *const *argv);

#endif
