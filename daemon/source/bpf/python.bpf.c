/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CPython's frames, at the moment of a sample. */
#include "daemon/frames/runtime/python/layout.h"
#include "daemon/source/bpf/capture.bpf.h"

/* A pthread_t is the thread pointer on x86-64. On arm64 it lies one struct pthread below that. */
#define MAX_PTHREAD_SIZE 4096

struct thread_key {
	uint64_t space, thread_pointer;
};

OPD_MAP(python_threads, BPF_MAP_TYPE_LRU_HASH, struct thread_key, uint64_t, 4096);

OPD_INLINE bool is_sampled_thread(const struct opd_state *state, uint64_t thread)
{
	const struct opd_python_layout *layout = opd_layout(state);

	/*
	 * arm64's kernel learns the pointer of a process's first thread only when that first leaves
	 * its CPU. Its state is the oldest, which is the last in the list.
	 */
	if (!state->thread_pointer)
		return !opd_peek(thread + layout->thread_next);
	return state->thread_pointer - opd_peek(thread + layout->thread_id) < MAX_PTHREAD_SIZE;
}

OPD_INLINE uint64_t recall_thread(const struct opd_state *state)
{
	struct thread_key key = { state->space, state->thread_pointer };
	const uint64_t *thread = bpf_map_lookup_elem(&python_threads, &key);

	return thread ? *thread : 0;
}

OPD_INLINE void remember_thread(const struct opd_state *state, uint64_t thread)
{
	struct thread_key key = { state->space, state->thread_pointer };

	bpf_map_update_elem(&python_threads, &key, &thread, BPF_ANY);
}

#include "daemon/frames/runtime/python/walk.h"

OPD_MAP(python_walks, BPF_MAP_TYPE_PERCPU_ARRAY, uint32_t, struct walk, 1);

OPD_CAPTURE_PROGRAM(state)
{
	struct walk *walk = opd_only_value(&python_walks);

	if (!walk)
		return OPD_CAPTURE_DONE;
	if (!state->turn)
		begin_walk(state, walk);
	return walk_turn(state, walk) ? OPD_CAPTURE_AGAIN : OPD_CAPTURE_DONE;
}
