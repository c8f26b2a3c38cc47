/*
 * The BPF source, as the opener holds it: the program that runs at each sample with a stack, and
 * the runtimes' capture programs, each loaded when it is first planned for. What they send reaches
 * the worker through the ring of stacks; see notes.h. Any thread may call these.
 */
#ifndef OPD_SOURCE_BPF_SOURCE_H
#define OPD_SOURCE_BPF_SOURCE_H

#include <sys/utsname.h>

#include "daemon/host/opener.h"
#include "daemon/source/bpf/object.h"

/* With no size chosen, a stack up to this size is copied whole. */
#define OPD_BPF_WHOLE_STACK_SIZE (256 << 10)

struct opd_bpf_source;

struct opd_bpf_source_options {
	uint32_t whole_size, part_size; /* as in opd_bpf_settings; 0 copies no stack */
	const struct bpf_object *filter; /* whose members alone are sampled; or NULL */
	struct op_notifier notifier;
};

/*
 * Whether this kernel can deadlock when a program reads a user's memory at a sample. From Linux
 * 5.19, hardened usercopy took vmap_area_lock there, which the interrupted code may hold. That was
 * mended in 6.4, 6.3.10 and 6.1.36 ("mm: Fix copy_from_user_nofault()").
 */
bool opd_bpf_may_deadlock(const struct utsname *kernel);

/* It refuses such a kernel. */
OP_MUST_CHECK struct op_error *opd_bpf_source_create(const struct opd_bpf_source_options *options,
						     struct opd_bpf_source **ret);
void opd_bpf_source_destroy(struct opd_bpf_source *source);
OP_DEFINE_AUTO(opd_bpf_source)

/* The options for another object that samples, with the source's settings and plans. */
struct opd_bpf_object_options opd_bpf_source_lend(const struct opd_bpf_source *source,
						  const char *name);
/* Has the capture programs loaded for that object too, as programs of its type. */
void opd_bpf_source_serve(struct opd_bpf_source *source, const struct bpf_object *object,
			  uint32_t type);

/*
 * Loads a runtime's capture program unless that was tried already, and returns whether it is there.
 */
bool opd_bpf_source_has_capture(struct opd_bpf_source *source, uint32_t program);

/* What the opener needs to answer for it. */
struct opd_opener_bpf opd_bpf_source_offer(struct opd_bpf_source *source);

const struct bpf_object *opd_bpf_source_object(const struct opd_bpf_source *source);

/* The count of notes that found the ring full. A worker forked from the opener sees it too. */
const volatile uint64_t *opd_bpf_source_lost_notes(const struct opd_bpf_source *source);

#endif
