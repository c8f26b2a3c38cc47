/* Control messages, in both directions. What decodes must encode to a prefix of itself. */
#include "libop/control/message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct op_request request;
	struct op_reply reply;
	OP_AUTO(op_error) *bad_request = op_request_decode(data, size, &request);
	OP_AUTO(op_error) *bad_reply = op_reply_decode(data, size, &reply);
	OP_AUTO_BUF again = { 0 };

	if (!bad_request) {
		op_request_encode(&request, &again);
		if (!*op_command_name(request.command) || again.count > size ||
		    memcmp(again.items, data, again.count) != 0)
			abort();
	} else if (!bad_reply) {
		op_reply_encode(&reply, &again);
		if (again.count > size)
			abort();
	}
	return 0;
}
