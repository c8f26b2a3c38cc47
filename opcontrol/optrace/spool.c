#include "opcontrol/optrace/spool.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>

#include "libop/base/buf.h"
#include "libop/base/clock.h"
#include "libop/base/parallel.h"

/* The text of one write, or one notice with its NUL, in one allocation. */
struct piece {
	struct piece *next;
	size_t size;
	uint32_t hits;
	bool is_notice;
	enum op_level level;
	char *text;
};

struct optrace_spool {
	int fd;
	size_t limit;
	struct op_notifier notifier;
	pthread_t thread;

	/* The caller's own. */
	struct op_buf gathered;
	uint32_t gathered_hits;
	uint64_t dropped;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct piece *first, *last; /* the first stays here until it is written */
	_Atomic size_t size;
	_Atomic int failure;
	bool is_closed, is_abandoned;
};

static void free_spool(struct optrace_spool *spool)
{
	for (struct piece *piece = spool->first, *next; piece; piece = next) {
		next = piece->next;
		free(piece);
	}
	pthread_cond_destroy(&spool->changed);
	pthread_mutex_destroy(&spool->lock);
	op_vec_deinit(&spool->gathered);
	close(spool->fd);
	free(spool);
}

/* Returns an errno value. A command that shares the descriptor may have made it non-blocking. */
static int write_text(int fd, const char *text, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, text + done, size - done);

		if (count >= 0)
			done += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return errno;
	}
	return 0;
}

static void *write_pieces(void *context)
{
	struct optrace_spool *spool = context;

	pthread_mutex_lock(&spool->lock);
	while (!spool->is_closed) {
		struct piece *piece = spool->first;

		if (!piece) {
			pthread_cond_wait(&spool->changed, &spool->lock);
			continue;
		}
		pthread_mutex_unlock(&spool->lock);
		if (piece->is_notice)
			op_notify(spool->notifier, piece->level, "%s", piece->text);
		else if (!spool->failure)
			spool->failure = write_text(spool->fd, piece->text, piece->size);
		pthread_mutex_lock(&spool->lock);
		spool->first = piece->next;
		spool->size -= piece->size;
		free(piece);
		if (!spool->first)
			pthread_cond_broadcast(&spool->changed);
	}

	bool is_abandoned = spool->is_abandoned;

	pthread_mutex_unlock(&spool->lock);
	if (is_abandoned)
		free_spool(spool);
	return NULL;
}

struct op_error *optrace_spool_create(int fd, size_t limit, struct op_notifier notifier,
				      struct optrace_spool **ret)
{
	struct optrace_spool *spool = op_new(struct optrace_spool);
	pthread_condattr_t attributes;

	spool->fd = fd;
	spool->limit = limit;
	spool->notifier = notifier;
	pthread_mutex_init(&spool->lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&spool->changed, &attributes);
	pthread_condattr_destroy(&attributes);

	int failure = op_thread_start(&spool->thread, NULL, write_pieces, spool);

	if (failure) {
		free_spool(spool);
		errno = failure;
		return op_error_errno("cannot start a thread for the output");
	}
	*ret = spool;
	return NULL;
}

static bool can_warn(void)
{
	return poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, 0) > 0;
}

/* The warnings that waited behind the output are still given, unless their reader is stuck too. */
static void tell_of_unwritten(const struct optrace_spool *spool)
{
	uint64_t hits = 0;

	if (spool->first->is_notice)
		return;
	for (const struct piece *piece = spool->first; piece; piece = piece->next) {
		hits += piece->hits;
		if (piece->is_notice && can_warn())
			op_notify(spool->notifier, piece->level, "%s", piece->text);
	}
	if (can_warn())
		op_notify(spool->notifier, OP_WARNING,
			  "the end of the output, with %" PRIu64 " hits, was not printed, as a "
			  "signal ended the wait for its reader",
			  hits);
}

void optrace_spool_destroy(struct optrace_spool *spool)
{
	if (!spool)
		return;
	pthread_mutex_lock(&spool->lock);

	pthread_t thread = spool->thread;
	bool is_abandoned = spool->first;

	if (is_abandoned)
		tell_of_unwritten(spool);
	spool->is_closed = true;
	spool->is_abandoned = is_abandoned;
	pthread_cond_broadcast(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
	/* The thread may be in a write that never returns. If that does, it frees the spool. */
	if (is_abandoned) {
		pthread_detach(thread);
		return;
	}
	pthread_join(thread, NULL);
	free_spool(spool);
}

static void append(struct optrace_spool *spool, struct piece head, const void *text)
{
	struct piece *piece = op_malloc(sizeof(head) + head.size);

	*piece = head;
	piece->text = memcpy(piece + 1, text, head.size);
	pthread_mutex_lock(&spool->lock);
	*(spool->first ? &spool->last->next : &spool->first) = piece;
	spool->last = piece;
	spool->size += piece->size;
	pthread_cond_broadcast(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
}

static void take_notice(void *context, enum op_level level, const char *message)
{
	append(context,
	       (struct piece){ .size = strlen(message) + 1, .is_notice = true, .level = level },
	       message);
}

struct op_notifier optrace_spool_notifier(struct optrace_spool *spool)
{
	return (struct op_notifier){ take_notice, spool };
}

int optrace_spool_flush(struct optrace_spool *spool)
{
	if (spool->gathered.count)
		append(spool,
		       (struct piece){ .size = spool->gathered.count,
				       .hits = spool->gathered_hits },
		       spool->gathered.items);
	spool->gathered.count = spool->gathered_hits = 0;
	return spool->failure;
}

void optrace_spool_put(struct optrace_spool *spool, enum optrace_text kind, const void *text,
		       size_t size)
{
	if (kind == OPTRACE_NEW_HIT && spool->size + size > spool->limit) {
		spool->dropped++;
		return;
	}
	/* So that the command's own output comes between lines, and never inside one. */
	if (spool->gathered.count + size > PIPE_BUF)
		optrace_spool_flush(spool);
	op_buf_append(&spool->gathered, text, size);
	spool->gathered_hits += kind != OPTRACE_TABLE;
}

void optrace_spool_warn_of_dropped(struct optrace_spool *spool)
{
	optrace_spool_flush(spool);
	if (spool->dropped)
		op_notify(optrace_spool_notifier(spool), OP_WARNING,
			  "%" PRIu64 " hits were not printed, as the output was read too slowly; "
			  "write it to a file with -o",
			  spool->dropped);
}

size_t optrace_spool_wait(struct optrace_spool *spool, uint64_t timeout_ns)
{
	uint64_t end_ns = op_clock_ns(CLOCK_MONOTONIC) + timeout_ns;
	struct timespec end = op_timespec_of(end_ns);

	optrace_spool_flush(spool);
	pthread_mutex_lock(&spool->lock);
	while (spool->first && !pthread_cond_timedwait(&spool->changed, &spool->lock, &end))
		continue;
	pthread_mutex_unlock(&spool->lock);
	return spool->size;
}
