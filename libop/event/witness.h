/*
 * Tells a signal that was sent to our whole process group from one that was sent to us alone. The
 * kernel marks no difference, yet a command in our group has had the first already, and has to be
 * passed the second. So an idle process in the group blocks every signal, and /proc shows which
 * have come. It runs cat on an empty pipe: it ends when we do, and `pidof` does not take it for us.
 */
#ifndef OP_EVENT_WITNESS_H
#define OP_EVENT_WITNESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* One that could not be started has a pid of 0, and sees nothing. */
struct op_witness {
	pid_t pid;
	int pipe_fd;
	uint64_t unasked; /* signals that an earlier process had, as a mask of /proc */
};

void op_witness_init(struct op_witness *witness);
void op_witness_deinit(struct op_witness *witness);

/* Whether it has had this signal too, since that was last asked. It may wait 10 ms to know. */
bool op_witness_take(struct op_witness *witness, int number);

#endif
