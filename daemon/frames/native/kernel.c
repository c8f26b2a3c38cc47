#include "daemon/frames/native/kernel.h"

#include "libop/base/bisect.h"
#include "libop/base/sort.h"

/* How many calls deeper the kernel may have gone. */
#define MAX_CALLS_SINCE 4

/* The number of functions that start at or before the address. */
static size_t rank_of(const struct op_u64_vec *starts, uint64_t runtime_addr)
{
	return op_bisect(i, starts->count, starts->items[i] <= runtime_addr);
}

struct opd_kernel_callers opd_kernel_callers_of(struct opd_kernel_functions *functions,
						const struct opd_host *host, uint64_t recorded_addr,
						const uint64_t *chain, uint32_t chain_length)
{
	const struct op_u64_vec *starts = &functions->starts;

	/* With no chain, the interrupt came once it had returned to the program. */
	if (!chain_length || chain[0] == recorded_addr)
		return (struct opd_kernel_callers){ chain_length > 0, chain_length > 0 };
	if (!functions->is_read && host->list_kernel_functions) {
		host->list_kernel_functions(host->context, &functions->starts);
		op_vec_sort(&functions->starts, op_compare_u64);
	}
	functions->is_read = true;
	if (!starts->count)
		return (struct opd_kernel_callers){ 1, false };

	size_t rank = rank_of(starts, recorded_addr);

	for (uint32_t i = 0; i < OP_MIN(chain_length, MAX_CALLS_SINCE + 1); i++)
		if (rank_of(starts, chain[i] - (i > 0)) == rank)
			return (struct opd_kernel_callers){ i + 1, true };
	return (struct opd_kernel_callers){ chain_length, false };
}
