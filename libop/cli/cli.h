/* What every command's main does alike. Only mains use this folder: it prints. */
#ifndef OP_CLI_CLI_H
#define OP_CLI_CLI_H

#include <popt.h>
#include <stdbool.h>
#include <stdint.h>

#include "libop/base/error.h"

#define OP_AUTO_POPT OP_CLEANUP(op_cli_free_context) poptContext
void op_cli_free_context(poptContext *context);

/*
 * Prints "COMMAND error: MESSAGE" on standard error, destroys the error and returns 1; 0 for NULL.
 */
int op_cli_finish(struct op_error *error);

/* Prints notices of `least` level and above on standard error. */
struct op_notifier op_cli_notifier(enum op_level least);

void op_cli_print_version(void);

/* The error for a negative result of poptGetNextOpt(), with the nearest option if one is near. */
struct op_error *op_cli_option_error(poptContext context, const struct poptOption *options,
				     int result);

/*
 * Replaces each unambiguous prefix of a long option with the whole name, as getopt_long() would
 * take it, and -h with --help unless it is an option already. Stops at "--" and, if `stop_at_word`,
 * at the first word that is no option or value. The result is one allocation, ends in NULL, and is
 * the caller's.
 */
const char **op_cli_expand_prefixes(int argc, char **argv, const struct poptOption *options,
				    bool stop_at_word);

/* Reads the value of `option` as a number from `min` to `max`. */
OP_MUST_CHECK struct op_error *op_cli_parse_number(const char *option, const char *text,
						   uint64_t min, uint64_t max, uint64_t *ret);

#endif
