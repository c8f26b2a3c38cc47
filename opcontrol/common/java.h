/*
 * Having the JVMs among a command's processes load the agent, through JAVA_TOOL_OPTIONS. A JVM does
 * not start if it cannot load an agent that it was given, so the variable names only a file that
 * the command can read, whichever user it becomes, and that stays when we have gone.
 */
#ifndef OPCONTROL_COMMON_JAVA_H
#define OPCONTROL_COMMON_JAVA_H

#include <stdbool.h>
#include <stdint.h>

#include "libop/base/error.h"

struct op_java_options {
	const char *const *command;
	bool wants_stacks;
	struct op_notifier notifier;
};

/* Changes this process's environment. Returns the tag of the JVMs' dumps; 0 if there is no agent.
 */
uint64_t op_java_prepare(const struct op_java_options *options);
/* Removes the dumps of those that have ended. */
void op_java_clean_up(uint64_t tag);

#endif
