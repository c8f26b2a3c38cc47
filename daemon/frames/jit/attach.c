#include "daemon/frames/jit/attach.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "daemon/host/attach.h"
#include "daemon/host/queue.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/text.h"

enum { POLL_MS = 100 };

#define TIME_LIMIT_NS (OPD_ATTACH_TIME_LIMIT_S * OP_SECOND)
/* A helper that is cut short leaves files in the JVM's /tmp, so it gets a moment to finish. */
#define PARTING_NS OP_SECOND

struct opd_attacher {
	const struct opd_host *host;
	struct opd_queue *queue; /* NULL if there can be none */
	atomic_bool is_closing;
	pthread_mutex_t lock;
	struct op_string_vec remarks;
};

struct attempt {
	struct opd_job job;
	struct opd_attacher *attacher;
	int32_t pid;
};

/* Takes the error. A JVM that has ended needs no remark. */
static void remark(struct opd_attacher *attacher, int32_t pid, struct op_error *error)
{
	if (error && error->code != ESRCH) {
		OP_AUTO_FREE char *reason = op_printable(error->message);

		pthread_mutex_lock(&attacher->lock);
		op_vec_push(&attacher->remarks,
			    op_asprintf("cannot attach to the JVM with pid %" PRId32
					", so its methods have no names: %s",
					pid, reason));
		pthread_mutex_unlock(&attacher->lock);
	}
	op_error_destroy(error);
}

static struct op_error *await_answer(const struct opd_attacher *attacher, int answer_fd)
{
	uint64_t deadline_ns = op_clock_ns(CLOCK_MONOTONIC) + TIME_LIMIT_NS;
	char answer[OPD_ATTACH_ANSWER_SIZE] = { 0 };

	while (poll(&(struct pollfd){ answer_fd, POLLIN }, 1, POLL_MS) <= 0) {
		uint64_t now_ns = op_clock_ns(CLOCK_MONOTONIC);

		if (attacher->is_closing)
			deadline_ns = OP_MIN(deadline_ns, now_ns + PARTING_NS);
		if (now_ns >= deadline_ns)
			return op_error_new(ETIMEDOUT, "it took too long");
	}
	if (read(answer_fd, answer, sizeof(answer) - 1) <= 0)
		return op_error_new(EIO, "the helper process failed");
	return *op_trim(answer) ? op_error_new(EIO, "%s", op_trim(answer)) : NULL;
}

static struct op_error *attach_in_helper(const struct attempt *attempt)
{
	const struct opd_host *host = attempt->attacher->host;
	OP_AUTO_CLOSE int answer_fd = host->attach_jvm(host->context, attempt->pid);

	return answer_fd < 0 ? op_error_errno("cannot start a helper process") :
			       await_answer(attempt->attacher, answer_fd);
}

static void run_attempt(struct opd_job *job)
{
	struct attempt *attempt = (struct attempt *)job;

	if (!attempt->attacher->is_closing)
		remark(attempt->attacher, attempt->pid, attach_in_helper(attempt));
	free(attempt);
}

static bool is_jvm(const struct opd_process *process)
{
	for (size_t i = 0; i < opd_maps_count(process->maps); i++) {
		const struct op_image *image = &process->maps->mappings.items[i]->image->known;

		if (image->kind == OP_IMAGE_FILE &&
		    op_starts_with(op_basename(image->name), "libjvm.so"))
			return true;
	}
	return false;
}

void opd_attacher_offer(struct opd_attacher **attacher, const struct opd_host *host,
			const struct opd_process *process)
{
	if (!is_jvm(process))
		return;
	if (!*attacher) {
		*attacher = op_new(struct opd_attacher);
		(*attacher)->host = host;
		pthread_mutex_init(&(*attacher)->lock, NULL);
		remark(*attacher, process->pid, opd_queue_create(&(*attacher)->queue));
	}
	if (!(*attacher)->queue)
		return;

	struct attempt *attempt = op_new(struct attempt);

	*attempt = (struct attempt){ { run_attempt }, *attacher, process->pid };
	opd_queue_submit((*attacher)->queue, &attempt->job);
}

static struct op_string_vec take_remarks(struct opd_attacher *attacher)
{
	pthread_mutex_lock(&attacher->lock);

	struct op_string_vec remarks = attacher->remarks;

	attacher->remarks = (struct op_string_vec){ 0 };
	pthread_mutex_unlock(&attacher->lock);
	return remarks;
}

void opd_attacher_report(struct opd_attacher *attacher, struct op_string_vec *notes)
{
	if (!attacher)
		return;

	OP_AUTO_STRINGS remarks = take_remarks(attacher);

	op_for_each (text, &remarks)
		op_vec_push(notes, op_steal(*text));
}

void opd_attacher_destroy(struct opd_attacher *attacher)
{
	if (!attacher)
		return;
	attacher->is_closing = true;
	opd_queue_destroy(attacher->queue);

	OP_AUTO_STRINGS unreported = take_remarks(attacher);

	pthread_mutex_destroy(&attacher->lock);
	free(attacher);
}
