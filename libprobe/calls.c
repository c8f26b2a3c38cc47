#include "libprobe/calls.h"

#include "libop/base/hash.h"

enum { STACK_POINTER, RETURN_ADDRESS };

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

void pr_calls_add_fetches(struct pr_site *site)
{
	const struct pr_arch *arch = site->image->arch;
	struct pr_fetch stack = { .type = { PR_HEX, arch->base->word_size } }, caller = stack;

	pr_arch_push_register(arch, arch->base->sp, &stack);
	if (arch->entry_frame_size) {
		pr_arch_push_register(arch, arch->base->sp, &caller);
		pr_fetch_add(&caller, PR_OP_LOAD, arch->base->word_size);
	} else {
		pr_arch_push_register(arch, arch->base->return_column, &caller);
	}
	op_vec_push(&site->fetches, stack);
	op_vec_push(&site->fetches, caller);
}

bool pr_calls_match(struct pr_calls *calls, const struct pr_site *site, uint32_t channel,
		    int32_t tid, const struct pr_value *slots)
{
	struct key key = { site->image, site->entry, slots[STACK_POINTER].number, channel, tid };
	uint64_t return_address = slots[RETURN_ADDRESS].number & ADDRESS_MASK;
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
