#include "daemon/frames/runtime/scripts.h"

#include "daemon/frames/runtime/main_script.h"

void opd_scripts_deinit(struct opd_scripts *scripts)
{
	opd_vms_deinit(&scripts->vms);
	op_vec_deinit(&scripts->stack);
	op_vec_deinit(&scripts->merged);
}

void opd_scripts_begin(struct opd_scripts *scripts, const struct opd_process *process,
		       bool has_stack)
{
	struct opd_vm_host *host = process ? opd_vms_of(&scripts->vms, process) : NULL;

	scripts->host = host && host->count ? host : NULL;
	scripts->stack.count = 0;
	for (uint32_t i = 0; host && i < host->count; i++) {
		bool is_wanted = has_stack || host->vms[i]->vm.build->language->names_leaves;

		scripts->unready[i] =
			is_wanted ? opd_vms_ready(&scripts->vms, host->vms[i], process) : OP_STORED;
	}
}

enum op_counter opd_scripts_step(void *context, const struct opd_arch *arch,
				 const struct opd_stack_copy *stack, bool in_call,
				 struct opd_regs *regs)
{
	const struct opd_scripts *scripts = context;
	enum op_counter result = OPD_VM_NOT_MINE;

	for (uint32_t i = 0; i < scripts->host->count && result == OPD_VM_NOT_MINE; i++) {
		struct opd_vm *vm = &scripts->host->vms[i]->vm;

		if (!scripts->unready[i] && vm->build->language->step)
			result = vm->build->language->step(vm, arch, stack, in_call, regs);
	}
	return result;
}

static struct opd_frame frame_of(struct opd_scripts *scripts, struct opd_kept_vm *kept,
				 const struct opd_script_frame *frame)
{
	struct opd_function *function = frame->function;

	if (!function)
		return (struct opd_frame){ kept->unnamed };
	if (!function->image->is_identified)
		opd_vms_label(&scripts->vms, kept, function->image);
	return (struct opd_frame){ function->image,
				   function->offset +
					   (frame->line > OP_SCRIPT_LINE_MASK ? 0 : frame->line) };
}

/* A script frame, as the stack will have it. */
struct addition {
	struct opd_frame frame;
	uint32_t native;
};

struct additions OP_VEC_BODY(struct addition);

/* Each VM's frames come in order, so only a process with several has any to move. */
static void add_in_order(struct additions *additions, struct addition addition)
{
	size_t at = additions->count;

	while (at && additions->items[at - 1].native > addition.native)
		at--;
	op_vec_splice(additions, at, 0, 1);
	additions->items[at] = addition;
}

static enum op_counter ask(struct opd_scripts *scripts, uint32_t index, struct opd_vm_sample sample,
			   struct additions *ret)
{
	struct opd_kept_vm *kept = scripts->host->vms[index];
	size_t first = scripts->stack.count;
	enum op_counter outcome = scripts->unready[index];

	if (outcome == OP_STORED)
		return 0;
	if (!outcome && sample.native_end)
		outcome = opd_vms_find_capture(&scripts->vms, kept, &sample);
	if (outcome)
		return outcome;
	outcome = kept->vm.build->language->frames(&kept->vm, &sample, &scripts->stack);
	if ((outcome == OP_SCRIPT_WHOLE || outcome == OP_SCRIPT_INLINED) &&
	    sample.native_end == OP_STACK_WHOLE && scripts->stack.count > first)
		opd_main_script_offer(&kept->vm, scripts->stack.items + first,
				      scripts->stack.count - first);
	for (size_t i = first; i < scripts->stack.count; i++) {
		const struct opd_script_frame *frame = &scripts->stack.items[i];

		add_in_order(ret,
			     (struct addition){ frame_of(scripts, kept, frame), frame->native });
	}
	return outcome == OP_SCRIPT_WHOLE && sample.is_late ? OP_SCRIPT_APPROXIMATE : outcome;
}

/* With `is_cut`, script frames are missing beyond the last, so the native ones there go too. */
static void interleave(struct opd_scripts *scripts, const struct additions *additions,
		       uint32_t native_count, bool is_cut, struct opd_frame_vec *frames)
{
	const struct addition *next = additions->items, *end = next + additions->count;
	size_t first = frames->count - native_count;

	scripts->merged.count = 0;
	for (uint32_t i = 0; i < native_count && (next < end || !is_cut); i++) {
		for (; next < end && next->native == i; next++)
			op_vec_push(&scripts->merged, next->frame);
		op_vec_push(&scripts->merged, frames->items[first + i]);
	}
	for (; next < end; next++)
		op_vec_push(&scripts->merged, next->frame);
	op_vec_splice(frames, first, native_count, scripts->merged.count);
	memcpy(frames->items + first, scripts->merged.items,
	       scripts->merged.count * sizeof(*frames->items));
}

enum op_counter opd_scripts_merge(struct opd_scripts *scripts, const struct opd_vm_sample *sample,
				  struct opd_frame_vec *frames)
{
	OP_AUTO_FREE struct additions additions = { 0 };
	enum op_counter outcome = 0;

	op_vec_reserve(&additions, 64);
	for (uint32_t i = 0; i < scripts->host->count; i++) {
		enum op_counter own = ask(scripts, i, *sample, &additions);

		outcome = OP_MAX(outcome, own);
	}
	/* A flat profile keeps the address too if the code there may be kept. */
	if (additions.count &&
	    (sample->native_end || scripts->keeps_code || scripts->host->has_jitdump))
		interleave(scripts, &additions, sample->native_count, outcome == OP_SCRIPT_DEPTH,
			   frames);
	else if (additions.count)
		frames->items[0] = additions.items[0].frame;
	return outcome;
}

void opd_function_store(const struct opd_function *function, struct op_pack *pack, uint32_t image)
{
	const char *path = function->image->known.name;

	op_pack_symbol(pack,
		       &(struct op_symbol){
			       function->name, function->offset, image, OP_SCRIPT_LINE_MASK + 1,
			       .lines = &(struct op_line){ path, 0, function->first_line },
			       .line_count = *path != '[' });
}
