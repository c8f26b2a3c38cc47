/* SPDX-License-Identifier: MIT */
#include "libopagent/announce.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

struct piece {
	uint64_t runtime_addr, size;
	uintptr_t bytes;
	struct opa_extent load;
};

static struct {
	pthread_once_t once;
	pthread_mutex_t lock;
	int cancel_state; /* of the thread that has the lock */
	pid_t pid; /* whose the rest is; 0 if there is no dump */
	struct opa_dump dump;
	void *by_addr; /* pieces that do not overlap; it owns them */
	void *by_bytes; /* the latest piece that was announced from each buffer */
} process = { PTHREAD_ONCE_INIT, PTHREAD_MUTEX_INITIALIZER };

/* Pieces that overlap are equal. */
static int compare_ranges(const void *a, const void *b)
{
	const struct piece *left = a, *right = b;

	if (left->runtime_addr < right->runtime_addr)
		return right->runtime_addr - left->runtime_addr < left->size ? 0 : -1;
	return left->runtime_addr - right->runtime_addr < right->size ? 0 : 1;
}

static int compare_bytes(const void *a, const void *b)
{
	const struct piece *left = a, *right = b;

	return (left->bytes > right->bytes) - (left->bytes < right->bytes);
}

static struct piece *piece_of(void *node)
{
	return node ? *(struct piece **)node : NULL;
}

static struct piece *piece_at(uint64_t runtime_addr)
{
	struct piece *piece = piece_of(
		tfind(&(struct piece){ runtime_addr, 1 }, &process.by_addr, compare_ranges));

	return piece && piece->runtime_addr == runtime_addr ? piece : NULL;
}

static void forget(struct piece *piece)
{
	if (piece_of(tfind(piece, &process.by_bytes, compare_bytes)) == piece)
		tdelete(piece, &process.by_bytes, compare_bytes);
	tdelete(piece, &process.by_addr, compare_ranges);
	free(piece);
}

static int remember(const struct opa_code *code, struct opa_extent load)
{
	struct piece made = { code->runtime_addr, code->size, (uintptr_t)code->bytes, load };
	struct piece *piece;

	while ((piece = piece_of(tfind(&made, &process.by_addr, compare_ranges))))
		forget(piece);
	piece = malloc(sizeof(*piece));
	if (!piece)
		return ENOMEM;
	*piece = made;
	if (!tsearch(piece, &process.by_addr, compare_ranges)) {
		free(piece);
		return ENOMEM;
	}
	tdelete(piece, &process.by_bytes, compare_bytes);
	return !piece->bytes || tsearch(piece, &process.by_bytes, compare_bytes) ? 0 : ENOMEM;
}

static void lock(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&process.lock);
	process.cancel_state = cancel_state;
}

static void unlock(void)
{
	int cancel_state = process.cancel_state;

	pthread_mutex_unlock(&process.lock);
	pthread_setcancelstate(cancel_state, NULL);
}

static void leave_dump(void)
{
	if (process.pid)
		opa_dump_close(&process.dump);
	process.pid = 0;
}

static void unlock_in_child(void)
{
	leave_dump();
	unlock();
}

static void watch_forks(void)
{
	pthread_atfork(lock, unlock, unlock_in_child);
}

static void keep(void *piece)
{
	(void)piece;
}

/* A program that closes every descriptor gets another dump, rather than records in its own file. */
static int have_dump(void)
{
	if (process.pid == getpid() && opa_dump_is_open(&process.dump))
		return 0;
	leave_dump();
	tdestroy(process.by_bytes, keep);
	tdestroy(process.by_addr, free);
	process.by_bytes = process.by_addr = NULL;

	int code = opa_dump_create(&process.dump);

	process.pid = code ? 0 : getpid();
	return code;
}

int opa_begin(void)
{
	pthread_once(&process.once, watch_forks);
	lock();

	int code = have_dump();

	unlock();
	return code;
}

int opa_load(const struct opa_code *code, const struct debug_line_info *lines, size_t line_count)
{
	struct opa_extent load;

	if (!code->size)
		return 0;
	lock();

	int failure = have_dump();

	if (!failure)
		failure = opa_write_load(&process.dump, code, lines, line_count, &load);
	if (!failure)
		failure = remember(code, load);
	unlock();
	return failure;
}

int opa_add_lines(const void *bytes, const struct debug_line_info *lines, size_t line_count)
{
	lock();

	int failure = have_dump();
	struct piece key = { .bytes = (uintptr_t)bytes };
	const struct piece *piece = piece_of(tfind(&key, &process.by_bytes, compare_bytes));

	if (!piece)
		piece = piece_at(key.bytes);
	if (!failure && piece)
		failure = opa_write_load_again(&process.dump, piece->load, lines, line_count);
	unlock();
	return failure;
}

int opa_unload(uint64_t runtime_addr)
{
	lock();

	int failure = have_dump();
	struct piece *piece = piece_at(runtime_addr);

	if (!failure && piece) {
		struct opa_code gone = { "", runtime_addr, NULL, (uint32_t)piece->size };

		failure = opa_write_load(&process.dump, &gone, NULL, 0, &piece->load);
		forget(piece);
	}
	unlock();
	return failure;
}
