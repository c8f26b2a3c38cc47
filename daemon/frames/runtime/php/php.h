/*
 * PHP, built without threads. One call of execute_ex() runs a *run* of frames: the function that C
 * called, and all that this calls in PHP. Its native frame is that run's *loop*.
 */
#ifndef OPD_FRAMES_RUNTIME_PHP_PHP_H
#define OPD_FRAMES_RUNTIME_PHP_PHP_H

#include "daemon/frames/runtime/php/layout.h"
#include "daemon/frames/runtime/runtime.h"

enum { OPD_PHP_CALLERS = 3, OPD_PHP_CALL_SITES = 8, OPD_PHP_MAX_EXPORTS = 8192 };

/* The machine code of a build. */
struct opd_php_code {
	struct opd_export loop; /* execute_ex */
	struct opd_export callers[OPD_PHP_CALLERS]; /* the functions that call it */
	/* How to leave a loop's frame. It holds no pointers, since builds are compared. */
	struct opd_rule_draft loop_rule;
	bool has_loop_rule;
	/* Its code, and where each function that it exports begins in that, in order. */
	struct opd_export text;
	uint32_t export_count, exports[OPD_PHP_MAX_EXPORTS];
};

struct opd_php_state {
	/* Where loops were seen to be called from. */
	uint64_t call_sites[OPD_PHP_CALL_SITES];
	uint32_t call_site_count;
};

extern const struct opd_language opd_php;

/* versions.c */
bool opd_php_inspect(struct opd_exports *file, struct opd_vm_build *build);
/* NULL if the version is not known. */
const struct opd_php_offsets *opd_php_offsets_of(const char *version);

/* capture.c */
void opd_php_capture(struct opd_late_state *state);
/* Completes an item and appends its names, if its function is surely still the same. */
bool opd_php_capture_names(struct opd_late_state *state, struct opd_php_item *item);

/* loops.c */
void opd_php_find_loop_rule(const struct opd_exports *file, struct opd_php_code *code);
void opd_php_list_exports(struct opd_exports *file, struct opd_php_code *code);
bool opd_php_is_jit(const struct opd_vm *vm, uint64_t runtime_addr);
/* Whether a frame that a loop called is that of an op's handler. */
bool opd_php_is_handler(const struct opd_vm *vm, const struct opd_native_frame *frame);
/* Lists the native frames that are loops, the innermost first. */
void opd_php_find_loops(struct opd_vm *vm, const struct opd_vm_sample *sample,
			struct op_u64_vec *ret);
enum op_counter opd_php_step(struct opd_vm *vm, const struct opd_arch *arch,
			     const struct opd_stack_copy *stack, bool in_call,
			     struct opd_regs *regs);

#endif
