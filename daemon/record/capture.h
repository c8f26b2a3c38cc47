/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A capture is what a BPF program takes from a runtime at the moment of a sample, because it would
 * be gone by the time that the sample is read. BPF programs include this header too.
 *
 * The worker recognises a runtime's file, and gives the host a plan for the process that maps it.
 * The plan then also serves the forks of that process, and later runs of the same program, before
 * the worker has heard of them. That is a guess, so each capture names the plan and the load bias
 * that it was made with, and the worker uses it only if those are right for the process.
 */
#ifndef OPD_RECORD_CAPTURE_H
#define OPD_RECORD_CAPTURE_H

#include <stdint.h>

/* Each has a program, in daemon/source/bpf. */
enum opd_capture_program {
	OPD_CAPTURE_NONE,
	OPD_CAPTURE_PYTHON,
	OPD_CAPTURE_V8,
	OPD_CAPTURE_PHP,
	OPD_CAPTURE_RUBY,
	OPD_CAPTURE_PERL,
	OPD_CAPTURE_PROGRAMS,
};

enum { OPD_CAPTURE_LAYOUT_SIZE = 256, OPD_CAPTURE_MAX_SIZE = 16384 };

#define OPD_MAX_APPEND 1024 /* the most that is added to a capture at once */
#define OPD_MAX_TURNS 16

enum opd_capture_result {
	OPD_CAPTURE_DONE,
	/* Run again, up to OPD_MAX_TURNS times: the verifier's limit is for one turn. */
	OPD_CAPTURE_AGAIN,
};

/* It depends only on the runtime's file, and not on the process. */
struct opd_capture_plan {
	uint32_t program;
	uint32_t tag; /* the caller's name for this plan; captures carry it */
	uint64_t file_size;
	/* A structure of the runtime's own: offsets of fields, and addresses as in the file. */
	uint64_t layout[OPD_CAPTURE_LAYOUT_SIZE / sizeof(uint64_t)];
};

/* `size` bytes follow it, in a form that is the runtime's own. */
struct opd_capture {
	uint64_t load_bias; /* added to an address in the file, it gives that in the process */
	uint16_t tag;
	uint16_t size;
	uint8_t program;
	uint8_t is_cut; /* there was more than fitted */
	uint8_t has_our_root; /* the task's root folder was seen to be the recorder's */
	uint8_t unused;
};

/* Where a goroutine will go on, while its thread runs on the thread's own stack. */
struct opd_goroutine {
	uint64_t pc, sp, lr; /* `sp` is 0 if Go has saved none */
	uint64_t is_absent; /* the thread has no goroutine */
};

#endif
