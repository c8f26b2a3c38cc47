/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the BPF programs share with the recorder: their settings, a table, and their notes. */
#ifndef OPD_SOURCE_BPF_SHARED_H
#define OPD_SOURCE_BPF_SHARED_H

#include "daemon/record/capture.h"

enum {
	OPD_BPF_MEMBERS = 1 << 16,
	OPD_BPF_PLANS = 128,
	/* A process is in one of the OPD_BPF_PROBES slots from its pid on. */
	OPD_BPF_PROCESSES = 4096,
	OPD_BPF_PROBES = 4,
	OPD_BPF_MAX_PIECES = 32, /* of one sample's stacks */
	/* The place, after the capture programs, of one to which each of them hands over. */
	OPD_BPF_AFTER_CAPTURE = OPD_CAPTURE_PROGRAMS,
};

/* The constants of filter.bpf.c and sample.bpf.c, set before they are loaded. */
struct opd_bpf_settings {
	/* Of our PID namespace; 0 in the kernel's first. */
	uint64_t namespace_device, namespace_inode;
	uint64_t root_device, root_inode; /* of our root folder */
	/*
	 * A stack that is no larger than `whole_size` is copied whole, and of others `part_size`.
	 */
	uint32_t whole_size, part_size;
	uint32_t has_filter;
	uint32_t page_size;
};

struct opd_bpf_plan {
	struct opd_capture_plan plan;
	uint64_t bias_from_text; /* the load bias, less the start of the executable mapping */
	uint32_t inode; /* its low half, which overlayfs leaves alone */
	uint32_t unused;
};

struct opd_bpf_process {
	uint32_t pid; /* in our namespace; 0 if the slot is free */
	uint32_t plan; /* index */
	uint64_t load_bias;
	uint64_t planned_ns;
	uint64_t space; /* 0, until the program notes which address space this was meant for */
};

struct opd_bpf_table {
	uint64_t lost_notes;
	uint32_t name_epoch; /* when it changes, every name is sent again */
	uint32_t plan_count;
	struct opd_bpf_plan plans[OPD_BPF_PLANS];
	/* By plan: the inode of a program that was seen to have that file as a library. */
	uint32_t users[OPD_BPF_PLANS];
	struct opd_bpf_process processes[OPD_BPF_PROCESSES];
};

enum opd_bpf_note_kind {
	OPD_BPF_NOTE_STACK = 1, /* a piece of a stack follows, which may be empty */
	OPD_BPF_NOTE_GOROUTINE, /* struct opd_goroutine follows */
	OPD_BPF_NOTE_CAPTURE, /* struct opd_capture follows */
	OPD_BPF_NOTE_WAIT, /* struct opd_wait follows, in place of a sample; see waits.h */
};

/*
 * Notes go to the ring just before the sample that they belong to, each as the raw data of a record
 * of the BPF_OUTPUT event. Raw data comes after a size of 4 bytes, which takes the place of the
 * first field. So a note is aligned alike in the program and in the ring.
 */
struct opd_bpf_note {
	uint32_t raw_size;
	uint8_t kind;
	uint8_t index; /* among the notes of one sample */
	uint8_t is_cut; /* the stack goes on beyond this piece, and was not copied */
	uint8_t unused;
	uint64_t size; /* of what follows */
	uint64_t addr, sp; /* where a piece lies, and the pointer of its stack */
};

#endif
