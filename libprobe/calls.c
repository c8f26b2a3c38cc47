#include "libprobe/calls.h"

#include "libop/base/hash.h"

/* On arm64 the bits above these may hold a signature. */
#define ADDRESS_MASK ((UINT64_C(1) << 39) - 1)

struct key {
	const struct pr_image *image;
	uint64_t entry, stack_pointer;
	uint32_t channel;
	int32_t tid;
};

struct pr_call {
	struct key key;
	uint64_t return_address;
	UT_hash_handle hh;
};

void pr_calls_deinit(struct pr_calls *calls)
{
	struct pr_call *call = calls->open;

	HASH_CLEAR(hh, calls->open);
	for (struct pr_call *next; call; call = next) {
		next = call->hh.next;
		free(call);
	}
}

bool pr_calls_match(struct pr_calls *calls, const struct pr_site *site, uint32_t channel,
		    int32_t tid, const struct pr_value *slots)
{
	struct key key = { site->image, site->entry, slots[PR_CALL_STACK_POINTER].number, channel,
			   tid };
	uint64_t return_address = slots[PR_CALL_RETURN_ADDRESS].number & ADDRESS_MASK;
	struct pr_call *call;

	HASH_FIND(hh, calls->open, &key, sizeof(key), call);
	if (site->kind == PR_SITE_CALL_BEGIN) {
		if (!call) {
			call = op_new(struct pr_call);
			call->key = key;
			HASH_ADD(hh, calls->open, key, sizeof(key), call);
		}
		call->return_address = return_address;
		return false;
	}
	if (!call)
		return false;

	bool matches = call->return_address == return_address;

	HASH_DEL(calls->open, call);
	free(call);
	return matches;
}
