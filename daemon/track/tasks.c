#include "daemon/track/tasks.h"

#include <utlist.h>

#include "libop/base/clock.h"

enum { MAX_EXITED_THREADS = 1024, MAX_THREADS = 1 << 18 };

#define LINGER_NS (5 * OP_SECOND)

struct opd_process *opd_tasks_process(const struct opd_tasks *tasks, int32_t pid)
{
	struct opd_process *process;

	HASH_FIND_BYHASHVALUE(hh, tasks->processes, &pid, sizeof(pid), (unsigned)pid, process);
	return process;
}

struct opd_thread *opd_tasks_thread(const struct opd_tasks *tasks, int32_t tid)
{
	struct opd_thread *thread;

	HASH_FIND_BYHASHVALUE(hh, tasks->threads, &tid, sizeof(tid), (unsigned)tid, thread);
	return thread;
}

void opd_tasks_unlist(struct opd_tasks *tasks, struct opd_process *process)
{
	if (process->listed)
		HASH_DEL(tasks->processes, process);
	process->listed = false;
}

void opd_tasks_set_exited(struct opd_tasks *tasks, struct opd_thread *thread, bool exited)
{
	if (thread->exited) {
		DL_DELETE2(tasks->exited, thread, exited_prev, exited_next);
		tasks->exited_count--;
	}
	thread->exited = exited;
	if (exited) {
		DL_APPEND2(tasks->exited, thread, exited_prev, exited_next);
		tasks->exited_count++;
	}
}

static void drop_thread(struct opd_tasks *tasks, struct opd_thread *thread)
{
	struct opd_process *process = thread->process;
	bool is_last = process->threads == thread && !thread->next;

	if (is_last && tasks->process_ends)
		tasks->process_ends(tasks->context, process);
	opd_tasks_set_exited(tasks, thread, false);
	HASH_DEL(tasks->threads, thread);
	DL_DELETE(process->threads,
		  thread); /* NOLINT(clang-analyzer-core.NullDereference): linked */
	free(thread);
	if (!is_last)
		return;
	opd_tasks_unlist(tasks, process);
	opd_maps_unref(process->maps);
	op_vec_deinit(&process->waiting);
	free(process->program);
	free(process);
}

void opd_tasks_deinit(struct opd_tasks *tasks)
{
	while (tasks->threads)
		drop_thread(tasks, tasks->threads);
}

static struct opd_process *add_process(struct opd_tasks *tasks, int32_t pid)
{
	struct opd_process *process = op_new(struct opd_process);

	process->pid = pid;
	process->exec_id = ++tasks->last_exec_id;
	process->has_unseen_mappings = true;
	process->listed = true;
	HASH_ADD_BYHASHVALUE(hh, tasks->processes, pid, sizeof(pid), (unsigned)pid, process);
	return process;
}

struct opd_thread *opd_tasks_get(struct opd_tasks *tasks, int32_t pid, int32_t tid,
				 uint64_t time_ns)
{
	struct opd_thread *thread = opd_tasks_thread(tasks, tid);

	if (thread && (thread->process->pid != pid || !thread->process->listed)) {
		drop_thread(tasks, thread);
		thread = NULL;
	}
	if (!thread) {
		struct opd_process *process = opd_tasks_process(tasks, pid);

		thread = op_new(struct opd_thread);
		thread->tid = tid;
		thread->serial = ++tasks->last_thread_serial;
		thread->process = process ? process : add_process(tasks, pid);
		if (process)
			opd_thread_rename(thread, process->threads->comm);
		DL_APPEND(thread->process->threads, thread);
		HASH_ADD_BYHASHVALUE(hh, tasks->threads, tid, sizeof(tid), (unsigned)tid, thread);
	}
	thread->seen_time_ns = time_ns;
	return thread;
}

void opd_tasks_reap(struct opd_tasks *tasks, uint64_t time_ns)
{
	while (tasks->exited &&
	       (tasks->exited_count > MAX_EXITED_THREADS ||
		(time_ns > LINGER_NS && tasks->exited->seen_time_ns < time_ns - LINGER_NS)))
		drop_thread(tasks, tasks->exited);
	while (HASH_COUNT(tasks->threads) > MAX_THREADS)
		drop_thread(tasks, tasks->threads);
}

void opd_thread_rename(struct opd_thread *thread, const char *comm)
{
	size_t length = strnlen(comm, sizeof(thread->comm) - 1);

	memmove(thread->comm, comm, length);
	thread->comm[length] = '\0';
	thread->renames++;
}

void opd_process_set_program(struct opd_process *process, const char *path, size_t length)
{
	struct opd_thread *thread;

	free(process->program);
	process->program = path ? op_strndup(path, length) : NULL;
	process->program_state = OPD_PROGRAM_KNOWN;
	DL_FOREACH (process->threads, thread)
		thread->renames++;
}

int32_t opd_process_live_tid(const struct opd_tasks *tasks, const struct opd_process *process)
{
	const struct opd_thread *thread = opd_tasks_thread(tasks, process->pid);

	if (thread && !thread->exited)
		return process->pid;
	DL_FOREACH (process->threads, thread)
		if (!thread->exited)
			return thread->tid;
	return process->pid;
}

bool opd_process_has_ended(const struct opd_tasks *tasks, const struct opd_process *process)
{
	const struct opd_thread *thread =
		opd_tasks_thread(tasks, opd_process_live_tid(tasks, process));

	return !thread || thread->exited;
}
