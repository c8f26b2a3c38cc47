/*
 * The program's own context is the first on the interpreter's first stack. So the statement that
 * made the second, or the current one while there is no second, lies in the main script.
 */
#include "daemon/frames/runtime/perl/perl.h"

enum { CXT_BLOCK = 2, MAX_STACKS = 64 };

static uint64_t peek(struct opd_vm *vm, uint64_t runtime_addr)
{
	return opd_vm_read_uint(vm, runtime_addr, 8);
}

/* 0 while the program is being compiled, or where the statement cannot be told. */
static uint64_t find_main_statement(struct opd_vm *vm, uint64_t interpreter)
{
	uint64_t stack = peek(vm, interpreter + INTERPRETER_STACK), below;
	int depth = 0;

	for (; depth < MAX_STACKS && (below = peek(vm, stack + STACK_PREVIOUS)); depth++)
		stack = below;

	uint64_t contexts = peek(vm, stack + STACK_CONTEXTS), second = contexts + CONTEXT_SIZE;
	int32_t top = (int32_t)opd_vm_read_uint(vm, stack + STACK_TOP, 4);

	if (top < 0 || (opd_vm_read_uint(vm, contexts, 1) & CXT_MASK) != CXT_BLOCK)
		return 0;
	if (!top)
		return depth ? 0 : peek(vm, interpreter + INTERPRETER_COP);
	/* That of a substitution has other fields. */
	return (opd_vm_read_uint(vm, second, 1) & CXT_MASK) <= CXT_EVAL ?
		       peek(vm, second + CONTEXT_COP) :
		       0;
}

static uint64_t find_main_file(struct opd_vm *vm, uint64_t interpreter)
{
	uint64_t statement = find_main_statement(vm, interpreter);

	return statement ? peek(vm, statement + COP_FILE) : 0;
}

void opd_perl_read_main(struct opd_vm *vm)
{
	const struct opd_perl_layout *layout = (const void *)vm->build->plan.layout;
	uint64_t interpreter = peek(vm, vm->bias + layout->first_vaddr);
	char again[sizeof(vm->main)];

	/* The program runs on meanwhile, so two readings must agree. */
	if (!opd_vm_read_string(vm, find_main_file(vm, interpreter), vm->main, sizeof(vm->main)) ||
	    !opd_vm_read_string(vm, find_main_file(vm, interpreter), again, sizeof(again)) ||
	    strcmp(vm->main, again) != 0)
		*vm->main = '\0';
}
