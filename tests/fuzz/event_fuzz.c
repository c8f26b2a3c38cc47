/* Lists of events. The first byte chooses between sampling and counting. */
#include "libop/event/event.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int open_anything(const struct perf_event_attr *attr OP_UNUSED,
			 struct op_perf_scope scope OP_UNUSED)
{
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	OP_AUTO_FREE char *text = op_strndup((const char *)data + 1, size - 1);
	const char *specs[] = { text };
	struct op_event_options options = {
		.specs = specs,
		.spec_count = 1,
		.counting = data[0] & 1,
		.try_open = open_anything,
	};
	OP_AUTO(op_event_list) *list = NULL;

	op_error_destroy(op_event_list_create(&options, &list));
	return 0;
}
