/*
 * The process in a context. One that took a noticeable part of a flush has contexts of its own,
 * with its pid as their tgid and these labels. The rest share those of their application.
 */
#ifndef OP_STORE_PROCESS_H
#define OP_STORE_PROCESS_H

#include "libop/store/pack.h"

struct op_process {
	int32_t pid; /* or OP_NOT_SEPARATED */
	uint64_t started_wall_ns; /* 0 if it is not known */
	const char *main; /* a runtime's main script, class or jar; or NULL */
};

struct op_process op_context_process(const struct op_context *who);
/* Makes it that process's own. Its labels are then the interner's. */
void op_context_enter_process(struct op_interner *interner, struct op_context *who,
			      const struct op_process *process);
/* Undoes that, though where threads were separated their pid stays. */
void op_context_leave_process(struct op_interner *interner, struct op_context *who);

#endif
