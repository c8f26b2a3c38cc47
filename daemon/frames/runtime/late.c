#include "daemon/frames/runtime/late.h"

enum { MAX_SENT_NAMES = 16384 };

void opd_late_begin(struct opd_late_state *state, struct opd_vm *vm, int32_t tid,
		    union opd_late_names *sent)
{
	state->vm = vm;
	state->tid = tid;
	state->sent = sent;
	state->has_read = false;
	state->capture = (struct opd_capture){ .load_bias = vm->bias,
					       .tag = (uint16_t)vm->build->plan.tag,
					       .program = (uint8_t)vm->build->plan.program };
	opd_read_cache_clear(&state->cache);
	if (sent && sent->count > MAX_SENT_NAMES)
		op_table_clear(sent);
}

bool opd_late_read(struct opd_late_state *state, void *ret, size_t size, uint64_t runtime_addr)
{
	bool is_read = opd_read_cache_read(&state->cache, state->vm, runtime_addr, ret, size);

	if (!is_read)
		memset(ret, 0, size);
	state->has_read |= is_read && size;
	return is_read;
}

uint64_t opd_late_peek(struct opd_late_state *state, uint64_t runtime_addr, size_t size)
{
	uint64_t value = 0;

	opd_late_read(state, &value, size, runtime_addr);
	return le64toh(value);
}

void *opd_late_append(struct opd_late_state *state, size_t size)
{
	size_t used = state->capture.size;

	if (size > OPD_LATE_MAX_SIZE - used) {
		state->capture.is_cut = true;
		return NULL;
	}
	state->capture.size = (uint16_t)(used + (size + 7) / 8 * 8);
	return state->bytes + used;
}

bool opd_late_append_memory(struct opd_late_state *state, uint64_t runtime_addr, uint64_t size)
{
	size_t used = state->capture.size;

	if (size > OPD_LATE_MAX_SIZE - used ||
	    !opd_late_read(state, state->bytes + used, size, runtime_addr))
		return false;
	return opd_late_append(state, size);
}

bool opd_late_is_new(struct opd_late_state *state, uint64_t address, uint64_t stamp)
{
	uint32_t known = state->sent ? state->sent->count : 0;

	return !state->sent || op_set_id(state->sent, { address, stamp }) == known;
}

void opd_late_keep_new(struct opd_late_state *state, uint64_t address, uint64_t stamp)
{
	uint32_t id = state->sent ? op_set_find(state->sent, { address, stamp }) : OP_NONE;

	/* Rows cannot be removed, so this one is made to match nothing. */
	if (id != OP_NONE)
		state->sent->items[id] = (struct opd_late_name){ 0 };
}

bool opd_late_is_thread(struct opd_late_state *state, uint64_t pthread)
{
	/* Where struct pthread holds the thread's id, in glibc and in musl. */
	bool is_arm64 = state->vm->host->machine == EM_AARCH64;
	uint64_t in_glibc = is_arm64 ? 208 : 720, in_musl = is_arm64 ? 32 : 48;

	return opd_late_peek(state, pthread + in_glibc, 4) == (uint32_t)state->tid ||
	       opd_late_peek(state, pthread + in_musl, 4) == (uint32_t)state->tid;
}
