/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What waits.bpf.c shares with the recorder. */
#ifndef OPD_SOURCE_BPF_WAITS_H
#define OPD_SOURCE_BPF_WAITS_H

#include <stdint.h>

/* Each is an event, whose unit mask is 1 << this. */
enum opd_wait_kind {
	OPD_WAIT_SLEEPING,
	OPD_WAIT_UNINTERRUPTIBLE,
	OPD_WAIT_RUNNABLE,
	OPD_WAIT_KINDS
};

enum { OPD_WAIT_REGS = 34, OPD_WAIT_KERNEL_CHAIN = 96, OPD_WAIT_USER_CHAIN = 127 };

/* Set before the programs are loaded. Pids are of our namespace. */
struct opd_wait_settings {
	uint64_t period_ns;
	uint64_t cgroup_id; /* only this cgroup and those below it; or 0 */
	uint32_t family_pid; /* only this process and its descendants; or 0 */
	uint32_t recorder_pid; /* which is left out of a family, with what it has started */
};

/* Mapped by the recorder. */
struct opd_wait_control {
	uint64_t since_ns; /* waits count from here on; 0 while sampling is off */
	uint64_t swept_ns; /* long waits have been counted up to here */
	uint64_t lost_ns[OPD_WAIT_KINDS]; /* of the samples that found their ring full */
};

enum opd_wait_phase {
	OPD_WAIT_ENDED,
	OPD_WAIT_GOES_ON, /* these two come from the sweep */
	OPD_WAIT_NONE,
	OPD_WAIT_EXITED, /* the thread has */
};

/* A thread is blocked, and then runnable until it has a CPU. Either part may be empty. */
struct opd_wait {
	uint64_t time_ns;
	uint64_t began_ns; /* with the thread, this tells one wait from another */
	uint64_t blocked_ns, runnable_ns; /* what the sample stands for */
	uint64_t cpu_time_ns; /* of the thread, over its life */
	uint64_t cgroup_id;
	int32_t pid, tid, cpu;
	uint8_t phase;
	uint8_t kind; /* as the thread left its CPU */
};

/* For a wait that has ended or goes on. The others come without the rest. */
struct opd_wait_sample {
	struct opd_wait wait;
	uint64_t stack_top; /* 0 if it is not known */
	uint64_t thread_pointer;
	uint32_t has_regs, unused;
	uint64_t regs[OPD_WAIT_REGS]; /* the kernel's pt_regs, for user mode */
	/* Each goes up to a 0. */
	uint64_t kernel_chain[OPD_WAIT_KERNEL_CHAIN], user_chain[OPD_WAIT_USER_CHAIN];
};

#endif
