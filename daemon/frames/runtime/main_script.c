#include "daemon/frames/runtime/main_script.h"

#include <fnmatch.h>

#include "daemon/frames/runtime/late.h"
#include "libop/base/text.h"

/* Many threads never have the main script under them, so only a VM's first samples are tried. */
enum { MAX_OFFERS = 1024 };

static void take(struct opd_vm *vm, const struct opd_script_frame *frames, size_t count)
{
	const struct opd_language *language = vm->build->language;

	while (count-- && frames[count].function) {
		const struct opd_function *function = frames[count].function;
		const char *path = function->image->known.name;

		if (language->launcher && !fnmatch(language->launcher, path, 0))
			continue;
		/* With no name for the top level, it is the outermost of the user's own files. */
		if (!language->top_level && *path == '[')
			continue;
		/* Python runs the top levels of its own frozen modules as it starts. */
		if (!op_starts_with(path, "<frozen ") &&
		    (!language->top_level || !strcmp(function->name, language->top_level)))
			snprintf(vm->main, sizeof(vm->main), "%s", path);
		return;
	}
}

void opd_main_script_offer(struct opd_vm *vm, const struct opd_script_frame *frames, size_t count)
{
	const struct opd_language *language = vm->build->language;

	if (*vm->main || vm->main_offers == MAX_OFFERS ||
	    (!language->top_level && !language->launcher))
		return;
	vm->main_offers++;
	take(vm, frames, count);
}

/* The first thread has the main script under it even while it only waits for the others. */
static void read_first_thread(struct opd_vm *vm)
{
	OP_AUTO_FREE struct opd_late_state *state = op_malloc(sizeof(*state));
	OP_AUTO_FREE struct opd_script_stack frames = { 0 };
	const struct opd_vm_sample sample = { .record = &(struct opd_record){ .pid = vm->pid,
									      .tid = vm->pid },
					      .capture = &state->capture,
					      .is_late = true };

	opd_late_begin(state, vm, vm->pid, NULL);
	state->thread_hint = 0;
	vm->build->language->capture_late(state);
	if (vm->build->language->frames(vm, &sample, &frames) == OP_SCRIPT_WHOLE &&
	    vm->build->language->top_level)
		take(vm, frames.items, frames.count);
}

static void ask(struct opd_vms *vms, struct opd_kept_vm *kept, const struct opd_process *process)
{
	const struct opd_vm_build *build = kept->vm.build;
	const struct opd_language *language = build->language;

	if (!build->is_known || (!language->read_main && !language->capture_late) ||
	    opd_vms_ready(vms, kept, process))
		return;
	if (language->read_main)
		language->read_main(&kept->vm);
	else
		read_first_thread(&kept->vm);
}

const char *opd_main_script_find(struct opd_vms *vms, const struct opd_process *process)
{
	bool has_ended = opd_process_has_ended(&vms->tracker->tasks, process);

	if ((has_ended && !vms->captures) || opd_tracker_doubts(vms->tracker, process))
		return NULL;

	struct opd_vm_host *host = opd_vms_of(vms, process);

	for (uint32_t i = 0; i < host->count; i++) {
		struct opd_kept_vm *kept = host->vms[i];

		if (!*kept->vm.main && !has_ended)
			ask(vms, kept, process);
		if (*kept->vm.main)
			return kept->vm.main;
	}
	return NULL;
}
