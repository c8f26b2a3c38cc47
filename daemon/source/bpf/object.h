/* The BPF objects, which clang compiled and which are embedded in this program. */
#ifndef OPD_SOURCE_BPF_OBJECT_H
#define OPD_SOURCE_BPF_OBJECT_H

#include <stdbool.h>

#include "daemon/source/bpf/shared.h"
#include "libop/base/cleanup.h"
#include "libop/base/error.h"

/* The program of sample.bpf.c that finds libraries. It is loaded only if the kernel can run it. */
#define OPD_BPF_FINDER "oplens_library"

/* The names of the programs that sample, or that are reached from those, begin so. */
#define OPD_BPF_SAMPLER "oplens_sample"
#define OPD_BPF_CAPTURER "oplens_capture"

struct bpf_object;
struct opd_wait_settings;

/* An object's name is that of its source, less .bpf.c. NULL if that runtime has none. */
const char *opd_bpf_capture_name(uint32_t program);

struct opd_bpf_object_options {
	const char *name;
	const struct opd_bpf_settings *settings; /* NULL for an object that has none */
	/* If set, each map that this one has too is shared with it. */
	const struct bpf_object *lender;
	bool shares_only_table; /* for programs that those of the lender can interrupt */
	/* For waits: the enum bpf_prog_type of the programs that sample, if it is not their own. */
	uint32_t sampler_type;
	const struct opd_wait_settings *wait_settings;
	/*
	 * It needs nothing of the kernel's types but the offsets of fields (layout.h): it asks for
	 * no enum's value, and never whether a field exists.
	 */
	bool needs_only_layout;
};

/* It takes CAP_BPF and CAP_PERFMON, or CAP_SYS_ADMIN. bpf_object__close() unloads it. */
OP_MUST_CHECK struct op_error *opd_bpf_object_load(const struct opd_bpf_object_options *options,
						   struct bpf_object **ret);
/* The descriptor of its first program that samples or captures, which it keeps. */
int opd_bpf_object_program(const struct bpf_object *object);

/* With the fields that describe this machine and this process filled in. */
struct opd_bpf_settings opd_bpf_settings_here(void);

#endif
