/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that a runtime's capture program needs. It runs in the sampled task, after sample.bpf.c has
 * accepted the sample and found a plan for the process:
 *
 *	OPD_CAPTURE_PROGRAM(state)
 *	{
 *		const struct my_layout *layout = opd_layout(state);
 *		uint64_t frame = opd_peek(state->capture.load_bias + layout->current_frame);
 *
 *		for (int i = 0; i < MAX_FRAMES && frame; i++) {
 *			struct my_frame *out = opd_append(state, sizeof(*out));
 *			...
 *			if (opd_is_new(state, code, first_line))
 *				opd_append_memory(state, name, length);
 *		}
 *		return OPD_CAPTURE_DONE;
 *	}
 *
 * It must load on Linux 5.15, on arm64 too: loops are bounded, and every function is inlined.
 */
#ifndef OPD_SOURCE_BPF_CAPTURE_BPF_H
#define OPD_SOURCE_BPF_CAPTURE_BPF_H

#include "daemon/record/registers.h"
#include "daemon/source/bpf/base.bpf.h"

/* A name is sent again after this long, so the worker need not keep it for ever. */
#define OPD_NAME_LIFE_NS 4000000000ULL

struct opd_state {
	uint64_t regs[OPD_REGS]; /* those of user mode, even if the sample is in the kernel */
	uint64_t thread_pointer; /* fsbase; or tpidr_el0, as of the last context switch */
	uint64_t space; /* stands for the process, and changes at an exec */
	uint64_t time_ns;
	uint32_t name_epoch;
	uint32_t turn; /* 0, and one more after each OPD_CAPTURE_AGAIN */
	uint64_t saved[16]; /* the program's own, from turn to turn */
	uint64_t layout[OPD_CAPTURE_LAYOUT_SIZE / sizeof(uint64_t)];
	struct opd_bpf_note note;
	struct opd_capture capture;
	uint8_t bytes[OPD_CAPTURE_MAX_SIZE + OPD_MAX_APPEND];
};

struct opd_name_key {
	uint64_t space, addr, stamp;
};

struct opd_name_sent {
	uint64_t time_ns, epoch;
};

/* The loader gives every object the same five. */
OPD_MAP(states, BPF_MAP_TYPE_PERCPU_ARRAY, uint32_t, struct opd_state, 1);
OPD_MAP(outputs, BPF_MAP_TYPE_PERF_EVENT_ARRAY, uint32_t, uint32_t, 0);
OPD_MAP(programs, BPF_MAP_TYPE_PROG_ARRAY, uint32_t, uint32_t, OPD_BPF_AFTER_CAPTURE + 1);
OPD_MAP(names, BPF_MAP_TYPE_LRU_HASH, struct opd_name_key, struct opd_name_sent, 8192);
OPD_SHARED_ARRAY(table, struct opd_bpf_table);

OPD_INLINE const void *opd_layout(const struct opd_state *state)
{
	return state->layout;
}

/* False, and zeros, if any of it is not in memory. */
OPD_INLINE bool opd_read(void *ret, uint32_t size, uint64_t addr)
{
	return !bpf_probe_read_user(ret, size, (const void *)addr);
}

/* For code that must not branch: negative if it cannot be read. */
#define opd_try_read(ret, size, addr) bpf_probe_read_user(ret, size, (const void *)(addr))
/* The size with its NUL, which is `size` if it was cut; or negative. */
#define opd_read_string(ret, size, addr) bpf_probe_read_user_str(ret, size, (const void *)(addr))

/* 0 if it cannot be read. */
OPD_INLINE uint64_t opd_peek(uint64_t addr)
{
	uint64_t word;

	opd_read(&word, sizeof(word), addr);
	return word;
}

OPD_INLINE uint32_t opd_peek32(uint64_t addr)
{
	uint32_t word;

	opd_read(&word, sizeof(word), addr);
	return word;
}

/* OPD_MAX_APPEND bytes past the end of a capture of `used` bytes, if that is below the limit. */
#define opd_scratch(state, used) ((state)->bytes + ((used) & (OPD_CAPTURE_MAX_SIZE - 1)))
#define OPD_SCRATCH_LIMIT OPD_CAPTURE_MAX_SIZE

/*
 * Room at the end of the capture, not cleared, for at most OPD_MAX_APPEND bytes. It takes up a
 * multiple of 8. NULL if the capture is full.
 */
OPD_INLINE void *opd_append(struct opd_state *state, uint32_t size)
{
	/* Read afresh, so that the verifier sees every pass of a loop as alike. */
	uint64_t used = *(volatile uint16_t *)&state->capture.size;
	uint64_t end = used + ((size + 7) & ~7U);

	if (end > OPD_CAPTURE_MAX_SIZE) {
		state->capture.is_cut = true;
		return NULL;
	}
	state->capture.size = (uint16_t)end;
	barrier_var(used);
	return state->bytes + (used & (OPD_CAPTURE_MAX_SIZE - 1));
}

/* Fewer than OPD_MAX_APPEND bytes of the process. Nothing is appended if it returns false. */
OPD_INLINE bool opd_append_memory(struct opd_state *state, uint64_t addr, uint64_t size)
{
	uint16_t used = state->capture.size;
	void *room = size < OPD_MAX_APPEND ? opd_append(state, (uint32_t)size) : NULL;

	barrier_var(size);
	if (room && opd_read(room, size & (OPD_MAX_APPEND - 1), addr))
		return true;
	state->capture.size = used;
	return false;
}

/*
 * Whether the name of the code object at `addr` is to be sent with this capture; if so, it counts
 * as sent. Addresses are reused, so `stamp` is whatever tells two objects at one address apart.
 */
OPD_INLINE bool opd_is_new(const struct opd_state *state, uint64_t addr, uint64_t stamp)
{
	struct opd_name_key key = { state->space, addr, stamp };
	struct opd_name_sent now = { state->time_ns, state->name_epoch };
	const struct opd_name_sent *sent = bpf_map_lookup_elem(&names, &key);

	if (sent && sent->epoch == now.epoch && now.time_ns < sent->time_ns + OPD_NAME_LIFE_NS)
		return false;
	bpf_map_update_elem(&names, &key, &now, BPF_ANY);
	return true;
}

/* Takes that back, for a name that could not be read or did not fit. */
OPD_INLINE void opd_keep_new(const struct opd_state *state, uint64_t addr, uint64_t stamp)
{
	bpf_map_delete_elem(&names, &(struct opd_name_key){ state->space, addr, stamp });
}

/* Sends a note, and the `size` bytes after it. False if the ring is full. */
OPD_INLINE bool opd_send(void *context, struct opd_bpf_note *note, uint64_t size)
{
	note->size = size;
	if (!bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &note->kind,
				   sizeof(*note) - sizeof(note->raw_size) + size))
		return true;

	struct opd_bpf_table *shared = opd_only_value(&table);

	if (shared) {
		/* From clang 20 any stronger order fetches too, which arm64 can only from 5.18. */
		__atomic_fetch_add(&shared->lost_notes, 1, __ATOMIC_RELAXED);
		shared->name_epoch++;
	}
	return false;
}

OPD_INLINE void opd_send_capture(void *context, struct opd_state *state)
{
	uint64_t size = state->capture.size;

	barrier_var(size);
	if (size <= OPD_CAPTURE_MAX_SIZE)
		opd_send(context, &state->note, sizeof(state->capture) + size);
}

#define OPD_CAPTURE_PROGRAM(state)                                                      \
	OPD_INLINE enum opd_capture_result capture_turn(struct opd_state *state);       \
	SEC("perf_event") int oplens_capture(void *context);                            \
	int oplens_capture(void *context)                                               \
	{                                                                               \
		struct opd_state *it = opd_only_value(&states);                         \
                                                                                        \
		if (!it)                                                                \
			return 1;                                                       \
		if (capture_turn(it) == OPD_CAPTURE_AGAIN) {                            \
			if (++it->turn < OPD_MAX_TURNS)                                 \
				bpf_tail_call(context, &programs, it->capture.program); \
			it->capture.is_cut = true;                                      \
		}                                                                       \
		opd_send_capture(context, it);                                          \
		bpf_tail_call(context, &programs, OPD_BPF_AFTER_CAPTURE);               \
		return 1;                                                               \
	}                                                                               \
	OPD_INLINE enum opd_capture_result capture_turn(struct opd_state *state)

#endif
