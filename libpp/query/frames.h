/*
 * A stored stack has a script's frames and all the native ones. Each run of script frames lies
 * directly under the native frame that was running it: the interpreter's dispatch loop, or the
 * code that a JIT made of them. Which of these a profile shows is settled once, as it is loaded.
 */
#ifndef PP_QUERY_FRAMES_H
#define PP_QUERY_FRAMES_H

#include "libop/base/error.h"
#include "libop/store/pack.h"

enum pp_frames {
	PP_FRAMES_MIXED, /* a native frame gives way to the script frames that it runs */
	PP_FRAMES_SCRIPT, /* a stack that has script frames has no others */
	PP_FRAMES_NATIVE, /* no script frames, unless nothing else was recorded */
	PP_FRAMES_STORED, /* all, for a copy of the session */
};

/* As --frames takes them. It ends with NULL, in the place of the last. */
extern const char *const pp_frames_names[];

/* Whether a sample may then count for another function, which only its stack can tell. */
static inline bool pp_frames_move_samples(enum pp_frames frames)
{
	return frames == PP_FRAMES_SCRIPT || frames == PP_FRAMES_NATIVE;
}

bool pp_has_scripts(const struct op_pack *pack);
/* Tells of the samples whose script frames are not certain, if there are any. */
void pp_note_approximate_frames(const struct op_pack *pack, struct op_notifier notifier);
/* Rewrites the pack's stacks and counts. */
void pp_choose_frames(struct op_pack *pack, enum pp_frames frames);

#endif
