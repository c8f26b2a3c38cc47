/*
 * Without BPF, a runtime's frames must be read from outside, and they change within microseconds.
 * So each CPU gets a thread that is woken by each sample there. It asks for a short time slice,
 * which lets it preempt the sampled task at once, and that task then stands still until it has
 * read.
 *
 * A wake-up for each sample is dear, and cannot be turned on in an event that is open. So the plan
 * has a twin of each event that asks for it, and the twins take over when a process needs this.
 */
#ifndef OPD_SOURCE_PERF_READERS_H
#define OPD_SOURCE_PERF_READERS_H

#include "daemon/frames/runtime/prompt.h"
#include "daemon/source/perf/attach.h"

struct opd_readers;

/* Has the calling thread run as soon as it wakes, where the scheduler allows. */
void opd_ask_for_short_slice(void);

/*
 * For events that follow tasks and are enabled. The readers take over the rings' wake-ups, and pass
 * on those of a ring that is filling. A CPU that cannot have one goes on as it was.
 */
struct opd_readers *opd_readers_create(struct opd_attachment *attachment,
				       struct opd_prompt *prompt);
/* Before the rings are unmapped. */
void opd_readers_destroy(struct opd_readers *readers);

#endif
