/* Loading the agent into a JVM, from a helper process that acts as the JVM's user. */
#ifndef OPD_HOST_ATTACH_H
#define OPD_HOST_ATTACH_H

#include <stdint.h>

enum { OPD_ATTACH_TIME_LIMIT_S = 45, OPD_ATTACH_ANSWER_SIZE = 512 };

/*
 * Returns a pipe, or -1 with errno set. The helper writes one line to it, which is empty unless it
 * failed. It ends at its time limit, or when the pipe is closed.
 */
int opd_attach_jvm(int32_t pid);

#endif
