#include "daemon/frames/runtime/prompt.h"

#include <pthread.h>

#include "daemon/frames/runtime/late.h"

#define MAX_WAITING_SIZE ((size_t)16 << 20)
/* A process that has not been sampled for so long gives its descriptor back. */
#define IDLE_NS UINT64_C(2000000000)

struct watched {
	int32_t pid;
	unsigned references; /* under the prompt's lock, as the next is */
	uint64_t used_ns;
	pthread_mutex_t lock; /* for the rest */
	struct opd_vm vm;
	union opd_late_names sent;
	uint64_t thread_hint;
	UT_hash_handle hh;
};

struct waiting {
	uint64_t key[2]; /* the time and the thread */
	UT_hash_handle hh;
	struct opd_capture capture; /* last, since its bytes follow */
};

struct opd_prompt {
	pthread_mutex_t lock;
	struct watched *watched;
	struct waiting *waiting;
	size_t waiting_size;
};

struct opd_prompt *opd_prompt_create(void)
{
	struct opd_prompt *prompt = op_new(struct opd_prompt);

	pthread_mutex_init(&prompt->lock, NULL);
	return prompt;
}

static void unref(struct watched *watched)
{
	if (--watched->references)
		return;
	opd_vm_close_memory(&watched->vm);
	op_table_deinit(&watched->sent);
	pthread_mutex_destroy(&watched->lock);
	free(watched);
}

void opd_prompt_destroy(struct opd_prompt *prompt)
{
	if (!prompt)
		return;
	while (prompt->watched)
		opd_prompt_unwatch(prompt, prompt->watched->pid);
	opd_prompt_forget(prompt, UINT64_MAX);
	pthread_mutex_destroy(&prompt->lock);
	free(prompt);
}

void opd_prompt_unwatch(struct opd_prompt *prompt, int32_t pid)
{
	struct watched *watched;

	pthread_mutex_lock(&prompt->lock);
	HASH_FIND_INT(prompt->watched, &pid, watched);
	if (watched) {
		HASH_DEL(prompt->watched, watched);
		unref(watched);
	}
	pthread_mutex_unlock(&prompt->lock);
}

void opd_prompt_watch(struct opd_prompt *prompt, const struct opd_vm *vm)
{
	struct watched *watched = op_new(struct watched);

	watched->pid = vm->pid;
	watched->references = 1;
	watched->vm = (struct opd_vm){ .build = vm->build,
				       .layout = vm->layout,
				       .bias = vm->bias,
				       .pid = vm->pid,
				       .host = vm->host };
	pthread_mutex_init(&watched->lock, NULL);
	opd_prompt_unwatch(prompt, vm->pid);
	pthread_mutex_lock(&prompt->lock);
	HASH_ADD_INT(prompt->watched, pid, watched);
	pthread_mutex_unlock(&prompt->lock);
}

bool opd_prompt_is_needed(struct opd_prompt *prompt)
{
	pthread_mutex_lock(&prompt->lock);

	bool is_needed = prompt->watched;

	pthread_mutex_unlock(&prompt->lock);
	return is_needed;
}

static void capture(struct watched *watched, int32_t tid, uint64_t time_ns,
		    struct opd_late_state *state)
{
	pthread_mutex_lock(&watched->lock);
	watched->vm.tid = tid;
	watched->vm.seen_ns = time_ns;
	opd_vm_begin_sample(&watched->vm);
	opd_late_begin(state, &watched->vm, tid, &watched->sent);
	state->thread_hint = watched->thread_hint;
	watched->vm.build->language->capture_late(state);
	watched->thread_hint = state->thread_hint;
	pthread_mutex_unlock(&watched->lock);
}

void opd_prompt_capture(struct opd_prompt *prompt, int32_t pid, int32_t tid, uint64_t time_ns,
			struct opd_late_state *scratch)
{
	struct watched *watched = NULL;

	pthread_mutex_lock(&prompt->lock);
	if (prompt->waiting_size < MAX_WAITING_SIZE)
		HASH_FIND_INT(prompt->watched, &pid, watched);
	if (watched) {
		watched->references++;
		watched->used_ns = time_ns;
	}
	pthread_mutex_unlock(&prompt->lock);
	if (!watched)
		return;
	capture(watched, tid, time_ns, scratch);

	size_t size = sizeof(struct waiting) + scratch->capture.size;
	struct waiting *waiting = op_malloc(size);

	*waiting = (struct waiting){ { time_ns, (uint32_t)tid }, .capture = scratch->capture };
	memcpy(waiting + 1, scratch->bytes, scratch->capture.size);
	pthread_mutex_lock(&prompt->lock);
	if (scratch->has_read) {
		HASH_ADD(hh, prompt->waiting, key, sizeof(waiting->key), waiting);
		prompt->waiting_size += size;
	} else {
		free(waiting);
	}
	unref(watched);
	pthread_mutex_unlock(&prompt->lock);
}

const struct opd_capture *opd_prompt_find(struct opd_prompt *prompt, int32_t tid, uint64_t time_ns)
{
	const uint64_t key[] = { time_ns, (uint32_t)tid };
	struct waiting *waiting;

	pthread_mutex_lock(&prompt->lock);
	HASH_FIND(hh, prompt->waiting, key, sizeof(key), waiting);
	pthread_mutex_unlock(&prompt->lock);
	return waiting ? &waiting->capture : NULL;
}

void opd_prompt_forget(struct opd_prompt *prompt, uint64_t time_ns)
{
	struct waiting *waiting, *next_waiting;
	struct watched *watched, *next_watched;

	pthread_mutex_lock(&prompt->lock);
	HASH_ITER (hh, prompt->waiting, waiting, next_waiting) {
		if (waiting->key[0] >= time_ns)
			break;
		prompt->waiting_size -= sizeof(*waiting) + waiting->capture.size;
		HASH_DEL(prompt->waiting, waiting);
		free(waiting);
	}
	HASH_ITER (hh, prompt->watched, watched, next_watched) {
		if (watched->references == 1 && watched->used_ns + IDLE_NS < time_ns)
			opd_vm_close_memory(&watched->vm);
	}
	pthread_mutex_unlock(&prompt->lock);
}
