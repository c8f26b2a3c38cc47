/* Adds a sample's script frames to its native ones. */
#ifndef OPD_FRAMES_RUNTIME_SCRIPTS_H
#define OPD_FRAMES_RUNTIME_SCRIPTS_H

#include "daemon/frames/runtime/vms.h"
#include "libop/store/pack.h"

/* It starts zeroed, but for what `vms` needs. */
struct opd_scripts {
	struct opd_vms vms;
	bool keeps_code; /* the sampled pages of anonymous code are saved */

	/* Of the sample that is being placed. */
	struct opd_vm_host *host; /* NULL if its process has no VM */
	enum op_counter unready[OPD_MAX_VMS_IN_PROCESS];
	struct opd_script_stack stack;
	struct opd_frame_vec merged;
};

void opd_scripts_deinit(struct opd_scripts *scripts);

/* Comes first for each sample, with NULL if that is to have no script frames. */
void opd_scripts_begin(struct opd_scripts *scripts, const struct opd_process *process,
		       bool has_stack);
/* For the unwinder, whose context is the opd_scripts. */
enum op_counter opd_scripts_step(void *context, const struct opd_arch *arch,
				 const struct opd_stack_copy *stack, bool in_call,
				 struct opd_regs *regs);
/*
 * `frames` ends with the sample's native frames. Puts each script frame before the one that runs
 * it; in a flat profile, as a rule, in its place. Returns an OP_SCRIPT_ counter, or 0.
 */
enum op_counter opd_scripts_merge(struct opd_scripts *scripts, const struct opd_vm_sample *sample,
				  struct opd_frame_vec *frames);

/* Gives a pack the name of a function, whose script is `image` there. */
void opd_function_store(const struct opd_function *function, struct op_pack *pack, uint32_t image);

#endif
