/*
 * What a session says of the command that was profiled. Arguments can hold passwords, so
 * OP_FACT_COMMAND is only the program's name, and the whole line is stored only on request.
 */
#ifndef OP_STORE_COMMAND_H
#define OP_STORE_COMMAND_H

#include "libop/store/pack.h"

/* The program with its arguments; or empty, so that an appended run replaces an earlier one's. */
#define OP_FACT_COMMAND_LINE "command_line"

/* What may be shown of the command, which the caller frees; or NULL. */
static inline char *op_pack_command(const struct op_pack *pack)
{
	const char *program = op_pack_fact(pack, OP_FACT_COMMAND);
	const char *line = op_pack_fact(pack, OP_FACT_COMMAND_LINE);

	if (line && *line)
		return op_strdup(line);
	if (!program)
		return NULL;
	/* Sessions without the second fact have the arguments in the first, unasked. */
	return line ? op_strdup(program) : op_strndup(program, strcspn(program, " "));
}

#endif
