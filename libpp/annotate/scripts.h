/*
 * Most of a script's time is in its interpreter's C functions, which seldom have lines. A listing
 * of sources gives such a sample to the line of the script that made the call.
 */
#ifndef PP_ANNOTATE_SCRIPTS_H
#define PP_ANNOTATE_SCRIPTS_H

#include "libpp/query/profile.h"

/* Whether some samples have stacks with script frames. The stacks need not have been loaded. */
bool pp_ran_scripts(const struct pp_profile *profile);
/* Moves each count whose innermost frame with a source is a script's. The profile has lines. */
void pp_credit_script_lines(struct pp_profile *profile);

#endif
