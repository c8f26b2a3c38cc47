/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the BPF programs share with the worker: a table that it maps, and the notes that they write.
 */
#ifndef OPD_SOURCE_BPF_SHARED_H
#define OPD_SOURCE_BPF_SHARED_H

#include "daemon/record/capture.h"

enum {
	OPD_BPF_PLANS = 128,
	/* A process is in one of the OPD_BPF_PROBES slots from its pid on. */
	OPD_BPF_PROCESSES = 4096,
	OPD_BPF_PROBES = 4,
};

struct opd_bpf_plan {
	struct opd_capture_plan plan;
	uint64_t bias_from_text; /* the load bias, less the start of the executable mapping */
	uint32_t inode; /* its low half, which overlayfs leaves alone */
	uint32_t unused;
};

struct opd_bpf_process {
	uint32_t pid; /* in the worker's namespace; 0 if the slot is free */
	uint32_t plan; /* index */
	uint64_t load_bias;
	uint64_t space; /* 0, until the program notes which address space this was meant for */
};

struct opd_bpf_table {
	uint32_t name_epoch; /* when it changes, every name is sent again */
	uint32_t plan_count;
	struct opd_bpf_plan plans[OPD_BPF_PLANS];
	struct opd_bpf_process processes[OPD_BPF_PROCESSES];
};

enum opd_bpf_note_kind { OPD_BPF_NOTE_STACK = 1, OPD_BPF_NOTE_CAPTURE };

/*
 * Notes go to the ring just before the sample that they belong to, each as the raw data of a record
 * of the BPF_OUTPUT event. Raw data begins 4 bytes past a multiple of 8, hence the first field.
 */
struct opd_bpf_note {
	uint32_t unsent;
	uint8_t kind;
	uint8_t index; /* among the notes of one sample */
	uint8_t flags;
	uint8_t unused;
	uint64_t user_sp; /* as the sample has it */
	uint64_t addr; /* of the piece of a stack that follows */
};

#endif
