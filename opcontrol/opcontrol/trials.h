/* What this user can record on this machine, found out by trying each thing as a recorder would. */
#ifndef OPCONTROL_TRIALS_H
#define OPCONTROL_TRIALS_H

#include <stdbool.h>

#include "libop/base/buf.h"
#include "libop/base/error.h"

struct trials {
	bool samples_commands, samples_kernel, samples_machine;
	bool sees_processes; /* all of the machine's */
	bool has_counters;
	bool has_bpf;
	bool sees_kernel_addresses;
	bool copies_stacks; /* as the kernel does by itself */
	bool reads_memory; /* of a command */
	bool hooks_waits, sees_switches; /* with BPF, and without */
	struct op_error *bpf_lack; /* why not, or NULL */
	struct op_buf refused_captures; /* the runtimes whose BPF programs did not load */
	/* What a container keeps from a recorder of the whole machine. */
	struct op_string_vec hidden;
};

/*
 * `ret` starts zeroed, and needs deinit even on failure. No sample is taken. If commands cannot be
 * sampled, nothing else is tried.
 */
OP_MUST_CHECK struct op_error *trials_run(struct trials *ret);
void trials_deinit(struct trials *trials);

#endif
