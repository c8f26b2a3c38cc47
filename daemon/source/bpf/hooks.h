/*
 * The programs of waits.bpf.c, hooked into the scheduler, as the opener holds them. They send
 * nothing until the worker has given them rings, and has set the time in their control block.
 */
#ifndef OPD_SOURCE_BPF_HOOKS_H
#define OPD_SOURCE_BPF_HOOKS_H

#include "daemon/source/bpf/source.h"
#include "daemon/source/bpf/waits.h"

struct opd_wait_hooks;

/* They use the source's settings and plans, and it must outlive them. */
OP_MUST_CHECK struct op_error *opd_wait_hooks_create(struct opd_bpf_source *source,
						     const struct opd_wait_settings *settings,
						     struct opd_wait_hooks **ret);
void opd_wait_hooks_destroy(struct opd_wait_hooks *hooks);
OP_DEFINE_AUTO(opd_wait_hooks)

struct opd_opener_waits opd_wait_hooks_offer(struct opd_wait_hooks *hooks);

/* A worker forked from the opener has it too. */
volatile struct opd_wait_control *opd_wait_hooks_control(const struct opd_wait_hooks *hooks);

#endif
