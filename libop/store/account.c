#include "libop/store/account.h"

#include "libop/base/alloc.h"

static const struct counter_info {
	uint32_t number;
	const char *name;
	const char *description;
} counters[] = {
#define X(constant, number, name, description) { number, name, description },
	OP_COUNTERS(X)
#undef X
};

static struct counter_info find(uint32_t number)
{
	for (size_t i = 0; i < OP_ARRAY_SIZE(counters); i++)
		if (counters[i].number == number)
			return counters[i];
	return (struct counter_info){ 0 };
}

const char *op_counter_name(uint32_t counter)
{
	return find(counter).name;
}

const char *op_counter_description(uint32_t counter)
{
	return find(counter).description;
}
