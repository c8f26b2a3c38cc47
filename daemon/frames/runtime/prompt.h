/*
 * Captures that are taken promptly, in place of BPF's. The pipeline's thread says which processes
 * need them. A source's readers, one on each CPU, take one as soon as they hear of a sample, and it
 * waits here until the pipeline comes to that sample. Any thread may make any of these calls.
 */
#ifndef OPD_FRAMES_RUNTIME_PROMPT_H
#define OPD_FRAMES_RUNTIME_PROMPT_H

#include "daemon/frames/runtime/runtime.h"

struct opd_prompt;

struct opd_prompt *opd_prompt_create(void);
/* No reader may still be running. */
void opd_prompt_destroy(struct opd_prompt *prompt);

/* The VM's build and host must outlive `prompt`. It takes the place of any other with its pid. */
void opd_prompt_watch(struct opd_prompt *prompt, const struct opd_vm *vm);
void opd_prompt_unwatch(struct opd_prompt *prompt, int32_t pid);
bool opd_prompt_is_needed(struct opd_prompt *prompt);

/* Does nothing for a process that is not watched. `scratch` is the reader's own. */
void opd_prompt_capture(struct opd_prompt *prompt, int32_t pid, int32_t tid, uint64_t time_ns,
			struct opd_late_state *scratch);
/* The capture for a sample, or NULL. It is good until the next call below. */
const struct opd_capture *opd_prompt_find(struct opd_prompt *prompt, int32_t tid, uint64_t time_ns);
/* Drops the captures of samples before this time. */
void opd_prompt_forget(struct opd_prompt *prompt, uint64_t time_ns);

#endif
