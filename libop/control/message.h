/*
 * What a client and the daemon say to each other: one request and one reply for each connection,
 * each one packet. A packet is a magic number and fields in a fixed order. Later releases may add
 * commands, and fields at the end, which earlier ones skip: a daemon outlives an upgrade.
 */
#ifndef OP_CONTROL_MESSAGE_H
#define OP_CONTROL_MESSAGE_H

#include <stdbool.h>

#include "libop/base/buf.h"
#include "libop/base/error.h"

#define OP_MAX_REQUEST_SIZE 4096
#define OP_MAX_REPLY_SIZE 131072

/* The numbers are part of the protocol. */
enum op_command {
	OP_COMMAND_STATUS = 0,
	OP_COMMAND_START = 1,
	OP_COMMAND_STOP = 2,
	OP_COMMAND_DUMP = 3,
	OP_COMMAND_RESET = 4,
	OP_COMMAND_SAVE = 5,
	OP_COMMAND_SHUTDOWN = 6,
	OP_COMMAND_COUNT
};

/* Strings are never NULL once decoded, and point into the packet. */
struct op_request {
	enum op_command command;
	const char *name; /* of the session to save */
};

struct op_reply {
	int code; /* an errno value, or 0 for success */
	const char *message; /* of the failure */
	bool saved; /* there was something to save */
	bool ending; /* the daemon is about to exit, even if it tells of a failure */
	/* The rest answers OP_COMMAND_STATUS. */
	bool sampling;
	const char *settings; /* as a settings file */
	const char *events; /* what is really counted, one a line */
	const char *config_path; /* the file that --config named, or "" */
};

const char *op_command_name(enum op_command command);

void op_request_encode(const struct op_request *request, struct op_buf *ret);
OP_MUST_CHECK struct op_error *op_request_decode(const void *packet, size_t size,
						 struct op_request *ret);
void op_reply_encode(const struct op_reply *reply, struct op_buf *ret);
OP_MUST_CHECK struct op_error *op_reply_decode(const void *packet, size_t size,
					       struct op_reply *ret);

#endif
