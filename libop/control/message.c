#include "libop/control/message.h"

#include <errno.h>

#include "libop/base/cursor.h"

#define REQUEST_MAGIC UINT32_C(0x3151504f) /* "OPQ1" */
#define REPLY_MAGIC UINT32_C(0x3152504f) /* "OPR1" */

const char *op_command_name(enum op_command command)
{
	static const char *const names[OP_COMMAND_COUNT] = { "status", "start", "stop",	   "dump",
							     "reset",  "save",	"shutdown" };

	return names[command];
}

static void put_string(struct op_buf *buf, const char *text)
{
	op_buf_string(buf, text ? text : "");
}

void op_request_encode(const struct op_request *request, struct op_buf *ret)
{
	op_buf_uint(ret, REQUEST_MAGIC, 4);
	op_buf_uint(ret, request->command, 2);
	put_string(ret, request->name);
}

struct op_error *op_request_decode(const void *packet, size_t size, struct op_request *ret)
{
	struct op_cursor cursor = op_cursor_over(packet, size);
	uint32_t magic = op_cursor_u32(&cursor);
	uint16_t command = op_cursor_u16(&cursor);

	ret->name = op_cursor_string(&cursor);
	if (cursor.failed || magic != REQUEST_MAGIC || size > OP_MAX_REQUEST_SIZE)
		return op_error_new(EPROTO, "the daemon cannot read the request; use opcontrol");
	if (command >= OP_COMMAND_COUNT)
		return op_error_new(
			EOPNOTSUPP,
			"the daemon is too old for this request; shut it down and start it again");
	ret->command = command;
	return NULL;
}

void op_reply_encode(const struct op_reply *reply, struct op_buf *ret)
{
	op_buf_uint(ret, REPLY_MAGIC, 4);
	op_buf_uint(ret, (uint16_t)reply->code, 2);
	put_string(ret, reply->message);
	op_buf_uint(ret, reply->saved, 1);
	op_buf_uint(ret, reply->ending, 1);
	op_buf_uint(ret, reply->sampling, 1);
	put_string(ret, reply->settings);
	put_string(ret, reply->events);
	put_string(ret, reply->config_path);
}

struct op_error *op_reply_decode(const void *packet, size_t size, struct op_reply *ret)
{
	struct op_cursor cursor = op_cursor_over(packet, size);
	uint32_t magic = op_cursor_u32(&cursor);

	ret->code = op_cursor_u16(&cursor);
	ret->message = op_cursor_string(&cursor);
	ret->saved = op_cursor_u8(&cursor);
	ret->ending = op_cursor_u8(&cursor);
	ret->sampling = op_cursor_u8(&cursor);
	ret->settings = op_cursor_string(&cursor);
	ret->events = op_cursor_string(&cursor);
	ret->config_path = op_cursor_string(&cursor);
	if (cursor.failed || magic != REPLY_MAGIC)
		return op_error_new(
			EPROTO,
			"the daemon's answer cannot be read; use the opcontrol that came with it");
	return NULL;
}
