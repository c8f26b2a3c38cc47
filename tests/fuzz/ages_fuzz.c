/* A writer's note of ages. */
#include "libop/store/ages.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	OP_CLEANUP(op_ages_deinit) struct op_ages ages = { 0 };

	if (!op_ages_decode(data, size, &ages) && ages.marks.count)
		abort();
	return 0;
}
