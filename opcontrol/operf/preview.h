/* The top rows of the profile, at operf's end. */
#ifndef OPERF_PREVIEW_H
#define OPERF_PREVIEW_H

#include <stdbool.h>

/* Has opreport write them to standard error, if that is a terminal. A failure is silent. */
void operf_preview(const char *session_dir, bool of_wall_time);

#endif
