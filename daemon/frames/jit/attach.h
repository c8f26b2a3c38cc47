/*
 * Loading the agent into JVMs that run without it. The pipeline only offers processes and collects
 * remarks. One thread takes the JVMs in turn, each in a helper process that has a time limit.
 */
#ifndef OPD_FRAMES_JIT_ATTACH_H
#define OPD_FRAMES_JIT_ATTACH_H

#include "daemon/track/tasks.h"

struct opd_attacher;

/* Once for each process. Others than JVMs are ignored; the first JVM makes the attacher. */
void opd_attacher_offer(struct opd_attacher **attacher, const struct opd_host *host,
			const struct opd_process *process);
/* Adds a note of each failure since the last call. These two take NULL. */
void opd_attacher_report(struct opd_attacher *attacher, struct op_string_vec *notes);
void opd_attacher_destroy(struct opd_attacher *attacher);

#endif
