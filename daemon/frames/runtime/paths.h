/*
 * Perl keeps a script's path as it was given, and so does Ruby's eval. A relative one would make
 * one image of different scripts, and a report would read whichever lay in its own folder.
 *
 * Nothing records where the process was when it loaded the file, and it may have moved before it
 * was first seen. So the file is sought where the process and its parent were then, and wherever
 * the process is seen later. If that does not lead to just one file, the path becomes ".../PATH",
 * which a report finds only with --search-dirs.
 */
#ifndef OPD_FRAMES_RUNTIME_PATHS_H
#define OPD_FRAMES_RUNTIME_PATHS_H

#include "daemon/frames/runtime/runtime.h"

/* As early in the VM's life as can be. `forked_from` may be NULL. */
void opd_paths_begin(struct opd_vm *vm, const struct opd_vm *forked_from);
void opd_paths_destroy(struct opd_paths *paths);
/* Frees what can be worked out again. Both accept NULL. */
void opd_paths_forget(struct opd_paths *paths);

/* The name for a script's image: `given` itself, or a text that is good until the next call. */
const char *opd_paths_resolve(struct opd_vm *vm, const char *given);

#endif
