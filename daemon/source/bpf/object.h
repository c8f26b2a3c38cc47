/* The BPF objects, which clang compiled and which are embedded in this program. */
#ifndef OPD_SOURCE_BPF_OBJECT_H
#define OPD_SOURCE_BPF_OBJECT_H

#include "daemon/source/bpf/shared.h"
#include "libop/base/cleanup.h"
#include "libop/base/error.h"

/* The program of sample.bpf.c that finds libraries. It is loaded only if the kernel can run it. */
#define OPD_BPF_FINDER "oplens_library"

struct bpf_object;

/* An object's name is that of its source, less .bpf.c. NULL if that runtime has none. */
const char *opd_bpf_capture_name(uint32_t program);

struct opd_bpf_object_options {
	const char *name;
	const struct opd_bpf_settings *settings; /* NULL for an object that has none */
	/* If set, each map that this one has too is shared with it. */
	const struct bpf_object *lender;
};

/* It takes CAP_BPF and CAP_PERFMON, or CAP_SYS_ADMIN. bpf_object__close() unloads it. */
OP_MUST_CHECK struct op_error *opd_bpf_object_load(const struct opd_bpf_object_options *options,
						   struct bpf_object **ret);
/* The descriptor of its first program for perf events, which it keeps. */
int opd_bpf_object_program(const struct bpf_object *object);

/* With the fields that describe this machine and this process filled in. */
struct opd_bpf_settings opd_bpf_settings_here(void);

#endif
