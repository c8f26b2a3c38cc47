/* CPython 3.8 to 3.15, for this folder and its tests. */
#ifndef OPD_FRAMES_RUNTIME_PYTHON_PYTHON_H
#define OPD_FRAMES_RUNTIME_PYTHON_PYTHON_H

#include "daemon/frames/runtime/python/layout.h"
#include "daemon/frames/runtime/runtime.h"

struct opd_python_range {
	uint64_t elf_vaddr, size;
};

/* The machine code of _PyEval_EvalFrameDefault, which GCC splits in two. */
struct opd_python_evaluator {
	struct opd_python_range hot, cold;
};

extern const struct opd_language opd_python;

static inline const struct opd_python_layout *opd_python_layout(const struct opd_vm *vm)
{
	return (const void *)vm->build->plan.layout;
}

bool opd_python_inspect(struct opd_exports *file, struct opd_vm_build *build);
/* The layout of a version up to 3.12, whose _PyRuntime is at that address; false for others. */
bool opd_python_fixed_layout(unsigned minor, uint64_t runtime_vaddr, struct opd_python_layout *ret);

void opd_python_capture(struct opd_late_state *state);
/* Makes the capture one named frame, of a code object as it is now. */
bool opd_python_capture_code(struct opd_late_state *state, uint64_t address);

/* The instructions from `offset` on. Those that have no line count for the one before them. */
struct opd_python_line {
	uint32_t offset, line;
};

struct opd_python_lines OP_VEC_BODY(struct opd_python_line);

/* Appends the rows of a co_lnotab or co_linetable. */
void opd_python_decode_lines(unsigned minor, struct op_cursor table, uint32_t first_line,
			     struct opd_python_lines *ret);
/* For a function whose data is such rows. */
uint32_t opd_python_line_of(const struct opd_function *function, int32_t instruction);

#endif
