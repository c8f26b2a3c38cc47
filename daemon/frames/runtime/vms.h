/*
 * The VMs of the tracked processes. One is made as soon as its runtime is seen to be mapped, so
 * that capturing can begin, but its memory is read only once it has been sampled.
 */
#ifndef OPD_FRAMES_RUNTIME_VMS_H
#define OPD_FRAMES_RUNTIME_VMS_H

#include "daemon/frames/runtime/builds.h"
#include "daemon/frames/runtime/prompt.h"
#include "daemon/track/tracker.h"

/* A VM, and what is kept about it outside its language. */
struct opd_kept_vm {
	struct opd_vm vm;
	uint64_t exec_id;
	struct opd_mmap text; /* the runtime's code; it owns the path */
	enum op_counter status; /* what `attach` said; OP_SCRIPT_STARTING before that */
	uint64_t attached_round, planned_round;
	uint64_t planned_ns; /* when capturing began; 0 if it has not */
	bool is_prompt; /* it is captured without BPF */
	bool has_been_noted;
	/* Who may have named its scripts, and where their paths start, as of `described_round`. */
	struct opd_process_info info;
	uint64_t described_round;
	bool has_our_root; /* false if that is not known */
	bool capture_had_our_root, has_own_tmp;
	struct opd_image *unnamed; /* stands for the frames that could not be named */
};

enum { OPD_MAX_VMS_IN_PROCESS = 4 };

/* One address space that has been looked at. Most have no VM. */
struct opd_vm_host {
	uint64_t exec_id;
	int32_t pid;
	uint64_t whole_since_ns; /* of its map, when that was last searched */
	size_t searched_count; /* its mappings then */
	bool has_jitdump; /* among them */
	uint64_t used_round, ended_round;
	struct opd_kept_vm *vms[OPD_MAX_VMS_IN_PROCESS];
	uint32_t count;
	UT_hash_handle hh;
};

/* It starts zeroed, but for the first two. */
struct opd_vms {
	struct opd_tracker *tracker;
	bool captures; /* stacks are recorded */
	struct opd_prompt *prompt; /* NULL unless a source has readers for it */
	struct opd_late_state *late; /* for opd_vms_capture(); NULL until it is needed */
	struct opd_builds builds;
	struct opd_vm_host *hosts, *last;
	uint64_t round, swept_ns;
	struct op_interner labels;
	struct op_string_vec notes; /* for the owner to take */
};

void opd_vms_deinit(struct opd_vms *vms);

/* Searches the process's map if that is due. The result is good until the round ends. */
struct opd_vm_host *opd_vms_of(struct opd_vms *vms, const struct opd_process *process);
/* For each record that is no sample, once the tracker has followed it. */
void opd_vms_follow(struct opd_vms *vms, const struct opd_record *record);
/* After the tracker has read one process from the host, or with -1 all. */
void opd_vms_scan(struct opd_vms *vms, int32_t pid);
void opd_vms_end_round(struct opd_vms *vms, uint64_t time_ns);

/* Readies a VM for a sample of its process. Returns 0, or why it has no frames. */
enum op_counter opd_vms_ready(struct opd_vms *vms, struct opd_kept_vm *kept,
			      const struct opd_process *process);
/* Finds a sample's capture, if its language needs one. Returns 0, or why there is none. */
enum op_counter opd_vms_find_capture(struct opd_vms *vms, struct opd_kept_vm *kept,
				     struct opd_vm_sample *sample);
/*
 * Captures from outside, for a thread that stands still. NULL if its runtime needs no capture, or
 * has none that can be taken so. It is good until the next call.
 */
const struct opd_capture *opd_vms_capture(struct opd_vms *vms,
					  const struct opd_blocked_thread *thread);
/* Records whose a script is, where its path starts, and since when it has been running. */
void opd_vms_label(struct opd_vms *vms, struct opd_kept_vm *kept, struct opd_image *script);

#endif
