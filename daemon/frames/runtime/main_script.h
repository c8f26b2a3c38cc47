/*
 * What a VM was started to run: its main script, class or jar. That comes from the VM's own record,
 * or is the file of the outermost frame. It never comes from the process's arguments.
 */
#ifndef OPD_FRAMES_RUNTIME_MAIN_SCRIPT_H
#define OPD_FRAMES_RUNTIME_MAIN_SCRIPT_H

#include "daemon/frames/runtime/vms.h"

/* Takes it from a whole stack of the VM's frames, the innermost first, if that shows it. */
void opd_main_script_offer(struct opd_vm *vm, const struct opd_script_frame *frames, size_t count);
/* Asks a living process if no sample has shown it. NULL, or good until the round ends. */
const char *opd_main_script_find(struct opd_vms *vms, const struct opd_process *process);

#endif
